---
- name: Check the inventory
  ansible.builtin.import_playbook: require_nodes.yml

- name: Save each node's raw tool output, with addresses masked
  hosts: npu_nodes
  gather_facts: false
  vars:
    _save_samples_dir: "{{ save_samples_dir | default('reports/samples') | realpath }}"
  tasks:
    - name: Ask npu-smi and hccn_tool
      npuops.ascend.npu_samples:
        device_dir: "{{ npu_host.device_dir | default(omit) }}"
        driver_dir: "{{ npu_host.driver_dir | default(omit) }}"
        npu_smi: "{{ npu_host.npu_smi | default(omit) }}"
        hccn_tool: "{{ npu_host.hccn_tool | default(omit) }}"
        hccn_conf: "{{ npu_host.hccn_conf | default(omit) }}"
      register: _save_samples_read

    - name: Write it on the controller
      delegate_to: localhost
      become: false
      block:
        - name: Make the folder
          ansible.builtin.file:
            path: "{{ _save_samples_dir }}"
            state: directory
            mode: u+rwx

        - name: Write the node's file
          ansible.builtin.copy:
            content: "{{ _save_samples_read.text }}"
            dest: "{{ _save_samples_dir }}/{{ inventory_hostname | basename }}.txt"
            mode: "0644"
