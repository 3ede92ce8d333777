---
- name: Require a log root
  ansible.builtin.fail:
    msg: Set shared_logs_root to an absolute path on the storage that every node has mounted.
  when: shared_logs_root | default('', true) is not match('/[^/]')

# No node goes on unless all that answer see the file: a tree on a local disk would let pods start without the share.
- name: Prove that the storage is shared  # noqa: run-once[task]
  npuops.ascend.npu_log_hosts:
    find: sharers
    root: "{{ shared_logs_root }}"
    # Under serial, the play's first hosts tie the batches together.
    hosts: "{{ ansible_play_hosts[:4] + ansible_play_batch }}"
    # `make generate` writes the remaining arguments.
    owner: "{{ shared_logs_owner | default(omit, true) }}"
    group: "{{ shared_logs_group | default(omit, true) }}"
    mode: "{{ shared_logs_mode }}"
    timeout: "{{ shared_logs_proof_timeout }}"
  register: _shared_logs_sharers
  run_once: true

- name: Make the node's log folders
  npuops.ascend.npu_log_tree:
    root: "{{ shared_logs_root }}"
    node: "{{ npu_node_name | default(inventory_hostname) }}"
    allow_local: "{{ shared_logs_allow_local | bool or inventory_hostname in _shared_logs_sharers.hosts }}"
    # `make generate` writes the remaining arguments.
    jobs: "{{ shared_logs_jobs }}"
    owner: "{{ shared_logs_owner | default(omit, true) }}"
    group: "{{ shared_logs_group | default(omit, true) }}"
    mode: "{{ shared_logs_mode }}"
    perf_dir: "{{ shared_logs_perf_dir }}"
