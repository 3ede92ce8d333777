---
- name: Stop the lab, if a scenario started it
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the lab's command
      ansible.builtin.import_tasks: tasks/lab.yml
      vars: {lab_command: destroy}
