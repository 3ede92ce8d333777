---
- name: Prepare the log folders
  hosts: npu_nodes[0:1]
  gather_facts: false
  vars:
    # Each node's files are a folder of the lab.
    ansible_connection: local
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    shared_logs_root: "{{ lab_dir | realpath }}/shared/scenario"
    shared_logs_perf_dir: "{{ lab_dir | realpath }}/nodes/{{ inventory_hostname }}/var/log/ascend_log/ascend_perf"
  tasks:
    - name: Use the role twice in one play
      ansible.builtin.include_role:
        name: npuops.ascend.shared_logs
      vars:
        shared_logs_jobs: ["{{ job }}"]
      loop: [first, second]
      loop_control:
        loop_var: job
