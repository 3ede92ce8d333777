---
- name: Ready the lab
  hosts: npu_nodes[0]
  gather_facts: false
  tasks:
    - name: Add MindCluster and full-sized nodes
      ansible.builtin.import_tasks: ../common/tasks/lab.yml
      vars: {lab_command: add-pool full 2 a2 8}

    - name: Make the log tree
      npuops.ascend.npu_log_tree:
        root: "{{ lab_dir | realpath }}/shared/train"
        node: full-1
        perf_dir: ""
        allow_local: true
      delegate_to: localhost
