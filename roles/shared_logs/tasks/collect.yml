---
- name: Require a job
  ansible.builtin.fail:
    msg: Set shared_logs_job to the name of the job whose logs you want.
  when: shared_logs_job | default('', true) | string | length == 0

- name: Write the archive  # noqa: run-once[task]
  npuops.ascend.npu_job_logs:
    name: "{{ shared_logs_job }}"
    # Not ansible_play_hosts: in the rescue of a task that ran once, that holds one host.
    hosts: "{{ ansible_play_hosts_all if shared_logs_ssh | bool else [] }}"
    dest: "{{ shared_logs_dest }}"
    max_size: "{{ shared_logs_max_size | string }}"
    # `make generate` writes the remaining arguments.
    namespace: "{{ shared_logs_namespace }}"
    root: "{{ shared_logs_root | default(omit, true) }}"
    msnpureport: "{{ shared_logs_msnpureport | default(omit, true) }}"
    kubeconfig: "{{ shared_logs_kubeconfig | default(omit, true) }}"
    context: "{{ shared_logs_context | default(omit, true) }}"
  register: shared_logs_result
  when: ansible_play_hosts[-1] in ansible_play_batch  # once under serial too
  run_once: true
