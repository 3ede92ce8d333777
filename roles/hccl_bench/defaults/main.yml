---
# meta/argument_specs.yml describes each variable.
hccl_bench_kubeconfig: "{{ npu_kubeconfig | default(none) }}"
hccl_bench_context: "{{ npu_context | default(none) }}"
hccl_bench_hosts: "{{ ansible_play_hosts_all }}"
hccl_bench_launcher: volcano
hccl_bench_image: null
hccl_bench_npus_per_node: null
hccl_bench_env: null
hccl_bench_namespace: default
hccl_bench_docker_host: null
hccl_bench_op: all_reduce
hccl_bench_min_bytes: 8K
hccl_bench_datatype: fp32
hccl_bench_iterations: null
hccl_bench_warmup_iterations: null
hccl_bench_mpirun: mpirun
hccl_bench_bin_dir: null
hccl_bench_interface: null
hccl_bench_timeout: null
hccl_bench_known_good: []
hccl_bench_max_bytes: 256M
hccl_bench_preflight: true
hccl_bench_min_busbw_inside: null
hccl_bench_min_busbw_across: null
hccl_bench_baseline: null
hccl_bench_tolerance: 0.1
hccl_bench_rules: []
hccl_bench_leaf_label: npuops.ascend/leaf
hccl_bench_max_cross_leaf_tests: null
hccl_bench_time_budget: 3600
hccl_bench_start_timeout: 900
hccl_bench_ssh_timeout: 60
hccl_bench_settle_time: 10
hccl_bench_ssh_port: null
hccl_bench_report_dir: reports
hccl_bench_note: null
hccl_bench_queue: default
hccl_bench_priority_class: null
hccl_bench_resource: "{{ npu_resource | default(none) }}"
hccl_bench_resources: null
hccl_bench_tolerations: []
hccl_bench_host_network: false
hccl_bench_image_pull_policy: null
hccl_bench_image_pull_secrets: []
hccl_bench_quarantine: []
hccl_bench_quarantine_max_share: 0.1
hccl_bench_quarantine_allow_one: false
hccl_bench_cleanup_run_ids: []
