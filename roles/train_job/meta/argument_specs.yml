---
argument_specs:
  main:
    short_description: Launch a training job, verify it and keep its logs
    description:
      - Prepares the log folders, launches the job, waits and verifies it. If any of that fails, it collects the logs.
      - The variables of the roles C(shared_logs) and C(verify_job) apply. The job's result is C(train_job_result).
    author: npuops
    options:
      train_job_kubeconfig:
        type: raw
        description: Path of a kubeconfig, or its content. By default C(npu_kubeconfig), or the one that kubectl would use.
      train_job_context:
        type: str
        description: Context in the kubeconfig. By default C(npu_context).
      train_job_kind:
        type: str
        default: ascend_job
        choices: [ascend_job, volcano_job]
        description: The module that runs the job.
      train_job_name:
        type: str
        description: Name of the job. By default the one in its manifest.
      train_job_namespace:
        type: str
        description: Its namespace.
      train_job_state:
        type: str
        default: present
        choices: [present, absent, suspended, restarted]
        description: As in the modules.
      train_job_src:
        type: path
        description: A manifest on the controller, instead of an image and the variables that follow it.
      train_job_image:
        type: str
        description: Container image.
      train_job_command:
        type: raw
        description: A list of words, or a string that is split into them.
      train_job_framework:
        type: str
        default: pytorch
        choices: [pytorch, mindspore, tensorflow]
        description: Decides the job's replica types and variables.
      train_job_replicas:
        type: int
        default: 1
        description: Number of pods with NPUs.
      train_job_npus:
        type: int
        default: 8
        description: NPUs for each pod.
      train_job_hardware:
        type: str
        description: The model of server. Found out when the cluster has only one.
      train_job_env:
        type: dict
        default: {}
        description: Environment variables.
      train_job_options:
        type: dict
        default: {}
        description: Any other options of the module, such as C(pod_template), C(queue) or C(recreate).
      train_job_shared_logs:
        type: raw
        description: The modules' option C(shared_logs). By default C(shared_logs_root).
      train_job_prepare_logs:
        type: bool
        description: Run the role C(shared_logs) first, if C(shared_logs_root) is set. By default C(shared_logs_ssh).
      train_job_wait_for:
        type: str
        default: ready
        choices: [ready, completed]
        description: When the job is verified.
      train_job_wait_timeout:
        type: int
        default: 600
        description: Seconds that the wait may take.
      train_job_verify_cluster:
        type: bool
        default: false
        description: Also check MindCluster's components and the job's nodes.
