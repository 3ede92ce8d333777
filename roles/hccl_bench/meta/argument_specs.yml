---
argument_specs:
  main:
    short_description: Say whether a cluster is fit to train, and name the part at fault
    description:
      - Builds the test image unless one is given, then runs M(npuops.ascend.hccl_bench) once for all hosts of the
        play.
      - The result is registered as C(hccl_bench_result).
    author: npuops
    options:
      hccl_bench_kubeconfig:
        type: raw
        description: Path of a kubeconfig, or its content. By default C(npu_kubeconfig), or kubectl's.
      hccl_bench_context:
        type: str
        description: Context in the kubeconfig. By default C(npu_context).
      hccl_bench_hosts:
        type: list
        description: Inventory names of the nodes. Their C(npu_node_name), C(npu_leaf) and C(ansible_host) variables
          are read. By default the play's hosts.
        elements: str
      hccl_bench_launcher:
        type: str
        description: Where the ranks run - in the pods of a Volcano Job, in Docker containers, or on the hosts themselves.
        choices:
          - volcano
          - docker
          - host
        default: volcano
      hccl_bench_image:
        type: raw
        description: The hccl-test image, or a dictionary from each model to its image. Not used by the V(host)
          launcher. If empty, the role hccl_image builds one.
      hccl_bench_npus_per_node:
        type: int
        description: NPUs to use on each node, which is also its number of ranks. All of them if left out.
      hccl_bench_env:
        type: dict
        description: Variables for every rank, such as C(HCCL_RDMA_TC), C(HCCL_RDMA_SL) and C(HCCL_BUFFSIZE). They
          are part of the command that is returned and stored, so put no secret here.
      hccl_bench_namespace:
        type: str
        description: Namespace of the job, with O(hccl_bench_launcher=volcano).
        default: default
      hccl_bench_docker_host:
        type: str
        description: The Docker engine's address as the node sees it, with O(hccl_bench_launcher=docker), if it
          is not the usual one.
      hccl_bench_op:
        type: str
        description: The collective.
        choices:
          - all_reduce
          - all_gather
          - all_gatherv
          - alltoall
          - alltoallv
          - alltoallvc
          - broadcast
          - reduce
          - reduce_scatter
          - reduce_scatterv
          - scatter
        default: all_reduce
      hccl_bench_min_bytes:
        type: raw
        description: The first message size, such as V(8192), V(8K) or V(8KiB). Units are powers of 1024.
        default: 8K
      hccl_bench_datatype:
        type: str
        description: Type of the elements.
        choices:
          - int8
          - int16
          - int32
          - int64
          - int128
          - uint8
          - uint16
          - uint32
          - uint64
          - fp16
          - fp32
          - fp64
          - bfp16
          - hif8
          - fp8e4m3
          - fp8e5m2
          - fp8e8m0
        default: fp32
      hccl_bench_iterations:
        type: int
        description: Timed passes at each size. The tool's default is 20.
      hccl_bench_warmup_iterations:
        type: int
        description: Passes before those.
      hccl_bench_mpirun:
        type: str
        description: MPICH's or Open MPI's launcher. A bare name is looked up on PATH and in MPI's usual folders.
        default: mpirun
      hccl_bench_bin_dir:
        type: str
        description: Folder of C(all_reduce_test) and its siblings. C(tools/hccl_test/bin) under CANN's home if
          left out.
      hccl_bench_interface:
        type: str
        description: Network interface over which HCCL and MPI set up. By default, the one with the host's address.
      hccl_bench_timeout:
        type: int
        description: Seconds after which a run counts as hung and its ranks are killed. By default C(HCCL_CONNECT_TIMEOUT)
          plus 50 s, plus time that grows with the ranks and the bytes.
      hccl_bench_known_good:
        type: list
        description: Inventory names of nodes known to be good, to test a repaired node against. They join the run.
        elements: str
        default: []
      hccl_bench_max_bytes:
        type: raw
        description: The last message size, at which nodes are compared.
        default: 256M
      hccl_bench_preflight:
        type: bool
        description:
          - Check cards, links, addresses and versions before any bandwidth test.
          - With the docker and host launchers, turning it off also drops the check for cards that others are using.
        default: true
      hccl_bench_min_busbw_inside:
        type: raw
        description: Least bus bandwidth inside a node, in GB/s. A number, or a dictionary from each model to one.
      hccl_bench_min_busbw_across:
        type: raw
        description: Least bus bandwidth between nodes, in GB/s. A number, or a dictionary from each model to one.
      hccl_bench_baseline:
        type: path
        description: The C(baseline.json) or C(report.json) of an earlier run, to which this one is held.
      hccl_bench_tolerance:
        type: float
        description: The share by which a test may fall below its peers or the baseline.
        default: 0.1
      hccl_bench_rules:
        type: list
        description: Acceptance rules. Each is a JMESPath expression over the report, or has a C(name) and an C(expression).
        elements: raw
        default: []
      hccl_bench_leaf_label:
        type: str
        description: The node label that names a node's leaf switch, for nodes without C(npu_leaf).
        default: npuops.ascend/leaf
      hccl_bench_max_cross_leaf_tests:
        type: int
        description: The most tests between leaves to run at once, to spare other jobs' share of the uplinks.
      hccl_bench_time_budget:
        type: int
        description: Seconds after which no new round starts.
        default: 3600
      hccl_bench_start_timeout:
        type: int
        description: Seconds for the pods or containers to start, the image pull included.
        default: 900
      hccl_bench_ssh_timeout:
        type: int
        description: Seconds for ssh to come up between them.
        default: 60
      hccl_bench_settle_time:
        type: int
        description: Seconds to wait after a round in which ranks failed or were killed.
        default: 10
      hccl_bench_ssh_port:
        type: int
        description: Port of the run's own sshd. By default one from 20000 to 29999, chosen for each run.
      hccl_bench_report_dir:
        type: path
        description: Folder on the controller in which each run gets its own.
        default: reports
      hccl_bench_note:
        type: str
        description: A line shown at the top of the report.
      hccl_bench_queue:
        type: str
        description: Volcano queue.
        default: default
      hccl_bench_priority_class:
        type: str
        description: Priority class of the pods. With one, busy nodes are tested too if the scheduler preempts their
          jobs.
      hccl_bench_resource:
        type: str
        description: The name under which the nodes offer whole NPUs, at a site that has its own. C(npu_resource) by default.
      hccl_bench_resources:
        type: dict
        description: CPU and memory of each pod, as C(requests) and C(limits), for a ResourceQuota or a LimitRange.
      hccl_bench_tolerations:
        type: list
        description: Taints that the pods tolerate, each as its key or as a Kubernetes toleration.
        elements: raw
        default: []
      hccl_bench_host_network:
        type: bool
        description: Put the pods on their nodes' network.
        default: false
      hccl_bench_image_pull_policy:
        type: str
        description: When nodes pull the image. By default Kubernetes' own rule, and V(IfNotPresent) with Docker.
          V(Always), V(IfNotPresent) or V(Never).
      hccl_bench_image_pull_secrets:
        type: list
        description: Names of Secrets with registry logins.
        elements: str
        default: []
      hccl_bench_quarantine:
        type: list
        description: How to mark faulty nodes. With any mark set, nodes that we marked before are released once
          they pass the test that convicted them.
        elements: str
        choices:
          - label
          - taint
          - cordon
        default: []
      hccl_bench_quarantine_max_share:
        type: float
        description: The most of the cluster's NPU nodes that may carry our marks at once.
        default: 0.1
      hccl_bench_quarantine_allow_one:
        type: bool
        description: Let one node be marked even where the share rounds down to none.
        default: false
      hccl_bench_cleanup_run_ids:
        description: Runs that the playbook C(cleanup) removes even though they seem alive.
        type: list
        elements: str
        default: []
