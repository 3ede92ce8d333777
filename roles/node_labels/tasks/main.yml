---
- name: Read the host's chips and versions
  npuops.ascend.npu_facts:
    gather_subset: ["!ports"]
    device_dir: "{{ npu_host.device_dir | default(omit) }}"
    driver_dir: "{{ npu_host.driver_dir | default(omit) }}"
    npu_smi: "{{ npu_host.npu_smi | default(omit) }}"
  ignore_unreachable: true
  when: node_labels_gather_facts | bool

- name: Note what is known of the host
  ansible.builtin.set_fact:
    _node_labels_node:
      name: "{{ npu_node_name | default(inventory_hostname) }}"
      facts: "{{ ansible_facts.npu | default({}) }}"
      hardware: "{{ node_labels_hardware | default('', true) }}"
      labels: "{{ node_labels_extra }}"

- name: Label all the nodes
  npuops.ascend.npu_hardware_labels:
    nodes: "{{ ansible_play_batch | map('extract', hostvars, '_node_labels_node') | list }}"
    # `make generate` writes the remaining arguments.
    managers: "{{ node_labels_managers }}"
    kubeconfig: "{{ node_labels_kubeconfig | default(omit, true) }}"
    context: "{{ node_labels_context | default(omit, true) }}"
  register: node_labels_result
  run_once: true  # noqa: run-once[task]
