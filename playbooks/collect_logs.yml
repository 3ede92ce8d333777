---
- name: Collect and prune logs
  # The nodes if there are any, so that --limit does not skip the play.
  hosts: "{{ 'npu_nodes' if groups['npu_nodes'] | default([]) else 'localhost' }}"
  gather_facts: false
  vars:
    collects: "{{ shared_logs_job | default('', true) | length > 0 or not shared_logs_prune_days | default(0, true) }}"
  tasks:
    - name: Collect the job's logs
      ansible.builtin.include_role:
        name: npuops.ascend.shared_logs
        tasks_from: collect
      when: collects | bool

    - name: Show the archive  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ {'archive': shared_logs_result.archive, 'left out': shared_logs_result.left_out[:20]} }}"
      when: shared_logs_result.archive is defined
      run_once: true

    - name: Prune the logs of old jobs
      ansible.builtin.include_role:
        name: npuops.ascend.shared_logs
        tasks_from: prune
      when: shared_logs_prune_days | default('', true) | string | length > 0
