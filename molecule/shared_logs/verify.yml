---
- name: Verify the folders
  hosts: npu_nodes[0:1]
  gather_facts: false
  tasks:
    - name: Find them open to every user
      ansible.builtin.stat:
        path: "{{ lab_dir }}/{{ item }}"
      delegate_to: localhost
      register: folder
      failed_when: folder.stat.mode | default('') != '1777'
      loop:
        - shared/scenario/app_log/first/{{ inventory_hostname }}/train_log
        - shared/scenario/app_log/second/{{ inventory_hostname }}/ascend_work_path/extra-info/data-dump
        - shared/scenario/device_log/{{ inventory_hostname }}
        - nodes/{{ inventory_hostname }}/var/log/ascend_log/ascend_perf
