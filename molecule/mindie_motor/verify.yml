---
- name: Verify what is left
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/service.yml]
  tasks:
    - name: Find the second service up
      ansible.builtin.include_role:
        name: npuops.ascend.verify_job
      vars:
        verify_job_id: second
        verify_job_expect_log: started

    - name: Find its logs on each node's folder
      ansible.builtin.assert:
        that: "'started' in lookup('ansible.builtin.file', folder ~ '/train_log/rank-all.txt')"
      vars:
        folder: "{{ lab_dir | realpath }}/shared/serve/app_log/second/{{ item }}"
      loop: "{{ verify_job_result.nodes }}"

    - name: Find the first gone
      npuops.ascend.npu_job_info:
        kubeconfig: "{{ npu_kubeconfig }}"
        job_id: first
      register: first
      failed_when: "'There is no job' not in first.msg | default('')"
