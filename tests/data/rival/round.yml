---
- name: Run each group's test from its first node
  kubernetes.core.k8s_exec:
    namespace: default
    pod: "{{ pod[inventory_hostname] }}"
    command: >-
      {{ mpirun }} -localhost {{ address[inventory_hostname] }} -hosts {{ group | map('extract', address) | join(':4,') }}:4
      -genv HCCL_SOCKET_IFNAME eth0 -genv UCX_NET_DEVICES eth0 -genv UCX_TLS tcp,self,sysv
      -n {{ 4 * group | length }} all_reduce_test -b {{ item.first }} -e 256M -f 2 -d fp32 -o sum -p 4
  vars:
    group: "{{ item.groups | selectattr('0', 'eq', inventory_hostname) | flatten }}"
  when: group | length > 0
  register: tested
  failed_when: "'| success' not in tested.stdout or 'failed' in tested.stdout"

- name: Keep its output
  ansible.builtin.set_fact:
    outputs: "{{ outputs | default([]) + [tested.stdout | default('')] }}"
