---
- name: Check the inventory
  ansible.builtin.import_playbook: require_nodes.yml

- name: Train in a Docker container on each node
  hosts: npu_nodes
  gather_facts: false
  roles:
    - npuops.ascend.npu_container
