---
- name: Remove dead runs' jobs, node labels, containers or ranks
  npuops.ascend.hccl_cleanup:
    # `make generate` writes the remaining arguments.
    launcher: "{{ hccl_bench_launcher }}"
    hosts: "{{ hccl_bench_hosts }}"
    docker_host: "{{ hccl_bench_docker_host }}"
    namespace: "{{ hccl_bench_namespace }}"
    run_ids: "{{ hccl_bench_cleanup_run_ids }}"
    kubeconfig: "{{ hccl_bench_kubeconfig | default(omit, true) }}"
    context: "{{ hccl_bench_context | default(omit, true) }}"
  run_once: true  # noqa: run-once[task]
