---
# meta/argument_specs.yml describes each variable.
mindie_motor_kubeconfig: "{{ npu_kubeconfig | default(none) }}"
mindie_motor_context: "{{ npu_context | default(none) }}"
mindie_motor_job_id: null
mindie_motor_namespace: null
mindie_motor_state: present
mindie_motor_dest: null
mindie_motor_image: null
mindie_motor_model_path: null
mindie_motor_hardware: a2
mindie_motor_release_dir: null
mindie_motor_prefill: {}
mindie_motor_decode: {}
mindie_motor_controller: {}
mindie_motor_coordinator: {}
mindie_motor_env: {}
mindie_motor_pod_template: {}
mindie_motor_node_selector: {}
mindie_motor_tolerations: []
mindie_motor_image_pull_secrets: []
mindie_motor_queue: default
mindie_motor_shared_logs: "{{ shared_logs_root | default(none) }}"
mindie_motor_service_type: NodePort
mindie_motor_node_port: null
mindie_motor_recreate: false
mindie_motor_wait: true
mindie_motor_wait_timeout: 3600
