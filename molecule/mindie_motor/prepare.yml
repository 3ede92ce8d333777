---
- name: Ready the lab
  hosts: npu_nodes[0]
  gather_facts: false
  tasks:
    - name: Add MindCluster and full-sized nodes
      ansible.builtin.include_tasks: ../common/tasks/lab.yml
      loop: [add-pool full 2 a2 8, add-pool super 3 a3 16 --super-pod 0]
      loop_control:
        loop_var: lab_command

    - name: Make the log tree
      npuops.ascend.npu_log_tree:
        root: "{{ lab_dir | realpath }}/shared/serve"
        node: full-1
        perf_dir: ""
        allow_local: true
      delegate_to: localhost
