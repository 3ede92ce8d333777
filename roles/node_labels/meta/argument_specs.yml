---
argument_specs:
  main:
    short_description: Give nodes the labels that MindCluster needs for their hardware
    description:
      - Works out each host's model and labels its node through M(npuops.ascend.npu_hardware_labels).
      - The result is registered as C(node_labels_result).
    author: npuops
    options:
      node_labels_kubeconfig:
        type: raw
        description: Path of a kubeconfig, or its content. By default C(npu_kubeconfig), or the one that kubectl would use.
      node_labels_context:
        type: str
        description: Context in the kubeconfig. By default C(npu_context).
      node_labels_gather_facts:
        type: bool
        default: true
        description: >-
          Log in to each host to read its chips and versions. For a host that cannot be reached, and with V(false), the
          cluster's own knowledge is used.
      node_labels_hardware:
        type: str
        description: This host's model, such as V(a2) or V(a3-super-pod), instead of the one that would be worked out.
      node_labels_extra:
        type: dict
        default: {}
        description: More labels for this host, or other values. A null value keeps the role from setting that label.
      node_labels_managers:
        type: list
        elements: str
        default: []
        description: Kubernetes names of more nodes that run MindCluster's own components.
