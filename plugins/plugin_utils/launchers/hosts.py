"""Ranks on the nodes themselves, with their own MPI, CANN and ssh trust. One head node starts every mpirun."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ...module_utils.base.errors import InputError, NpuOpsError
from ...module_utils.base.liveness import own_identity
from ...module_utils.base.parallel import as_they_finish, side_by_side
from ...module_utils.base.task import Task
from ...module_utils.base.text import counted, name_list
from ...module_utils.hccl.mpirun import Host, Measurement
from ...module_utils.hccl.result import LOST, Outcome
from ...module_utils.hccl.toolchain import Toolchain, probe_script
from ...module_utils.npu.host import DEVICE_DIR
from ...module_utils.shell.script import Shell
from ...module_utils.shell.sweep import CONTROLLER_MARK, RUN_MARK, end_run_script
from ...module_utils.workflows.ranks.round import describe_round
from ...module_utils.workflows.ranks.runner import Run, toolchain_from
from ..bench.request import Request
from ..controller.remote import Remote
from . import host_members
from .launcher import Launcher, Member


class HostLauncher(Launcher):
    def __init__(self, request: Request, task: Task, run_id: str, remote: Remote) -> None:
        super().__init__(request, task, run_id)
        self.remote = remote
        self.toolchains: dict[str, Toolchain] = {}
        for target in request.targets:
            Host(target.name, target.address)  # refuses an address that mpirun would misread

    def survey(self) -> None:
        self.task.progress(f"Looking at {counted(len(self.members), 'node')}.")
        self.on_each(self.members.values(), self.survey_node)
        if not self.options["preflight"]:
            self.warnings.append(
                "Preflight is off, so nothing checks whether someone else's job is using the cards. "
                "The tests would disturb it."
            )
        host_members.settle_models(self.members)
        host_members.settle_counts(self.members, self.options["npus_per_node"])

    def plan(self) -> list[str]:
        return [
            f"Start mpirun on {member.name}, with the nodes' own MPI and CANN." for member in self.taking_part()[:1]
        ]

    def start(self) -> None:
        self.on_each(self.taking_part(), self.probe)

    def measure(self, measurements: Sequence[Measurement], on_quiet: Callable[[], None]) -> Iterator[tuple[int, Run]]:
        head = self.head()
        docker_host = self.npu_host(head.name).get("docker_host")
        described = describe_round(
            head, self.toolchains[head.name], measurements, self.container_of(head.name), docker_host
        )

        def call(arguments: Any) -> list[Run]:
            try:
                result = self.remote.call(head.name, "npuops.ascend.hccl_round", {"round": arguments})
            except NpuOpsError as error:
                return [Run(Outcome(LOST, reason=f"The head node {head.name} failed: {error}"), "", "", 0)] * len(
                    measurements
                )
            return [Run.from_dict(run) for run in result["runs"]]

        for _position, runs in as_they_finish(call, [json.loads(json.dumps(described))], on_quiet=on_quiet):
            yield from enumerate(runs)

    def vanished(self, names: Iterable[str]) -> dict[str, str]:
        def how(name: str) -> str | None:
            finished = self.shell(name)("true", 30)
            return None if finished.exit_code == 0 else f"It was lost: {finished.lost or finished.output.strip()}"

        # A dead head fails tests that it takes no part in. Once it is left out, the next member takes its place.
        asked = list(dict.fromkeys([self.head().name, *names]))
        return {name: why for name, why in zip(asked, side_by_side(how, asked, self.remote.forks), strict=True) if why}

    def read_ports(self, names: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
        def read(name: str) -> list[dict[str, Any]]:
            try:
                return host_members.read_facts(self.remote, name, self.npu_host(name)).get("ports") or []
            except NpuOpsError:
                return []

        return dict(zip(names, side_by_side(read, names, self.remote.forks), strict=True))

    def close(self, patient: bool) -> None:
        """Ends the ranks of a round that was cut short. The logs of the tests that failed are in the report by now."""
        started = [member.name for member in self.members.values() if member.host]
        # A round that was on its way to the head node may start after the first sweep.
        script = end_run_script(self.run_id) + ("" if patient else f"; sleep 2; {end_run_script(self.run_id)}")
        ended = side_by_side(lambda name: self.shell(name)(script, 30), started, self.remote.forks)
        unreached = [name for name, finished in zip(started, ended, strict=True) if finished.lost]
        if unreached and not patient:
            raise NpuOpsError(f"{name_list(unreached)} may still have ranks of this run.")

    @property
    def rank_marks(self) -> dict[str, str]:
        return {RUN_MARK: self.run_id, CONTROLLER_MARK: own_identity()}

    def head(self) -> Host:
        return next(member.host for member in self.taking_part() if member.host)

    def npu_host(self, name: str) -> dict[str, str]:
        default = {"docker_host": self.options["docker_host"]} if self.options["docker_host"] else {}
        return {**default, **self.members[name].target.npu_host}

    def container_of(self, name: str) -> str | None:
        return None

    def shell(self, name: str) -> Shell:
        return self.remote.shell(name)

    def probe(self, member: Member, before: str = "") -> str:
        """Finds the toolchain, after the script `before`. Returns all that they printed."""
        mpirun, address = self.options["mpirun"], member.target.address
        finished = self.shell(member.name)(before + probe_script(mpirun, address), 90)
        toolchain = toolchain_from(
            finished, self.container_of(member.name) or member.name, mpirun, self.options["bin_dir"]
        )
        self.toolchains[member.name] = toolchain
        member.host = Host(member.name, address, self.options["interface"] or toolchain.interface)
        return finished.output

    def on_each(self, members: Iterable[Member], step: Callable[[Member], object]) -> None:
        """A node on which the step fails is left out, and the others go on."""

        def attempt(member: Member) -> None:
            try:
                step(member)
            except InputError:
                raise
            except NpuOpsError as error:
                member.left_out = str(error)

        side_by_side(attempt, members, self.remote.forks)

    def survey_node(self, member: Member) -> None:
        npu_host = self.npu_host(member.name)
        if self.options["preflight"]:
            facts = host_members.read_facts(self.remote, member.name, npu_host, self.task.check_mode)
            host_members.describe_member(member, facts)
        # Ranks on a host need only a count. A container is given its cards by their ids.
        needs_ids = not self.options["npus_per_node"] or self.container_of(member.name)
        if needs_ids and not (member.npus or member.left_out):
            device_dir = npu_host.get("device_dir", DEVICE_DIR)
            host_members.describe_by_devices(member, self.remote.shell(member.name), device_dir)
