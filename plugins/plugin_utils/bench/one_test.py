"""One measurement of hccl_test in containers that are started for it, by the benchmark's docker launcher."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.base.errors import InputError, NpuOpsError
from ...module_utils.base.ownership import new_run_id
from ...module_utils.base.parallel import as_they_finish
from ...module_utils.base.task import Result, Task
from ...module_utils.base.text import name_list
from ...module_utils.hccl.mpirun import Host, Measurement, command_line
from ...module_utils.hccl.toolchain import Toolchain
from ...module_utils.shell.script import Finished
from ...module_utils.workflows.ranks.attempt import Measured
from ...module_utils.workflows.ranks.runner import Site
from ...modules import hccl_bench, hccl_test
from ..controller.remote import Remote
from ..launchers.docker import DockerLauncher
from ..model.trials import Script
from .request import read_request


def measure_in_new_containers(task: Task, remote: Remote, task_vars: Mapping[str, Any]) -> Result:
    collective, env, positions = hccl_test.read_input(task.params)
    options = {name: rules.get("default") for name, rules in hccl_bench.ARGUMENTS["argument_spec"].items()}  # type: ignore[attr-defined]
    options.update(task.params, env=env, npus_per_node=None, preflight=False, time_budget=1)
    options["hosts"] = task.params["hosts"] or [task_vars["inventory_hostname"]]
    launcher = DockerLauncher(read_request(options, task_vars["hostvars"]).spec, task, new_run_id(), remote)
    launcher.survey()
    _require_all(launcher)
    npus = _keep_cards(launcher, positions)

    def measurement() -> Measurement:
        hosts = (one.host or Host(one.name, one.target.address) for one in launcher.members.values())
        return hccl_test.checked(Measurement(tuple(hosts), npus, collective, env, task.params["timeout"]))

    planned = measurement()
    if task.check_mode:
        return hccl_test.result_of(planned, command_line(planned, Toolchain(options["mpirun"]), planned.hosts[0]))

    runs: list[Measured] = []

    def start_and_measure() -> None:
        launcher.start(first_scripts=list)
        _require_all(launcher)
        head = launcher.taking_part()[0]

        def on_head(text: str, seconds: float) -> Finished:
            return launcher.run_on(head.name, [Script(head.name, text, int(seconds))])[0].finished

        site = Site(on_head, head.toolchain, head.host)
        for _position, measured in as_they_finish(
            site.measure, [measurement()], on_quiet=launcher.interrupts.require_controller
        ):
            runs.append(measured)

    with launcher.interrupts.caught():
        try:
            error = launcher.interrupts.attempt(start_and_measure)
        finally:
            launcher.close(patient=False)
    if error:
        raise error
    return hccl_test.result_of(planned, runs[0].command, runs[0])


def _require_all(launcher: DockerLauncher) -> None:
    reasons = [f"{name}: {member.left_out}" for name, member in launcher.members.items() if member.left_out]
    if reasons:
        raise NpuOpsError(f"Launch error: {name_list(reasons, 3)}", status="launch_error", rows=[])


def _keep_cards(launcher: DockerLauncher, positions: list[int] | None) -> tuple[int, ...]:
    """Each container gets only the cards of the test, which its ranks then number from 0."""
    fewest = min(launcher.members.values(), key=lambda member: len(member.npus))
    positions = positions or list(range(len(fewest.npus)))
    if max(positions) >= len(fewest.npus):
        raise InputError(f"{fewest.name} has only {len(fewest.npus)} NPUs. Lower npus or npus_per_node.")
    for member in launcher.members.values():
        member.npus = tuple(member.npus[position] for position in positions)
    return tuple(range(len(positions)))
