---
- name: Scale, add a service on A3, and remove the first
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/service.yml]
  tasks:
    - name: Note the pods
      npuops.ascend.npu_job_info:
        kubeconfig: "{{ npu_kubeconfig }}"
        job_id: first
      register: before

    - name: Scale to 1 prefill and 2 decode
      ansible.builtin.include_role:
        name: npuops.ascend.mindie_motor
      vars:
        mindie_motor_prefill: {instances: 1, npus: 4}
        mindie_motor_decode: {instances: 2, npus: 4}

    - name: Check the whole service
      ansible.builtin.include_role:
        name: npuops.ascend.verify_job
      vars:
        verify_job_id: first

    - name: Find the other pods with their old addresses, and no restart
      ansible.builtin.assert:
        that:
          - verify_job_result.pods | rejectattr('job', 'eq', 'mindie-server-d1') | list == survivors
          - survivors | length == 4 and verify_job_result.pods | length == 5
      vars:
        survivors: "{{ before.pods | rejectattr('job', 'eq', 'mindie-server-p1') | list }}"

    - name: Deploy on A3
      ansible.builtin.include_role:
        name: npuops.ascend.mindie_motor
      vars:
        mindie_motor_job_id: second
        mindie_motor_hardware: a3
        mindie_motor_node_selector: {pool: super}
        mindie_motor_prefill: {}
        mindie_motor_decode: {nodes: 2}
        mindie_motor_coordinator: {replicas: 2}

    - name: Remove the first
      ansible.builtin.include_role:
        name: npuops.ascend.mindie_motor
      vars:
        mindie_motor_state: absent
