#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_containers
short_description: Internal - list a host's NPU containers, and remove those of benchmark runs
version_added: 1.0.0
description:
  - M(npuops.ascend.hccl_bench) and M(npuops.ascend.hccl_cleanup) call this for the V(docker) launcher. It is not
    public, and may change in any release.
author: npuops (@npuops)
attributes:
  check_mode:
    description: Can run in check mode.
    support: none
options:
  docker_host:
    description: The engine's address as the host sees it.
    type: str
  device_dir:
    description: The host's folder with C(davinciN).
    type: path
    default: /dev
  remove:
    description: Names of containers to remove, if a benchmark run made them.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Let the clean-up call it
  npuops.ascend.hccl_cleanup:
    launcher: docker
    hosts: [npu-01, npu-02]
"""

RETURN = r"""
containers:
  description: The containers with NPUs, as they were before any removal.
  returned: success
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.argument_specs import HCCL_CONTAINERS_OPTIONS
from ..module_utils.base.ownership import RUN_ID
from ..module_utils.base.task import Result, Task, run_module
from ..module_utils.docker.client import npus_of
from ..module_utils.docker.connect import connect
from ..module_utils.docker.spec import recorded


def run(task: Task) -> Result:
    engine, found = connect(task.params), []
    for container in engine.containers():
        name, npus = container["Name"].lstrip("/"), npus_of(container, task.params["device_dir"])
        labels = recorded(container).get("labels", {})
        if npus:
            found.append({"name": name, "npus": npus, "status": container["State"]["Status"], "labels": labels})
        if name in task.params["remove"] and RUN_ID in labels:
            engine.remove(container["Id"])
    return {"containers": found}


def main() -> None:
    run_module(AnsibleModule(argument_spec=HCCL_CONTAINERS_OPTIONS), run)


if __name__ == "__main__":
    main()
