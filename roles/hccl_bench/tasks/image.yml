---
- name: Check the input before a long build
  ansible.builtin.import_tasks: benchmark.yml
  check_mode: true
  vars:
    _hccl_bench_image: the-image-to-be-built

- name: Build and deliver the image
  ansible.builtin.include_role:
    name: npuops.ascend.hccl_image
