---
- name: Bring the training pool into service
  hosts: training_pool
  gather_facts: false
  module_defaults:
    group/npuops.ascend.k8s:
      kubeconfig: "{{ cluster_kubeconfig }}"
  roles:
    - role: npuops.ascend.node_labels
      tags: [labels]
    - role: npuops.ascend.hccl_bench
      tags: [acceptance]
