---
- name: Check the inventory
  ansible.builtin.import_playbook: require_nodes.yml

- name: Remove what dead benchmark runs left
  hosts: npu_nodes
  gather_facts: false
  tasks:
    - name: Run the clean-up of the role hccl_bench
      ansible.builtin.include_role:
        name: npuops.ascend.hccl_bench
        tasks_from: cleanup
      run_once: true  # noqa: run-once[task]
