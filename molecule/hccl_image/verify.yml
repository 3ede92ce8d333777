---
- name: Check the pushed image
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/lab.yml]
  tasks:
    - name: Pull it by the tag that the installers' names give, and look for its programs
      ansible.builtin.command:
        argv:
          - docker
          - run
          - --rm
          - --pull=always
          - --network=none
          - "{{ lab.registry }}/{{ item }}:8.5.0-910b"
          - bash
          - -c
          - type sshd mpirun all_reduce_test
      loop: "{{ repositories }}"
      delegate_to: localhost
      changed_when: false
