---
- name: Verify the logs
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/cases.yml]
  tasks:
    - name: Find where the jobs ran
      npuops.ascend.npu_job_info:
        kubeconfig: "{{ npu_kubeconfig }}"
        name: "{{ item.name }}"
      loop: "{{ cases }}"
      register: jobs
      failed_when: jobs.nodes | default([]) | length != item.replicas

    - name: Find the files in each node's folder
      ansible.builtin.assert:
        that:
          - "'loss: 0.5 on ' ~ item.1 in lookup('ansible.builtin.file', folder ~ '/train_log/rank-all.txt')"
          - lookup('ansible.builtin.file', folder ~ '/ascend_work_path/log/plog-1.log') == 'plog'
      vars:
        folder: "{{ lab_dir | realpath }}/shared/train/app_log/{{ item.0.item.name }}/{{ item.1 }}"
      loop: "{{ jobs.results | subelements('nodes') }}"
      loop_control:
        label: "{{ folder }}"
