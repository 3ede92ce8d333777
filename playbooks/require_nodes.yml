---
# A play that matches no host succeeds, which would read as a pass.
- name: Check the inventory
  hosts: all:localhost  # under --limit, localhost alone would be skipped
  gather_facts: false
  tasks:
    - name: Require nodes in the group npu_nodes
      ansible.builtin.fail:
        msg: >-
          The inventory's group npu_nodes is missing or empty{{ ', or --limit leaves none of it' if ansible_limit is defined else '' }}.
          List the nodes in it, and name the inventory with -i.
      when: groups['npu_nodes'] | default([]) | intersect(ansible_play_hosts_all) | length == 0
      run_once: true  # noqa: run-once[task]
