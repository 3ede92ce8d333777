---
- name: Check the inventory
  ansible.builtin.import_playbook: require_nodes.yml

- name: Prepare the nodes for MindCluster
  hosts: npu_nodes
  gather_facts: false
  tasks:
    - name: Label the nodes
      ansible.builtin.include_role:
        name: npuops.ascend.node_labels

    - name: Set up the shared log folders
      ansible.builtin.include_role:
        name: npuops.ascend.shared_logs
      when: shared_logs_root | default('', true) | length > 0

    - name: Show the nodes
      ansible.builtin.debug:
        msg: "{{ node_labels_result.table }}"
      run_once: true  # noqa: run-once[task]
