---
- name: Use one Docker host
  ansible.builtin.import_playbook: ../common/ssh_hosts.yml
  vars: {kind: docker, count: 1}

- name: Run the training playbook
  ansible.builtin.import_playbook: ../../playbooks/docker_train.yml
  vars:
    npu_container_image: "{{ lab_image }}"
    npu_container_npus: 2
    npu_container_train_command: /usr/local/Ascend/driver/lib64/lab/train 0
    npu_container_train_busy_npus: [0]
