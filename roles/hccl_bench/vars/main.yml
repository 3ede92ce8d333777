---
_hccl_bench_builds: "{{ not hccl_bench_image and hccl_bench_launcher != 'host' }}"
_hccl_bench_built_pull_secrets: "{{ [hccl_image_pull_secret | default('')] | select | list }}"
