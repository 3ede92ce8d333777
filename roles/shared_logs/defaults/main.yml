---
# meta/argument_specs.yml describes each variable.
shared_logs_root: null
shared_logs_jobs: []
shared_logs_owner: null
shared_logs_group: null
shared_logs_mode: "1777"
shared_logs_perf_dir: /var/log/ascend_log/ascend_perf
shared_logs_allow_local: false
shared_logs_proof_timeout: 90

shared_logs_kubeconfig: "{{ npu_kubeconfig | default(none) }}"
shared_logs_context: "{{ npu_context | default(none) }}"
shared_logs_ssh: true
shared_logs_job: null
shared_logs_namespace: default
shared_logs_dest: "{{ lookup('ansible.builtin.env', 'PWD') | default(playbook_dir, true) }}/reports/logs"
shared_logs_max_size: 1G
shared_logs_msnpureport: null
shared_logs_prune_days: null
shared_logs_keep: []
