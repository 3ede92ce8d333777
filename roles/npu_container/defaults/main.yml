---
# meta/argument_specs.yml describes each variable.
npu_container_state: started
npu_container_name: null
npu_container_image: null
npu_container_npus: all
npu_container_command:
  - bash
npu_container_pull: missing
npu_container_tag: null
npu_container_registry_username: null
npu_container_registry_password: null
npu_container_user: null
npu_container_env: null
npu_container_volumes: []
npu_container_devices: []
npu_container_ipc_mode: null
npu_container_shared_logs: null
npu_container_network_mode: null
npu_container_ports: []
npu_container_ulimits: []
npu_container_shm_size: null
npu_container_restart_policy: "no"
npu_container_privileged: false
npu_container_ascend_runtime: false
npu_container_share: false
npu_container_force: false
npu_container_train_name: train
npu_container_train_command: null
npu_container_train_working_dir: null
npu_container_train_env: null
npu_container_train_log_file: null
npu_container_train_busy_npus: null
npu_container_train_wait_timeout: 600
npu_container_train_stop_timeout: 30
