---
argument_specs:
  main:
    short_description: Build the hccl-test image and bring it to the nodes
    description:
      - Builds an image with sshd, MPI, CANN and a compiled hccl_test, if an input changed, and tests it.
      - Sets the fact C(hccl_image_reference) to the name that jobs should use.
    author: npuops (@npuops)
    options:
      hccl_image_name:
        description: >-
          The repository to build, with its registry and no tag, such as C(registry.example.com/npu/hccl-test).
          Required.
        type: str
      hccl_image_tag:
        description: The tag. By default the CANN version and the chip, such as C(8.0.rc2-910b).
        type: str
      hccl_image_base:
        description: The image to build on. Ubuntu, Debian, openEuler, or an image that has CANN.
        type: str
        default: ubuntu:22.04
      hccl_image_base_has_cann:
        description: >-
          Whether CANN comes from the base. By default true if the base is tagged like the vendor's images.
        type: bool
      hccl_image_installer_dir:
        description: >-
          A folder on the controller with the CANN toolkit and kernels under the vendor's file names. MPICH, Open
          MPI and Python are built from source if their archives are there too.
        type: str
      hccl_image_installer_urls:
        description: >-
          Installers to download, each with C(url), C(checksum) as C(sha256:<hex>), and optionally C(headers).
        type: list
        elements: dict
      hccl_image_cann_version:
        description: The CANN version to take when the installers hold several.
        type: str
      hccl_image_model:
        description: >-
          The hardware, such as C(910), C(a2), C(a3) or C(310p). Picks the kernels, and refuses those of another
          chip.
        type: str
      hccl_image_mpi:
        description: >-
          C(auto) takes the MPI whose source archive is there, else the distribution's MPICH, or its Open MPI for
          A3.
        type: str
        choices: [auto, mpich, openmpi]
        default: auto
      hccl_image_packages:
        description: More packages of the distribution to install.
        type: list
        elements: str
      hccl_image_package_mirror:
        description: >-
          An address that replaces the scheme and host of the base's package sources, during the build only.
        type: str
      hccl_image_proxy:
        description: An HTTP proxy for downloads and for the build's steps. It does not stay in the image.
        type: str
      hccl_image_no_proxy:
        description: Hosts to reach without the proxy, separated by commas.
        type: str
      hccl_image_network:
        description: The Docker network of the build's steps, such as C(host).
        type: str
      hccl_image_build_hosts:
        description: Inventory hosts with Docker, one for each architecture that the cluster has.
        type: list
        elements: str
        default: [localhost]
      hccl_image_work_dir:
        description: The folder for downloads, builds and archives, on the controller and on the build hosts.
        type: str
        default: ~/.cache/npuops/hccl_image
      hccl_image_timeout:
        description: Seconds that a build, push or load may take.
        type: int
        default: 14400
      hccl_image_delivery:
        description: >-
          C(registry) pushes the image, C(archive) saves it and loads it on each node, C(none) leaves it on the
          build host.
        type: str
        choices: [registry, archive, none]
        default: registry
      hccl_image_registry_username:
        description: The login for the registry. It is not stored on the build host.
        type: str
      hccl_image_registry_password:
        description: Its password or token.
        type: str
        no_log: true
      hccl_image_registry_ca:
        description: >-
          A file on the controller with the registry's CA. It goes to C(/etc/docker/certs.d) on the build hosts, as
          root.
        type: str
      hccl_image_pull_secret:
        description: The name of a Secret to make with that login, for jobs to pull with.
        type: str
      hccl_image_namespace:
        description: The namespace of the pull secret. By default the benchmark's.
        type: str
      hccl_image_kubeconfig:
        description: The kubeconfig for the pull secret. By default the benchmark's.
        type: raw
      hccl_image_context:
        description: Its context. By default the benchmark's.
        type: raw
      hccl_image_nodes:
        description: >-
          The hosts that load the archive. By default the play's hosts in the group C(npu_nodes), or if it has none,
          that whole group.
        type: list
        elements: str
      hccl_image_runtime:
        description: >-
          Where the archive is loaded. C(auto) means Docker if it runs, and containerd if Kubernetes uses it.
        type: str
        choices: [auto, docker, containerd]
        default: auto
