---
- name: Serve every architecture under one tag
  npuops.ascend.hccl_image_index:
    name: "{{ hccl_image_name }}"
    tag: "{{ _hccl_image_planned.plans[0].tag }}"
    tags: "{{ _hccl_image_planned.plans | map(attribute='site.tag') | list }}"
    # `make generate` writes the remaining arguments.
    registry_username: "{{ hccl_image_registry_username | default(omit, true) }}"
    registry_password: "{{ hccl_image_registry_password | default(omit, true) }}"
    timeout: "{{ hccl_image_timeout }}"
  delegate_to: "{{ _hccl_image_hosts[0] }}"
  register: _hccl_image_joined
  when: _hccl_image_planned.plans[0].site.joined

- name: Publish the image's reference
  ansible.builtin.set_fact:
    hccl_image_reference: "{{ _hccl_image_joined.reference | default(_hccl_image_build.reference) }}"

- name: Load the archive on the nodes that lack the image
  npuops.ascend.hccl_image_distribute:
    reference: "{{ hccl_image_reference }}"
    images: "{{ _hccl_image_built }}"
    # `make generate` writes the remaining arguments.
    hosts: "{{ hccl_image_nodes }}"
    runtime: "{{ hccl_image_runtime }}"
    timeout: "{{ hccl_image_timeout }}"
  when: hccl_image_delivery == 'archive'
