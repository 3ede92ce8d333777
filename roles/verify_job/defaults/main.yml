---
# meta/argument_specs.yml describes each variable.
verify_job_kubeconfig: "{{ npu_kubeconfig | default(none) }}"
verify_job_context: "{{ npu_context | default(none) }}"
verify_job_name: null
verify_job_id: null
verify_job_namespace: null
verify_job_expect_log: null
verify_job_forbid_log: null
verify_job_log_lines: 10000
verify_job_max_restarts: 0
verify_job_cluster: true
verify_job_skip: []
