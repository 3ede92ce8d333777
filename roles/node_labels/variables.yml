---
# `make generate` makes the role's variables from this and the modules' options. tools/role_model.py gives the format.
entry_points:
  main:
    short_description: Give nodes the labels that MindCluster needs for their hardware
    description:
      - Works out each host's model and labels its node through M(npuops.ascend.npu_hardware_labels).
      - The result is registered as C(node_labels_result).
    modules:
      npu_hardware_labels:
        hidden: [nodes]
variables:
  node_labels_gather_facts:
    description: Log in to each host to read its chips and versions. For a host that cannot be reached, and with
      V(false), the cluster's own knowledge is used.
    type: bool
    default: true
  node_labels_hardware:
    description: This host's model, such as V(a2) or V(a3-super-pod), instead of the one that would be worked out.
    type: str
    default: null
  node_labels_extra:
    description: More labels for this host, or other values. A null value keeps the role from setting that label.
    type: dict
    default: {}
