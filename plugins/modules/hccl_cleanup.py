#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_cleanup
short_description: Remove what dead benchmark runs left in a Kubernetes cluster or on hosts
version_added: 1.0.0
description:
  - Removes the Volcano Jobs, node labels and Leases of runs of M(npuops.ascend.hccl_bench) that have died, and nothing
    else. Quarantine marks stay.
  - A run is dead when its process is gone from this machine, or when it has not renewed its Lease for three minutes.
  - With O(launcher=docker) it removes their containers. One from another machine is dead once its deadline ends it.
  - With O(launcher=host) it ends their ranks. Those of a run from another machine need O(run_ids).
author: npuops (@npuops)
extends_documentation_fragment:
  - npuops.ascend.kubernetes
  - npuops.ascend.support
options:
  launcher:
    description: The launcher that the runs used.
    type: str
    default: volcano
    choices: [volcano, docker, host]
  hosts:
    description: Inventory names of the nodes, with O(launcher=docker) or O(launcher=host).
    type: list
    elements: str
  docker_host:
    description: The Docker engine's address as the nodes see it, if it is not the usual one.
    type: str
  namespace:
    description: The namespace that the runs used.
    type: str
    default: default
  run_ids:
    description: Runs to remove even though they seem alive.
    type: list
    elements: str
    default: []
  wait_timeout:
    description: Seconds to wait until the pods are gone.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Free the NPUs that a killed run still holds
  npuops.ascend.hccl_cleanup:
    namespace: default
"""

RETURN = r"""
run_ids:
  description: The runs whose remains were removed.
  returned: success
  type: list
  elements: str
"""

from ..module_utils.base.argument_specs import HCCL_CLEANUP_OPTIONS
from ..module_utils.base.redaction import RedactingModule
from ..module_utils.base.task import Result, Task, run_module
from ..module_utils.jobs.names import require_dns_label
from ..module_utils.kube.connection import connect
from ..module_utils.workflows.nodes import read_nodes
from ..module_utils.workflows.ranks.leases import left_by_dead_runs

ARGUMENTS = {
    "argument_spec": HCCL_CLEANUP_OPTIONS,
    "required_if": [("launcher", "docker", ["hosts"]), ("launcher", "host", ["hosts"])],
    "supports_check_mode": True,
}


def run(task: Task) -> Result:
    require_dns_label(task.params["namespace"], "The namespace")
    client = connect(task)
    remains = left_by_dead_runs(client, task.params["namespace"], read_nodes(client), task.params["run_ids"])
    if not task.check_mode:
        remains.remove(client)
        remains.wait_until_gone(client, task.params["wait_timeout"])
    found = {"jobs": [job["metadata"]["name"] for job in remains.jobs], "labels": remains.labels}
    diff = {"before": found, "after": {"jobs": [], "labels": {}}}
    return {"changed": bool(remains.run_ids), "run_ids": sorted(remains.run_ids), "diff": diff}


def main() -> None:
    run_module(RedactingModule(**ARGUMENTS), run)


if __name__ == "__main__":
    main()
