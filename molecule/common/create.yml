---
- name: Start a lab, unless one is running
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the lab's command
      ansible.builtin.import_tasks: tasks/lab.yml
      vars: {lab_command: create}
