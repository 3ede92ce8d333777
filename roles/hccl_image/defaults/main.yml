---
# meta/argument_specs.yml describes each of these.
hccl_image_name: ""
hccl_image_tag: ""
hccl_image_base: ubuntu:22.04
hccl_image_installer_dir: ""
hccl_image_installer_urls: []
hccl_image_cann_version: ""
hccl_image_model: ""
hccl_image_mpi: auto
hccl_image_packages: []
hccl_image_package_mirror: ""
hccl_image_proxy: ""
hccl_image_no_proxy: ""
hccl_image_network: ""
hccl_image_build_hosts: [localhost]
hccl_image_work_dir: ~/.cache/npuops/hccl_image
hccl_image_timeout: 14400
hccl_image_delivery: registry
hccl_image_registry_username: ""
hccl_image_registry_password: ""
hccl_image_registry_ca: ""
hccl_image_pull_secret: ""
hccl_image_namespace: "{{ hccl_bench_namespace | default('default') }}"
hccl_image_kubeconfig: "{{ hccl_bench_kubeconfig | default(npu_kubeconfig | default(none)) }}"
hccl_image_context: "{{ hccl_bench_context | default(npu_context | default(none)) }}"
hccl_image_nodes: "{{ _hccl_image_group | intersect(ansible_play_hosts_all) or _hccl_image_group }}"
hccl_image_runtime: auto
