---
- name: Use two Docker hosts
  ansible.builtin.import_playbook: ../common/ssh_hosts.yml
  vars: {kind: docker, count: 2}

- name: Use two hosts with their own MPI and CANN
  ansible.builtin.import_playbook: ../common/ssh_hosts.yml
  vars: {kind: host, count: 2}

- name: Benchmark two nodes with each launcher
  hosts: node-1
  gather_facts: false
  tasks:
    - name: Use the role three times in one play
      ansible.builtin.include_role:
        name: npuops.ascend.hccl_bench
      loop: [volcano, docker, host]
      loop_control:
        loop_var: launcher
      vars:
        hccl_bench_launcher: "{{ launcher }}"
        hccl_bench_hosts: "{{ ['node-1', 'node-2'] if launcher == 'volcano' else groups[launcher ~ '_nodes'] }}"
        hccl_bench_npus_per_node: 2
        hccl_bench_min_bytes: 256M
        hccl_bench_report_dir: "{{ lab_dir | realpath }}/reports/{{ launcher }}"
