---
argument_specs:
  main:
    short_description: Serve a model with MindIE Motor
    description:
      - Runs M(npuops.ascend.mindie_service), whose result is registered as C(mindie_motor_result).
    author: npuops
    options:
      mindie_motor_kubeconfig:
        type: raw
        description: Path of a kubeconfig, or its content. By default C(npu_kubeconfig), or the one that kubectl would use.
      mindie_motor_context:
        type: str
        description: Context in the kubeconfig. By default C(npu_context).
      mindie_motor_job_id:
        type: str
        description: The service's id, unique in the cluster.
      mindie_motor_namespace:
        type: str
        description: By default the job id. It holds one service.
      mindie_motor_state:
        type: str
        default: present
        choices: [present, absent, rendered]
        description: V(rendered) writes the manifests to O(mindie_motor_dest), and needs no cluster.
      mindie_motor_dest:
        type: path
        description: The folder for the manifests.
      mindie_motor_image:
        type: str
        description: The MindIE image.
      mindie_motor_model_path:
        type: str
        description: The model's folder on the nodes.
      mindie_motor_hardware:
        type: str
        default: a2
        choices: [a2, a2-16, a3, a3-super-pod]
        description: V(a2) is the Atlas 800I A2, and V(a3) the Atlas 800I A3.
      mindie_motor_release_dir:
        type: path
        description: The controller's folder with the scripts and configuration files of your MindIE release.
      mindie_motor_prefill:
        type: dict
        default: {}
        description: Its C(instances), the C(nodes) of each, the C(npus) on each node, each pod's C(memory),
          C(sp_block) and C(pod_template).
      mindie_motor_decode:
        type: dict
        default: {}
        description: The same for decode.
      mindie_motor_controller:
        type: dict
        default: {}
        description: Its C(replicas) and C(pod_template).
      mindie_motor_coordinator:
        type: dict
        default: {}
        description: The same for the coordinator.
      mindie_motor_env:
        type: dict
        default: {}
        description: Environment variables of every pod.
      mindie_motor_pod_template:
        type: dict
        default: {}
        description: C(metadata) and C(spec) to lay over every pod's template.
      mindie_motor_node_selector:
        type: dict
        default: {}
        description: Labels that a node must have.
      mindie_motor_tolerations:
        type: list
        elements: dict
        default: []
        description: Kubernetes tolerations of the pods.
      mindie_motor_image_pull_secrets:
        type: list
        elements: str
        default: []
        description: Names of Secrets with registry logins.
      mindie_motor_queue:
        type: str
        default: default
        description: Volcano queue.
      mindie_motor_shared_logs:
        type: raw
        description: The module's option C(shared_logs). By default C(shared_logs_root).
      mindie_motor_service_type:
        type: str
        default: NodePort
        choices: [NodePort, ClusterIP, LoadBalancer]
        description: Type of the Service in front of the coordinator.
      mindie_motor_node_port:
        type: raw
        description: Its port on the nodes. By default Kubernetes picks a free one.
      mindie_motor_recreate:
        type: bool
        default: false
        description: Replace changed jobs, one at a time. Without it a change is refused.
      mindie_motor_wait:
        type: bool
        default: true
        description: Wait until the service answers.
      mindie_motor_wait_timeout:
        type: int
        default: 3600
        description: Seconds that each wait may take.
