---
- name: Train
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/cases.yml]
  tasks:
    - name: Run each case to its end
      ansible.builtin.include_role:
        name: npuops.ascend.train_job
      vars:
        train_job_name: "{{ case.name }}"
        train_job_kind: "{{ case.kind }}"
        train_job_replicas: "{{ case.replicas }}"
        train_job_npus: "{{ case.npus }}"
        train_job_hardware: a2
        train_job_image: "{{ hccl_bench_image }}"
        train_job_command:
          - bash
          - -c
          - >-
            until grep -q completed /user/serverid/devindex/config/hccl.json; do sleep 0.2; done;
            echo plog >$ASCEND_WORK_PATH/log/plog-1.log; sleep 3; echo "loss: 0.5 on $NPU_NODE_NAME"
        train_job_options: {node_selector: {pool: full}}
        train_job_shared_logs: /mnt/shared/train
        train_job_wait_for: completed
        train_job_verify_cluster: true
        verify_job_expect_log: "loss: [0-9]"
      loop: "{{ cases }}"
      loop_control:
        loop_var: case
