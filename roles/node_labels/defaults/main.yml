---
# meta/argument_specs.yml describes each variable.
node_labels_kubeconfig: "{{ npu_kubeconfig | default(none) }}"
node_labels_context: "{{ npu_context | default(none) }}"
node_labels_gather_facts: true
node_labels_hardware: null
node_labels_extra: {}
node_labels_managers: []
