---
- name: Clean up
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/cases.yml]
  tasks:
    - name: Remove the jobs
      ansible.builtin.include_role:
        name: npuops.ascend.train_job
      vars:
        train_job_name: "{{ case.name }}"
        train_job_kind: "{{ case.kind }}"
        train_job_state: absent
      loop: "{{ cases }}"
      loop_control:
        loop_var: case
