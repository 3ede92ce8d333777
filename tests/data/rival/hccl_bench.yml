---
# The main job as a competent operator would write it with kubernetes.core: one task for all labels, short polls, the
# tests of a round side by side, and the same eight measurements that our search makes on four healthy nodes.
- name: Benchmark HCCL with kubernetes.core
  hosts: npu_nodes
  gather_facts: false
  connection: local
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    nodes: "{{ ansible_play_hosts_all }}"
    address: "{{ dict(gang.resources | map(attribute='spec.nodeName') | zip(gang.resources | map(attribute='status.podIP'))) }}"
    pod: "{{ dict(gang.resources | map(attribute='spec.nodeName') | zip(gang.resources | map(attribute='metadata.name'))) }}"
  tasks:
    - name: Test the nodes
      block:
        - name: Label the nodes
          kubernetes.core.k8s:
            template: labels.yml.j2
          vars:
            value: "true"
          run_once: true

        - name: Start the job
          kubernetes.core.k8s:
            template: job.yml.j2
          run_once: true

        - name: Wait for the pods
          kubernetes.core.k8s_info:
            kind: Pod
            namespace: default
            label_selectors: [volcano.sh/job-name=rival]
          register: gang
          until: gang.resources | selectattr('status.phase', 'eq', 'Running') | length == nodes | length
          retries: 120
          delay: 1
          run_once: true

        - name: Wait for ssh
          kubernetes.core.k8s_exec:
            namespace: default
            pod: "{{ pod[inventory_hostname] }}"
            command: ssh {{ address[nodes[0]] }} true
          register: login
          until: login is succeeded
          retries: 60
          delay: 1

        - name: Run the rounds
          ansible.builtin.include_tasks: round.yml
          loop:
            - {first: 8K, groups: "{{ nodes | batch(1) | list }}"}
            - {first: 256M, groups: "{{ nodes | batch(2) | list }}"}
            - {first: 256M, groups: ["{{ nodes[::2] }}"]}
            - {first: 8K, groups: ["{{ nodes }}"]}

        - name: Write the report
          ansible.builtin.copy:
            content: "{{ nodes | map('extract', hostvars) | map(attribute='outputs') | flatten | to_json }}"
            dest: "{{ report_dir }}/rival.json"
            mode: "0644"
          run_once: true

      always:
        - name: Remove the job
          kubernetes.core.k8s:
            template: job.yml.j2
            state: absent
            delete_options: {propagationPolicy: Foreground}
            wait: true
            wait_sleep: 1
          run_once: true

        - name: Remove the labels
          kubernetes.core.k8s:
            template: labels.yml.j2
          vars:
            value:
          run_once: true
