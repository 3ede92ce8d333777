---
- name: Verify that the role can fail
  hosts: npu_nodes[0]
  gather_facts: false
  tasks:
    - name: Forbid what the job logs
      block:
        - name: Check the job
          ansible.builtin.include_role:
            name: npuops.ascend.verify_job
          vars:
            verify_job_name: checked
            verify_job_forbid_log: loss
      rescue:
        - name: Keep the message
          ansible.builtin.set_fact:
            message: "{{ ansible_failed_result.msg }}"

    - name: Find the pod named
      ansible.builtin.assert:
        that: "'checked-master-0 logged' in message | default('')"
