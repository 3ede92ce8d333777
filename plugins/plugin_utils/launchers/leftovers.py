"""The containers and ranks that benchmark runs leave on hosts when they die."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils.base.errors import NpuOpsError
from ...module_utils.base.liveness import has_ended
from ...module_utils.base.ownership import DEADLINE, RUN_ID
from ...module_utils.base.parallel import side_by_side
from ...module_utils.base.task import Result, Task
from ...module_utils.base.text import name_list
from ...module_utils.npu.host import parse_npu_host
from ...module_utils.shell.sweep import LIST_RUNS, end_run_script, runs_in
from ..controller.remote import Remote, require_in_inventory

CONTROLLER = "npuops.ascend/controller"


def containers_on(
    remote: Remote, name: str, npu_host: Mapping[str, str], remove: Sequence[str] = ()
) -> list[dict[str, Any]]:
    where = {key: npu_host[key] for key in ("docker_host", "device_dir") if key in npu_host}
    return remote.call(name, "npuops.ascend.hccl_containers", {**where, "remove": list(remove)})["containers"]


def is_left_over(container: Mapping[str, Any], run_ids: Sequence[str] = ()) -> bool:
    """A run of another controller counts as alive until its container ends by its own deadline."""
    labels = container["labels"]
    if RUN_ID not in labels:
        return False
    overdue = time.time() > int(labels.get(DEADLINE) or time.time() + 1)
    ended = container["status"] in ("exited", "dead") or (container["status"] == "created" and overdue)
    return ended or labels[RUN_ID] in run_ids or has_ended(labels.get(CONTROLLER, ""))


def clean_up(task: Task, remote: Remote, hostvars: Mapping[str, Any]) -> Result:
    params, failures = task.params, []
    require_in_inventory(params["hosts"], hostvars)
    default = {"docker_host": params["docker_host"]} if params["docker_host"] else {}
    hosts = {name: {**default, **parse_npu_host(hostvars[name].get("npu_host"), name)} for name in params["hosts"]}

    def containers_of_dead_runs(name: str) -> dict[str, str]:
        dead = [one for one in containers_on(remote, name, hosts[name]) if is_left_over(one, params["run_ids"])]
        if dead and not task.check_mode:
            containers_on(remote, name, hosts[name], [one["name"] for one in dead])
        return {one["name"]: one["labels"][RUN_ID] for one in dead}

    def ranks_of_dead_runs(name: str) -> dict[str, str]:
        runs = runs_in(_run_on(remote, name, LIST_RUNS))
        dead = [run_id for run_id, controller in runs.items() if run_id in params["run_ids"] or has_ended(controller)]
        if dead and not task.check_mode:
            _run_on(remote, name, "; ".join(map(end_run_script, dead)))
        return {f"{run_id} on {name}": run_id for run_id in dead}

    def on_host(name: str) -> dict[str, str]:
        try:
            return containers_of_dead_runs(name) if params["launcher"] == "docker" else ranks_of_dead_runs(name)
        except NpuOpsError as error:
            failures.append(f"{name}: {error}")
            return {}

    removed: dict[str, str] = {}
    for found in side_by_side(on_host, hosts, remote.forks):
        removed.update(found)
    what = "containers" if params["launcher"] == "docker" else "ranks"
    result = {
        "changed": bool(removed),
        "run_ids": sorted(set(removed.values())),
        "diff": {"before": {what: list(removed)}, "after": {what: []}},
    }
    if failures:
        raise NpuOpsError(f"Some hosts were not cleaned up. {name_list(sorted(failures), 3)}", **result)
    return result


def _run_on(remote: Remote, name: str, script: str) -> str:
    finished = remote.shell(name)(script, 30)
    if finished.lost:
        raise NpuOpsError(finished.lost)
    return finished.output
