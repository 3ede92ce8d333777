---
- name: Make the image, once for the whole play
  run_once: true  # noqa: run-once[task]
  block:
    - name: Check the input and choose the installers
      ansible.builtin.import_tasks: plan.yml

    # Before the build, so that a wrong kubeconfig does not cost an hour.
    - name: Give the namespace the registry's login
      npuops.ascend.hccl_image_pull_secret:
        # `make generate` writes the remaining arguments.
        name: "{{ hccl_image_pull_secret }}"
        namespace: "{{ hccl_image_namespace }}"
        image: "{{ hccl_image_name }}"
        registry_username: "{{ hccl_image_registry_username }}"
        registry_password: "{{ hccl_image_registry_password }}"
        kubeconfig: "{{ hccl_image_kubeconfig | default(omit, true) }}"
        context: "{{ hccl_image_context | default(omit, true) }}"
      when: hccl_image_pull_secret is truthy

    - name: Build on each build host
      ansible.builtin.include_tasks: build.yml
      loop: "{{ _hccl_image_planned.plans }}"
      loop_control:
        loop_var: _hccl_image_plan
        label: "{{ _hccl_image_plan.site.host }}"

    - name: Bring the image to the cluster
      ansible.builtin.import_tasks: deliver.yml
