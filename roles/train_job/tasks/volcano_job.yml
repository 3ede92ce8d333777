---
- name: Run the module volcano_job  # noqa: run-once[task] args[module]
  npuops.ascend.volcano_job:
  module_defaults:
    npuops.ascend.volcano_job: "{{ _train_job_arguments }}"
  register: train_job_result
  run_once: true
