---
- name: Prune through one host  # noqa: run-once[task]
  run_once: true
  block:
    - name: Find the jobs that have not ended
      npuops.ascend.npu_cluster_info:
        # `make generate` writes the remaining arguments.
        kubeconfig: "{{ shared_logs_kubeconfig | default(omit, true) }}"
        context: "{{ shared_logs_context | default(omit, true) }}"
      register: _shared_logs_cluster

    - name: Require all of them
      ansible.builtin.fail:
        msg: Nothing is pruned, since running jobs could be missed. Allow listing pods and jobs in all namespaces.
      when: _shared_logs_cluster.active_jobs is none

    - name: Find a host that has the storage
      npuops.ascend.npu_log_hosts:
        find: reader
        root: "{{ shared_logs_root | default(omit, true) }}"
        hosts: "{{ ansible_play_hosts if shared_logs_ssh | bool else ['localhost'] }}"
      register: _shared_logs_reader

    - name: Remove the logs of old jobs
      npuops.ascend.npu_log_prune:
        root: "{{ shared_logs_root }}"
        keep: "{{ [_shared_logs_cluster.active_jobs, shared_logs_keep] | flatten }}"
        # `make generate` writes the remaining arguments.
        days: "{{ shared_logs_prune_days | default(omit, true) }}"
      delegate_to: "{{ _shared_logs_reader.hosts[0] }}"
      register: shared_logs_pruned

    - name: Name them
      ansible.builtin.debug:
        msg: "{{ 'Would remove' if ansible_check_mode else 'Removed' }}: {{ shared_logs_pruned.removed | join(', ') or 'nothing' }}"
