---
- name: Serve
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/service.yml]
  tasks:
    - name: Deploy 2 prefill and 1 decode
      ansible.builtin.include_role:
        name: npuops.ascend.mindie_motor
