---
- name: Verify the labels
  hosts: npu_nodes
  gather_facts: false
  tasks:
    - name: Find nothing left to set  # noqa: run-once[task]
      npuops.ascend.npu_node_labels:
        kubeconfig: "{{ npu_kubeconfig }}"
        nodes: "{{ ansible_play_hosts }}"
        labels:
          accelerator: huawei-Ascend910
          accelerator-type: module-910b-8
          workerselector: dls-worker-node
          nodeDEnable: "on"
          server-usage: infer
      check_mode: true
      run_once: true
      register: missing
      failed_when: missing is changed or missing.msg is defined
