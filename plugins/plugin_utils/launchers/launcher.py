"""What the loop of rounds needs of the place where ranks run."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.base.errors import InputError
from ...module_utils.base.task import Task
from ...module_utils.hccl.mpirun import Host, Measurement
from ...module_utils.npu.hardware import Family, family_named
from ...module_utils.shell.script import Shell
from ...module_utils.shell.sweep import folder_of_run
from ...module_utils.workflows.ranks.runner import Run
from ..bench.request import Request, Target
from ..controller.interrupts import Interrupts
from ..diagnosis.terms import Finding
from ..report.build import Report


@dataclass
class Member:
    """A node, and what has been learnt about it so far."""

    target: Target
    model: str = ""
    npus: tuple[int, ...] = ()  # as the report names them
    rank_ids: Mapping[int, int] = field(default_factory=dict)  # as the ranks number them, where that differs
    leaf: str | None = None
    super_pod: str | None = None
    serial: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # for the preflight
    host: Host | None = None  # set once it can run a test
    left_out: str | None = None  # why it takes no part

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def family(self) -> Family | None:
        return family_named(self.model)


class Launcher(ABC):
    def __init__(self, request: Request, task: Task, run_id: str) -> None:
        self.request, self.options, self.task, self.run_id = request, request.options, task, run_id
        self.members = {target.name: _member(target) for target in request.targets}
        self.warnings: list[str] = list(request.warnings)
        self.others: list[str] | None = None  # the cluster's NPU nodes that are not in the run, if they are known
        self.findings: list[Finding] = []
        self.not_covered: list[str] = []
        self.interrupts = Interrupts()

    @abstractmethod
    def survey(self) -> None:
        """Learn about the nodes, changing nothing. Bad input raises here."""

    def check_start(self) -> None:  # noqa: B027
        """Raises what would keep `start` from working, once it is known which nodes take part."""

    @abstractmethod
    def plan(self) -> list[str]:
        """What `start` would do, in sentences."""

    @abstractmethod
    def start(self) -> None:
        """Give each member a `host`, or leave it out."""

    @abstractmethod
    def measure(self, measurements: Sequence[Measurement], on_quiet: Callable[[], None]) -> Iterator[tuple[int, Run]]:
        """Run all of them side by side, yielding each with its position."""

    @abstractmethod
    def shell(self, name: str) -> Shell:
        """Runs scripts where that node's ranks run."""

    @abstractmethod
    def vanished(self, names: Iterable[str]) -> dict[str, str]:
        """Those of the nodes that we have lost since the start, and how."""

    @abstractmethod
    def read_ports(self, names: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
        """The RoCE ports as they are now, for their counters."""

    @abstractmethod
    def close(self, patient: bool) -> None:
        """Remove all that `start` made, however far it came. Only if `patient`, wait until the NPUs are free."""

    def quarantine(self, report: Report) -> dict[str, Any] | None:
        """Marks and releases nodes, where the launcher can and was asked to. Returns what it did."""
        return None

    @property
    def rank_marks(self) -> dict[str, str]:
        """Variables by which this run's processes can be told from all others."""
        return {}

    @property
    def cann_logs(self) -> str:
        """The folder, where the ranks run, under which each test gets its own for CANN's logs."""
        return folder_of_run(self.run_id)

    def taking_part(self) -> list[Member]:
        return [member for member in self.members.values() if member.left_out is None]

    def leave_out(self, reasons: Mapping[str, str]) -> None:
        for name, reason in reasons.items():
            self.members[name].left_out = self.members[name].left_out or reason


def _member(target: Target) -> Member:
    return Member(target, target.model or "", leaf=target.leaf, super_pod=target.super_pod, serial=target.serial)


def expected_counts(counts: Mapping[str, tuple[str, int]]) -> dict[str, int]:
    """How many NPUs each node should have, from (kind, count) by node: as many as is usual for its kind."""
    usual: dict[str, Counter[int]] = {}
    for kind, count in counts.values():
        usual.setdefault(kind, Counter())[count] += 1
    return {
        name: max(count, max(usual[kind].items(), key=lambda seen: (seen[1], seen[0]))[0])
        for name, (kind, count) in counts.items()
    }


def require_node_with(wanted: int | None, most: int) -> None:
    """`most` is the NPU count of the largest node, or 0 where none is known."""
    if wanted and 0 < most < wanted:
        raise InputError(
            f"npus_per_node is {wanted}, but no node has more than {most} NPUs. Lower it, or leave it out."
        )
