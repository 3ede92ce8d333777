---
- name: Build on {{ _hccl_image_plan.site.host }}
  delegate_to: "{{ _hccl_image_plan.site.host }}"
  vars:
    _hccl_image_site: "{{ _hccl_image_plan.site }}"
  block:
    - name: Let Docker trust the registry's CA
      become: true
      when: hccl_image_registry_ca is truthy
      block:
        - name: Make the registry's folder of certificates
          ansible.builtin.file:
            path: "{{ _hccl_image_certs_dir }}/{{ _hccl_image_plan.registry }}"
            state: directory
            mode: u+rwx

        - name: Copy the registry's CA
          ansible.builtin.copy:
            src: "{{ hccl_image_registry_ca | expanduser | realpath }}"
            dest: "{{ _hccl_image_certs_dir }}/{{ _hccl_image_plan.registry }}/npuops-ascend.crt"
            mode: "0644"

    - name: Copy the installers to the build host
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ _hccl_image_site.work_dir }}/"
        mode: "0644"
      loop: "{{ _hccl_image_plan.files }}"
      when: _hccl_image_site.remote and not ansible_check_mode

    - name: Build and test the image if an input changed (a first build can take an hour)
      npuops.ascend.hccl_image_build:
        name: "{{ hccl_image_name }}"
        tag: "{{ _hccl_image_site.tag }}"
        architecture: "{{ _hccl_image_plan.architecture }}"
        dockerfile: "{{ lookup('ansible.builtin.template', 'Dockerfile.j2') }}"
        scripts: "{{ dict(_hccl_image_scripts | zip(query('ansible.builtin.file', *_hccl_image_scripts))) }}"
        files: "{{ _hccl_image_site.files }}"
        work_dir: "{{ _hccl_image_site.work_dir }}"
        push: "{{ hccl_image_delivery == 'registry' }}"
        archive: "{{ _hccl_image_site.archive or omit }}"
        # `make generate` writes the remaining arguments.
        base: "{{ hccl_image_base }}"
        package_mirror: "{{ hccl_image_package_mirror | default(omit, true) }}"
        proxy: "{{ hccl_image_proxy | default(omit, true) }}"
        no_proxy: "{{ hccl_image_no_proxy | default(omit, true) }}"
        network: "{{ hccl_image_network | default(omit, true) }}"
        registry_username: "{{ hccl_image_registry_username | default(omit, true) }}"
        registry_password: "{{ hccl_image_registry_password | default(omit, true) }}"
        timeout: "{{ hccl_image_timeout }}"
      register: _hccl_image_build

    # With `become`, fetch would read the whole archive into memory.
    - name: Fetch the archive from the build host
      ansible.builtin.fetch:
        src: "{{ _hccl_image_build.archive }}"
        dest: "{{ _hccl_image_site.archive_on_controller }}"
        flat: true
      become: false
      when: _hccl_image_site.remote and hccl_image_delivery == 'archive' and not ansible_check_mode

    - name: Note the image of this architecture
      ansible.builtin.set_fact:
        _hccl_image_built: "{{ _hccl_image_built + [_hccl_image_result] }}"
      vars:
        _hccl_image_result:
          architecture: "{{ _hccl_image_plan.architecture }}"
          layers: "{{ _hccl_image_build.layers }}"
          archive: "{{ _hccl_image_site.archive_on_controller }}"
