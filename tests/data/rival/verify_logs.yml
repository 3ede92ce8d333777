---
- name: Search the logs
  kubernetes.core.k8s_log: {namespace: default, name: "{{ item }}", tail_lines: 10000}
  loop: "{{ findings.pods[:looped] }}"
  register: read
  failed_when: read.log is search('Traceback')
