---
- name: Clean up
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/service.yml]
  tasks:
    - name: Remove the services
      ansible.builtin.include_role:
        name: npuops.ascend.mindie_motor
      vars:
        mindie_motor_job_id: "{{ item }}"
        mindie_motor_state: absent
      loop: [first, second]
