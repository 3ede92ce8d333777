---
argument_specs:
  main:
    short_description: Prepare the tree of logs on shared storage
    description:
      - Proves that a file written on one host of the play is seen on the others, and then makes each node's folders.
      - A host that does not answer is left out of the proof, with a warning.
      - Check mode writes no file, and so proves nothing.
    author: npuops
    options:
      shared_logs_root: &root
        type: str
        description: The log root, on storage that every node has mounted.
      shared_logs_jobs:
        type: list
        elements: str
        default: []
        description: Jobs whose folders are made ahead. A pod makes its own when it starts.
      shared_logs_owner:
        type: raw
        description: Owner of the folders, by name or number.
      shared_logs_group:
        type: raw
        description: Their group, by name or number.
      shared_logs_mode:
        type: str
        default: "1777"
        description: Their mode, which the kubelet copies to the folders that it makes.
      shared_logs_perf_dir:
        type: str
        default: /var/log/ascend_log/ascend_perf
        description: Each node's local folder for profiles. Empty for none.
      shared_logs_allow_local:
        type: bool
        default: false
        description: With a single host in the play, accept a log root on its system disk.
      shared_logs_proof_timeout:
        type: int
        default: 90
        description: Seconds that a node may take to see the file. NFS caches a folder for up to 60.
  collect:
    short_description: Gather one job's logs and events into an archive
    description: The result is registered as C(shared_logs_result).
    author: npuops
    options:
      shared_logs_root: *root
      shared_logs_kubeconfig: &kubeconfig
        type: raw
        description: Path of a kubeconfig, or its content. By default C(npu_kubeconfig), or the one that kubectl would use.
      shared_logs_context: &context
        type: str
        description: Context in the kubeconfig. By default C(npu_context).
      shared_logs_ssh: &ssh
        type: bool
        default: true
        description: Log in to the nodes. With V(false) the log root is read on the controller, and no device log is exported.
      shared_logs_job:
        type: str
        description: The job's name, or a MindIE service's job id.
      shared_logs_namespace:
        type: str
        default: default
        description: Its namespace.
      shared_logs_dest:
        type: path
        description: The controller's folder for archives. By default C(reports/logs) under the working directory.
      shared_logs_max_size:
        type: raw
        default: 1G
        description: The most that the archive holds, before compression.
      shared_logs_msnpureport:
        type: path
        description: The node's C(msnpureport). By default the one in the driver's C(tools), or on PATH.
  prune:
    short_description: Remove the logs of old jobs
    description: Spares every job that has not ended. The result is registered as C(shared_logs_pruned).
    author: npuops
    options:
      shared_logs_root: *root
      shared_logs_kubeconfig: *kubeconfig
      shared_logs_context: *context
      shared_logs_ssh: *ssh
      shared_logs_prune_days:
        type: raw
        description: Remove a job's folder when nothing was written in it for this many days.
      shared_logs_keep:
        type: list
        elements: str
        default: []
        description: More jobs to spare.
