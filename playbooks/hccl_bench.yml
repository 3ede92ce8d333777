---
- name: Check the inventory
  ansible.builtin.import_playbook: require_nodes.yml

- name: Benchmark HCCL
  hosts: npu_nodes
  gather_facts: false
  tasks:
    # Included for one host, so that a thousand nodes cost no more tasks than four.
    - name: Run the role hccl_bench
      ansible.builtin.include_role:
        name: npuops.ascend.hccl_bench
      run_once: true  # noqa: run-once[task]
