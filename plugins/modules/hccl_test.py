#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_test
short_description: Run one HCCL collective benchmark and read its table
version_added: 1.0.0
description:
  - Runs CANN's C(hccl_test) through C(mpirun) on one host or many, with the host list and rank count worked out.
  - The tool exits 0 after most failures, so a pass needs every expected row and no failure line from any rank.
  - With O(launcher=volcano) the ranks run in the pods of O(job), which must reach each other by ssh.
  - With O(launcher=docker) and O(image) it starts a container on each of O(hosts), as M(npuops.ascend.hccl_bench) does,
    and removes them afterwards. Give the task C(run_once).
  - With O(launcher=host), or with O(container), the task's host starts C(mpirun), which must reach the others by ssh.
  - Check mode returns the command without running it.
author: npuops (@npuops)
extends_documentation_fragment:
  - npuops.ascend.kubernetes
  - npuops.ascend.measuring
  - npuops.ascend.support.reading
options:
  hosts:
    description:
      - Each host once, in rank order.
      - With O(launcher=volcano), names of the job's pods or of their nodes; all its pods if left out.
      - With O(image), inventory names. Otherwise addresses. The task's host alone if left out.
    type: list
    elements: str
  job:
    description: The Volcano Job whose pods run the ranks, with O(launcher=volcano).
    type: str
  image:
    description: The hccl-test image of the containers to start, with O(launcher=docker).
    type: str
  container:
    description: Instead of O(image), a running container of this host in which C(mpirun) starts.
    type: str
  address:
    description: The address at which the other hosts reach this one, with O(launcher=host) or O(container).
    type: str
  npus:
    description: Use only these NPUs of each host, as the ranks number them. A list, V("0,1") or V(0-3).
    type: raw
  max_bytes:
    description: The last message size.
    type: str
    default: 64M
  step_factor:
    description: Each size is this many times the one before (C(-f)). Two, unless O(step_bytes) is given.
    type: float
  step_bytes:
    description: Each size is this much above the one before (C(-i)).
    type: str
  reduction:
    description: What the reducing collectives compute (C(-o)).
    type: str
    default: sum
    choices: [sum, prod, max, min]
  root:
    description: The root rank (C(-r)).
    type: int
    default: 0
  check:
    description: Verify the results (C(-c)). V(true), V(false) or V(verbose).
    type: raw
    default: true
  zero_copy:
    description: Zero copy (C(-z)), on A3 with CANN 8.5 or later.
    type: bool
    default: false
  symmetric_memory:
    description: Symmetric memory (C(-m)), on A3 and 950.
    type: bool
    default: false
  device_time_only:
    description: Time only the device's part (C(-t)).
    type: bool
    default: false
  nslb:
    description: Network-scale load balancing (C(-s)).
    type: bool
    default: false
  accelerator:
    description: Accelerator mode (C(-a)), on 950.
    type: str
    choices: [default, host_ts, aicpu_ts, aiv, aiv_only, ccu_ms, ccu_sched, aicpu]
"""

EXAMPLES = r"""
- name: All-reduce over every pod of a job that runs sshd
  npuops.ascend.hccl_test:
    job: hccl-test
    max_bytes: 4G
    env:
      HCCL_RDMA_TC: 100
      HCCL_RDMA_SL: 3
      HCCL_BUFFSIZE: 2048

- name: All-gather on four cards of two hosts, with their own MPI and CANN
  npuops.ascend.hccl_test:
    launcher: host
    hosts: [192.0.2.11, 192.0.2.12]
    npus: 4-7
    op: all_gather

- name: All-reduce over Docker hosts, in containers made for this test
  npuops.ascend.hccl_test:
    launcher: docker
    image: registry.example.com/npu/hccl-test:8.5.0-910b
    hosts: "{{ ansible_play_hosts }}"
  run_once: true
"""

RETURN = r"""
status:
  description:
    - V(passed), or how it failed.
    - V(check_failed), V(cut_off), V(hccl_error) and V(hang) are evidence about the hardware.
    - With V(launch_error), V(busy) (something else holds an NPU, its memory or a port) and V(lost) (the stream broke)
      no test took place.
  returned: unless in check mode
  type: str
rows:
  description: One for each size. Bandwidths are in GB/s; C(busbw) is C(algbw) scaled to what each link carries.
  returned: always
  type: list
  elements: dict
  sample:
    - {bytes: 67108864, time_us: 2630.2, algbw: 25.51, busbw: 44.65, check: success}
verified:
  description: Whether the tool checked the results. It skips that when their sum would not fit the O(datatype).
  returned: unless in check mode
  type: bool
failed_ranks:
  description: The ranks that received wrong results, each with its host and its NPU as the ranks number them.
  returned: unless in check mode
  type: list
  elements: dict
  sample:
    - {rank: 11, node: npu-02, npu: 3}
command:
  description: The line that repeats the run by hand, in bash where mpirun started.
  returned: always
  type: str
ranks:
  description: The number of ranks.
  returned: always
  type: int
stdout:
  description: What mpirun and the ranks printed, or its first and last 32 KiB.
  returned: unless in check mode
  type: str
rc:
  description: The exit code of mpirun, or null if the run was lost.
  returned: unless in check mode
  type: int
"""

import glob
from dataclasses import asdict

from ..module_utils.base.argument_specs import HCCL_TEST_OPTIONS
from ..module_utils.base.errors import InputError, NpuOpsError
from ..module_utils.base.option_values import parse_npu_ids, require_distinct, require_range
from ..module_utils.base.redaction import RedactingModule
from ..module_utils.base.task import Result, Task, run_module
from ..module_utils.hccl.collective import Collective
from ..module_utils.hccl.mpirun import Measurement, require_interface_name
from ..module_utils.hccl.options import LONGEST_SECONDS, MOST_NPUS_A_NODE
from ..module_utils.hccl.output import locate_ranks, with_ranks_named
from ..module_utils.hccl.variables import parse_hccl_environment
from ..module_utils.kube.connection import connect
from ..module_utils.workflows.ranks.attempt import Measured
from ..module_utils.workflows.ranks.single import site_from_here, site_in_job

ARGUMENTS = {
    "argument_spec": HCCL_TEST_OPTIONS,
    "required_if": [("launcher", "volcano", ["job"]), ("launcher", "docker", ["image", "container"], True)],
    "mutually_exclusive": [("job", "image", "container")],
    "supports_check_mode": True,
}
_SHOWN_AT_EACH_END = 32 * 1024


def chosen_npus(params: Result, env: dict[str, str]) -> list[int] | None:
    require_range(params["npus_per_node"], "npus_per_node", 1, MOST_NPUS_A_NODE)
    listed = env.pop("HCCL_TEST_USE_DEVS", None)
    listed = listed if params["npus"] is None else params["npus"]
    if listed is None:
        return list(range(params["npus_per_node"])) if params["npus_per_node"] else None
    npus = parse_npu_ids(listed, "npus")
    if params["npus_per_node"] not in (None, len(npus)):
        raise InputError(f"npus lists {len(npus)} NPUs, but npus_per_node is {params['npus_per_node']}. Give only one.")
    return npus


def read_input(params: Result) -> tuple[Collective, dict[str, str], list[int] | None]:
    collective, env = Collective.from_options(params), parse_hccl_environment(params["env"], "env")
    npus = chosen_npus(params, env)
    require_range(params["timeout"], "timeout", 1, LONGEST_SECONDS)
    require_interface_name(params["interface"])
    if params["image"] and params["launcher"] != "docker":
        raise InputError("image is for the docker launcher. Set launcher to docker, or leave image out.")
    if params["hosts"] is not None:
        params["hosts"] = [host.strip() for host in params["hosts"]]
        require_distinct(params["hosts"], "hosts")
    return collective, env, npus


def checked(measurement: Measurement) -> Measurement:
    require_range(measurement.collective.root, "root", 0, measurement.ranks - 1)
    return measurement


def result_of(measurement: Measurement, command: str, measured: Measured | None = None) -> Result:
    result = {"changed": False, "ranks": measurement.ranks, "command": command, "rows": []}
    if measured is None:
        return result
    output = measured.output
    if len(output) > 2 * _SHOWN_AT_EACH_END:
        output = f"{output[:_SHOWN_AT_EACH_END]}\n[...]\n{output[-_SHOWN_AT_EACH_END:]}"
    hosts = [host.name for host in measurement.hosts]
    outcome = with_ranks_named(measured.outcome, hosts, measurement.npus)
    result.update(
        status=outcome.status,
        rows=[asdict(row) for row in outcome.rows],
        verified=outcome.verified,
        failed_ranks=locate_ranks(outcome.failed_ranks, hosts, measurement.npus),
        stdout=output,
        rc=measured.exit_code,
    )
    if not outcome.passed:
        raise NpuOpsError(outcome.reason, **result)
    return {**result, "msg": outcome.reason} if outcome.reason else result


def run(task: Task) -> Result:
    params = task.params
    collective, env, npus = read_input(params)
    if params["launcher"] == "volcano":
        site, hosts, held = site_in_job(connect(task), params)
    else:
        site, hosts = site_from_here(params)
        held = len(glob.glob("/dev/davinci[0-9]*")) if params["launcher"] == "host" else 0
    if not (npus or held):
        raise InputError("Cannot tell how many NPUs each host has. Give npus_per_node.")
    measurement = checked(Measurement(tuple(hosts), tuple(npus or range(held)), collective, env, params["timeout"]))
    return result_of(measurement, site.command(measurement), None if task.check_mode else site.measure(measurement))


def main() -> None:
    run_module(RedactingModule(**ARGUMENTS), run)


if __name__ == "__main__":
    main()
