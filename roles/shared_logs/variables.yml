---
# `make generate` makes the role's variables from this and the modules' options. tools/role_model.py gives the format.
entry_points:
  main:
    short_description: Prepare the tree of logs on shared storage
    description:
      - Proves that a file written on one host of the play is seen on the others, and then makes each node's folders.
      - A host that does not answer is left out of the proof, with a warning.
      - Check mode writes no file, and so proves nothing.
    modules:
      npu_log_tree:
        hidden: [node]
      npu_log_hosts:
        hidden: [find, hosts]
        renamed: {timeout: shared_logs_proof_timeout}
  collect:
    short_description: Gather one job's logs and events into an archive
    description: The result is registered as C(shared_logs_result).
    modules:
      npu_job_logs:
        hidden: [hosts]
        renamed: {name: shared_logs_job}
  prune:
    short_description: Remove the logs of old jobs
    description: Spares every job that has not ended. The result is registered as C(shared_logs_pruned).
    modules:
      npu_log_prune:
        renamed: {days: shared_logs_prune_days}
      npu_cluster_info:
        only: [kubeconfig, context]
variables:
  shared_logs_root:
    type: str
  shared_logs_owner:
    type: raw
  shared_logs_group:
    type: raw
  shared_logs_allow_local:
    description: With a single host in the play, accept a log root on its system disk.
  shared_logs_ssh:
    description: Log in to the nodes. With V(false) the log root is read on the controller, and no device log is
      exported.
    type: bool
    default: true
    entry_points: [collect, prune]
  shared_logs_dest:
    description: The controller's folder for archives. By default C(reports/logs) under the working directory.
    default: "{{ lookup('ansible.builtin.env', 'PWD') | default(playbook_dir, true) }}/reports/logs"
  shared_logs_max_size:
    type: raw
  shared_logs_msnpureport:
    description: The node's C(msnpureport). By default the one in the driver's C(tools), or on PATH.
    type: path
  shared_logs_prune_days:
    type: raw
  shared_logs_keep:
    description: More jobs to spare.
    default: []
  shared_logs_mode:
    description: The folders' mode, which the kubelet copies to the folders that it makes.
