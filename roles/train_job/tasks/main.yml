---
- name: Prepare for the job's logs
  when:
    - _train_job_starts | bool and train_job_prepare_logs | bool
    - shared_logs_root | default('', true) | length > 0 and inventory_hostname != 'localhost'
  block:
    - name: Check the job before a folder is made
      ansible.builtin.include_tasks:
        file: "{{ train_job_kind }}.yml"
        apply:
          check_mode: true
      when: ansible_play_hosts[0] in ansible_play_batch and not ansible_check_mode

    - name: Prepare the log folders
      ansible.builtin.include_role:
        name: npuops.ascend.shared_logs
        apply:
          ignore_unreachable: true  # the scheduler gives a node that is down no pod

    - name: Save the state of the NPUs, to compare with after a failure
      npuops.ascend.npu_device_logs:
        root: "{{ shared_logs_root }}"
        node: "{{ npu_node_name | default(inventory_hostname) }}"
        before_job: "{{ _train_job_log_folder }}"
        device_dir: "{{ npu_host.device_dir | default(omit, true) }}"
        driver_dir: "{{ npu_host.driver_dir | default(omit, true) }}"
        npu_smi: "{{ npu_host.npu_smi | default(omit, true) }}"
        hccn_tool: "{{ npu_host.hccn_tool | default(omit, true) }}"
      when: _train_job_checked.changed | default(false) and _train_job_checked.name is defined
      failed_when: false  # the archive's left_out.txt will say that it is missing
      ignore_unreachable: true

- name: Run the job
  when: ansible_play_hosts[-1] in ansible_play_batch  # once under serial too, when every node is prepared
  block:
    - name: Launch it and wait
      ansible.builtin.include_tasks: "{{ train_job_kind }}.yml"

    - name: Verify it
      ansible.builtin.include_role:
        name: npuops.ascend.verify_job
      vars:
        verify_job_kubeconfig: "{{ train_job_kubeconfig }}"
        verify_job_context: "{{ train_job_context }}"
        verify_job_name: "{{ train_job_result.name }}"
        verify_job_namespace: "{{ train_job_result.namespace }}"
        verify_job_cluster: "{{ train_job_verify_cluster }}"
      when: _train_job_starts | bool and not ansible_check_mode
  rescue:
    - name: Keep the cause  # noqa: run-once[task]
      ansible.builtin.set_fact:
        _train_job_cause: "{{ ansible_failed_result.msg }}"
      run_once: true

    - name: Collect its logs
      ansible.builtin.include_role:
        name: npuops.ascend.shared_logs
        tasks_from: collect
        apply:
          ignore_errors: true  # the job's own failure matters more
      vars:
        shared_logs_kubeconfig: "{{ train_job_kubeconfig }}"
        shared_logs_context: "{{ train_job_context }}"
        shared_logs_job: "{{ train_job_result.name }}"
        shared_logs_namespace: "{{ train_job_result.namespace }}"
      when: train_job_result.pods is defined

    - name: Fail with the cause  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: "{{ _train_job_cause }}{{ _train_job_logs if train_job_result.pods is defined else '' }}"
      vars:
        _train_job_logs: "\nLogs: {{ shared_logs_result.archive | default('none were collected') }}"
      run_once: true
