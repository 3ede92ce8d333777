---
- name: Run a training job
  # The nodes if there are any, so that --limit does not skip the play.
  hosts: "{{ 'npu_nodes' if groups['npu_nodes'] | default([]) else 'localhost' }}"
  gather_facts: false
  tasks:
    - name: Run the role train_job
      ansible.builtin.include_role:
        name: npuops.ascend.train_job
