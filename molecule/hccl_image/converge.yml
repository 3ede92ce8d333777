---
- name: Build and push the image
  hosts: npu_nodes[0]
  gather_facts: false
  vars_files: [vars/lab.yml]
  tasks:
    - name: Use the role twice in one play
      ansible.builtin.include_role:
        name: npuops.ascend.hccl_image
      vars:
        hccl_image_name: "{{ lab.registry }}/{{ repository }}"
        hccl_image_base: "{{ lab.base_image }}"
        hccl_image_installer_dir: "{{ lab_dir | realpath }}/installers"
        hccl_image_work_dir: "{{ lab_dir | realpath }}/image"
      loop: "{{ repositories }}"
      loop_control:
        loop_var: repository
