---
argument_specs:
  main:
    short_description: Run an NPU container, and a training command in it
    description:
      - Paths and network settings that differ between hosts come from the inventory variable C(npu_host).
      - The state of the run is registered as C(npu_container_training).
    options:
      npu_container_state:
        type: str
        description: V(started) starts the container and any training command. V(stopped) ends the training
          and keeps the container. V(absent) removes both. V(reported) only looks.
        default: started
        choices:
          - started
          - stopped
          - absent
          - reported
      npu_container_name:
        type: str
        description: The container's name. By default C(npu_host.container_name), or V(npu-train).
      npu_container_image:
        type: str
        description: The image. Needed to create the container.
      npu_container_npus:
        type: raw
        description: V(all), physical ids such as V([0, 1]), V("0,1") or V(0-3), or a count of free healthy
          NPUs. A lone number is always a count.
        default: all
      npu_container_command:
        type: raw
        description: The command that keeps the container alive.
        default:
          - bash
      npu_container_pull:
        type: str
        description: When to pull the image. Check mode pulls nothing.
        default: missing
        choices:
          - missing
          - always
          - never
      npu_container_tag:
        type: str
        description: A local name to give the image, under which the container then uses it.
      npu_container_registry_username:
        type: str
        description: Login for the pull. It is not stored on the host.
      npu_container_registry_password:
        type: str
        description: Its password.
        no_log: true
      npu_container_user:
        type: str
        description: The user in the container. It also gets the devices' group.
      npu_container_env:
        type: dict
        description: Environment variables. Passwords in URLs, and values of names such as C(HF_TOKEN), are hidden.
      npu_container_shared_logs:
        type: raw
        description: The option C(shared_logs) of M(npuops.ascend.npu_docker_run).
      npu_container_volumes:
        type: list
        description: Mounts such as V(/data:/data:ro). The host's path must exist.
        elements: str
        default: []
      npu_container_devices:
        type: list
        description: More devices, such as V(/dev/fuse) or V(/dev/sda:/dev/data:r). NPUs go in O(npu_container_npus).
        elements: str
        default: []
      npu_container_ipc_mode:
        type: str
        description: The IPC namespace. One of V(host), V(private), V(shareable), V(none) and V(container:<name>).
      npu_container_network_mode:
        type: str
        description: Such as V(host), which training on several hosts needs, or a network's name.
      npu_container_ports:
        type: list
        description: Ports to publish, such as V(8080:80).
        elements: str
        default: []
      npu_container_ulimits:
        type: list
        description: Limits such as V(nofile:65535:65535) or V(memlock=-1).
        elements: str
        default: []
      npu_container_shm_size:
        type: str
        description: Size of a C(/dev/shm) of the container's own. By default it gets the host's.
      npu_container_restart_policy:
        type: str
        description: When Docker starts it again.
        default: "no"
        choices:
          - "no"
          - on-failure
          - always
          - unless-stopped
      npu_container_privileged:
        type: bool
        description: Give it every privilege. It then sees all NPUs, whatever O(npu_container_npus) says.
        default: false
      npu_container_ascend_runtime:
        type: bool
        description: Let the Ascend Docker runtime add the devices and the driver.
        default: false
      npu_container_share:
        type: bool
        description: Take NPUs even if another container or process holds them.
        default: false
      npu_container_force:
        type: bool
        description: Replace a container that runs a workload, and act on one that this module did not
          make.
        default: false
      npu_container_train_name:
        type: str
        description: The run's name. Runs with different names can share a container.
        default: train
      npu_container_train_command:
        type: raw
        description: A line for bash, or a list of words. CANN's C(set_env.sh) is read before it.
      npu_container_train_working_dir:
        type: str
        description: The directory in the container in which it starts.
      npu_container_train_env:
        type: dict
        description: Environment variables. Passwords in URLs, and values of names such as C(HF_TOKEN), are hidden.
      npu_container_train_log_file:
        type: str
        description: Absolute path in the container to which its output is appended. By default one under
          C(/tmp).
      npu_container_train_busy_npus:
        type: raw
        description: Physical ids of the NPUs that must become busy. By default all the container's; V([])
          for none.
      npu_container_train_wait_timeout:
        type: int
        description: Seconds that they may take to become busy.
        default: 600
      npu_container_train_stop_timeout:
        type: int
        description: Seconds between TERM and KILL.
        default: 30
      npu_host:
        type: dict
        description: What differs on this host. Other roles and the benchmark read it too.
        options:
          device_dir: {type: str, description: The folder with C(davinciN) and the management devices.}
          driver_dir: {type: str, description: The folder with the Ascend driver.}
          npu_smi: {type: str, description: The path of C(npu-smi).}
          hccn_tool: {type: str, description: The path of C(hccn_tool).}
          hccn_conf: {type: str, description: The file of RoCE addresses.}
          docker_host: {type: str, description: The Docker engine's address as the host sees it.}
          network_mode: {type: str, description: The container's network.}
          container_name: {type: str, description: The container's name.}
