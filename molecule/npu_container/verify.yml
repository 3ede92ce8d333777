---
- name: Use one Docker host
  ansible.builtin.import_playbook: ../common/ssh_hosts.yml
  vars: {kind: docker, count: 1}

- name: Look at the run, and end it
  hosts: npu_nodes
  gather_facts: false
  tasks:
    - name: Predict its end
      ansible.builtin.import_role:
        name: npuops.ascend.npu_container
      vars:
        npu_container_state: absent
      check_mode: true

    - name: Require that it still holds its card
      ansible.builtin.assert:
        that: [npu_container_training is changed, npu_container_training.running, "npu_container_training.busy_npus == [0]"]

    - name: Stop it and remove the container
      ansible.builtin.import_role:
        name: npuops.ascend.npu_container
      vars:
        npu_container_state: absent
        npu_container_train_stop_timeout: 1

    - name: Require that the card is free
      ansible.builtin.assert:
        that: [npu_container_training is changed, not npu_container_training.running, "npu_container_training.busy_npus == []"]
