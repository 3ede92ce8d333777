---
argument_specs:
  main:
    short_description: Check a job or a MindIE service, and the cluster under it
    description:
      - Prints every check, and fails if one failed or could not run.
      - The results of M(npuops.ascend.npu_job_info) and M(npuops.ascend.npu_cluster_info) are registered as
        C(verify_job_result) and C(verify_job_cluster_result).
    author: npuops
    options:
      verify_job_kubeconfig:
        type: raw
        description: Path of a kubeconfig, or its content. By default C(npu_kubeconfig), or the one that kubectl would use.
      verify_job_context:
        type: str
        description: Context in the kubeconfig. By default C(npu_context).
      verify_job_name:
        type: str
        description: Name of a Volcano Job or an AscendJob.
      verify_job_id:
        type: str
        description: The job id of a MindIE service, instead of a name.
      verify_job_namespace:
        type: str
        description: If left out, a job is looked for in V(default), and a service everywhere.
      verify_job_expect_log:
        type: str
        description: A regular expression that the log of at least one pod must match.
      verify_job_forbid_log:
        type: str
        description: A regular expression that no pod's log may match.
      verify_job_log_lines:
        type: int
        default: 10000
        description: How many of each log's last lines are searched.
      verify_job_max_restarts:
        type: int
        default: 0
        description: How often a pod may have restarted.
      verify_job_cluster:
        type: bool
        default: true
        description: Also check MindCluster's components and the job's nodes.
      verify_job_skip:
        type: list
        elements: str
        default: []
        description: Names of checks to leave out.
