---
- name: Serve a model with MindIE Motor
  # The nodes if there are any, so that --limit does not skip the play.
  hosts: "{{ 'npu_nodes' if groups['npu_nodes'] | default([]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Run the role mindie_motor
      ansible.builtin.include_role:
        name: npuops.ascend.mindie_motor
      run_once: true  # noqa: run-once[task]
