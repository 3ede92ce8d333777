---
# `make generate` makes the role's variables from this and the modules' options. tools/role_model.py gives the format.
entry_points:
  main:
    short_description: Say whether a cluster is fit to train, and name the part at fault
    description:
      - Builds the test image unless one is given, then runs M(npuops.ascend.hccl_bench) once for all hosts of the play.
      - The result is registered as C(hccl_bench_result).
    modules:
      hccl_bench:
        omit: never  # its action plugin takes null as not given
      hccl_cleanup:
        hidden: [wait_timeout]
        renamed: {run_ids: hccl_bench_cleanup_run_ids}
        omit: never
variables:
  hccl_bench_hosts:
    description: Inventory names of the nodes, by default the play's hosts. M(npuops.ascend.hccl_bench) lists the host
      variables that are read.
    default: "{{ ansible_play_hosts_all }}"
  hccl_bench_image:
    description: The hccl-test image, or a dictionary from each model to its image. Not used by the V(host) launcher. If
      empty, the role hccl_image builds one.
  hccl_bench_min_bytes:
    type: raw
  hccl_bench_max_bytes:
    type: raw
  hccl_bench_resource:
    description: The name under which the nodes offer whole NPUs, at a site that has its own. C(npu_resource) by
      default.
    default: "{{ npu_resource | default(none) }}"
  hccl_bench_cleanup_run_ids:
    description: Runs that the playbook C(cleanup) removes even though they seem alive.
