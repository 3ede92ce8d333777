---
- name: Run the module ascend_job  # noqa: run-once[task] args[module]
  npuops.ascend.ascend_job:
  module_defaults:
    npuops.ascend.ascend_job: "{{ _train_job_arguments }}"
  register: train_job_result
  run_once: true
