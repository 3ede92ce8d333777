---
# Fills the group npu_nodes with the first `count` of the lab's hosts of one `kind`: docker or host.
- name: Find the lab's SSH hosts
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Write their inventory
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, lab.ssh_hosts, "{{ kind }}"]
        chdir: "{{ playbook_dir }}/../.."
      register: written
      check_mode: false
      changed_when: false

    - name: Add them
      ansible.builtin.add_host:
        name: "{{ kind }}-{{ item.key }}"
        groups: [npu_nodes, "{{ kind }}_nodes"]
        ansible_host: "{{ item.value.ansible_host }}"
        ansible_user: "{{ item.value.ansible_user }}"
        ansible_ssh_private_key_file: "{{ item.value.ansible_ssh_private_key_file }}"
        ansible_ssh_common_args: "{{ item.value.ansible_ssh_common_args }}"
        ansible_control_path: "{{ item.value.ansible_control_path }}"
        ansible_python_interpreter: "{{ item.value.ansible_python_interpreter }}"
        npu_host: "{{ item.value.npu_host | default({}) }}"
        lab_image: "{{ nodes.vars.npu_container_image }}"
      loop: "{{ (nodes.hosts | dict2items)[:count] }}"
      loop_control:
        label: "{{ item.key }}"
      vars:
        nodes: "{{ (lookup('ansible.builtin.file', written.stdout) | from_json).npu_nodes }}"
      changed_when: false
