---
# meta/argument_specs.yml describes each variable.
train_job_kubeconfig: "{{ npu_kubeconfig | default(none) }}"
train_job_context: "{{ npu_context | default(none) }}"
train_job_kind: ascend_job
train_job_name: null
train_job_namespace: null
train_job_state: present
train_job_src: null
train_job_image: null
train_job_command: null
train_job_framework: pytorch
train_job_replicas: 1
train_job_npus: 8
train_job_hardware: null
train_job_env: {}
train_job_options: {}
train_job_shared_logs: "{{ shared_logs_root | default(none) }}"
train_job_prepare_logs: "{{ shared_logs_ssh | default(true) }}"
train_job_wait_for: ready
train_job_wait_timeout: 600
train_job_verify_cluster: false
