---
mindie_motor_job_id: first
mindie_motor_image: "{{ hccl_bench_image }}"
mindie_motor_model_path: /mnt/shared/serve
mindie_motor_release_dir: "{{ playbook_dir }}/../../lab/standins/mindie"
mindie_motor_shared_logs: /mnt/shared/serve
mindie_motor_node_selector: {pool: full}
mindie_motor_prefill: {instances: 2, npus: 4}
mindie_motor_decode: {instances: 1, npus: 4}
mindie_motor_wait_timeout: 300
