---
- name: Ready the lab
  hosts: npu_nodes[0]
  gather_facts: false
  tasks:
    - name: Add MindCluster and full-sized nodes
      ansible.builtin.import_tasks: ../common/tasks/lab.yml
      vars: {lab_command: add-pool full 2 a2 8}

    - name: Start a job
      npuops.ascend.ascend_job:
        kubeconfig: "{{ npu_kubeconfig }}"
        name: checked
        image: "{{ hccl_bench_image }}"
        command: [bash, -c, "trap 'exit 0' TERM; echo loss 0.5; sleep 3000 & wait"]
        replicas: 2
        npus: 8
        node_selector: {pool: full}
