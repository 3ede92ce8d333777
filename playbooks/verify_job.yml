---
- name: Check a job
  # The nodes if there are any, so that --limit does not skip the play.
  hosts: "{{ 'npu_nodes' if groups['npu_nodes'] | default([]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Run the role verify_job
      ansible.builtin.include_role:
        name: npuops.ascend.verify_job
      run_once: true  # noqa: run-once[task]
