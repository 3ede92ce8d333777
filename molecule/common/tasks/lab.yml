---
- name: Ask the lab to {{ lab_command }}
  ansible.builtin.command:
    argv: "{{ [ansible_playbook_python, '-m', 'lab.scenario'] + lab_command.split() }}"
    chdir: "{{ playbook_dir }}/../.."
  delegate_to: localhost
  changed_when: true
