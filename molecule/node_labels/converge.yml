---
- name: Label the nodes
  hosts: npu_nodes
  gather_facts: false
  tasks:
    - name: Use the role twice in one play
      ansible.builtin.include_role:
        name: npuops.ascend.node_labels
      vars:
        node_labels_extra: "{{ extra }}"
      loop: [{nodeDEnable: "on"}, {server-usage: infer}]
      loop_control:
        loop_var: extra
