---
- name: Read the reports
  hosts: node-1
  gather_facts: false
  tasks:
    - name: Require a run over both nodes, and the verdict fit
      ansible.builtin.assert:
        that:
          - report.verdict == 'fit'
          - report.runs | map(attribute='nodes') | map('length') | max == 2
      vars:
        report: "{{ lookup('ansible.builtin.file', lab_dir | realpath ~ '/reports/' ~ item ~ '/latest/report.json') | from_json }}"
      loop: [volcano, docker, host]
