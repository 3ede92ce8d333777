---
lab: "{{ lookup('ansible.builtin.file', lab_dir | realpath ~ '/lab.json') | from_json }}"
repositories: [hccl-test, team/hccl-test]
