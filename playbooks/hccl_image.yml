---
# Builds the hccl-test image and brings it to the cluster. docs/image.md lists the variables.
- name: Build the hccl-test image
  # The nodes' variables apply where there are nodes. Nothing here connects to one, except to load an archive.
  hosts: "{{ 'npu_nodes' if groups['npu_nodes'] | default([]) else 'localhost' }}"
  gather_facts: false
  roles:
    - role: npuops.ascend.hccl_image
  post_tasks:
    - name: Show the image's reference
      ansible.builtin.debug:
        msg: "Set hccl_bench_image to {{ hccl_image_reference }}"
      run_once: true  # noqa: run-once[task]
