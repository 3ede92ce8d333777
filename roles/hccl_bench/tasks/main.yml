---
- name: Benchmark all the play's hosts at once
  run_once: true  # noqa: run-once[task]
  block:
    - name: Build the image
      ansible.builtin.include_tasks: image.yml
      when: _hccl_bench_builds

    - name: Run the benchmark
      ansible.builtin.import_tasks: benchmark.yml
      vars:
        _hccl_bench_image: "{{ hccl_image_reference if _hccl_bench_builds else hccl_bench_image }}"
