---
- name: Check the job
  hosts: npu_nodes[0]
  gather_facts: false
  tasks:
    - name: Use the role twice in one play
      ansible.builtin.include_role:
        name: npuops.ascend.verify_job
      vars:
        verify_job_name: checked
        verify_job_expect_log: loss
        verify_job_cluster: "{{ with_cluster }}"
      loop: [true, false]
      loop_control:
        loop_var: with_cluster
