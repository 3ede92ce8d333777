"""A launcher starts the places where ranks run, and runs scripts there. It knows no probe."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ...module_utils.base.errors import InputError
from ...module_utils.base.parallel import as_they_finish
from ...module_utils.base.task import Task
from ..controller.interrupts import Interrupts
from ..model.findings import Finding
from ..model.spec import RunSpec
from ..model.testbed import Testbed
from ..model.trials import Reply, Script


class Launcher(Testbed, ABC):
    nodes_at_once: int | None = None

    def __init__(self, spec: RunSpec, task: Task, run_id: str) -> None:
        super().__init__(spec, run_id)
        self.task = task
        self.warnings: list[str] = []
        self.others: list[str] | None = None  # the cluster's NPU nodes that are not in the run, if they are known
        self.findings: list[Finding] = []
        self.not_covered: list[str] = []
        self.interrupts = Interrupts()

    @abstractmethod
    def survey(self) -> None:
        """Learn about the nodes, changing nothing. Bad input raises here."""

    def check_start(self) -> None:
        """Raises what would keep `start` from working, once it is known which nodes take part."""

    @abstractmethod
    def plan(self) -> list[str]:
        """What `start` would do, in sentences."""

    @abstractmethod
    def start(self, first_scripts: Callable[[], Sequence[Script]]) -> list[Reply]:
        """Give each member a `host` and a `toolchain`, or leave it out.

        `first_scripts` is asked once the nodes are up. They share each node's first stream, as opening one for every
        node is a fifth of a large run's work. Returns the replies of the nodes that were reached.
        """

    @abstractmethod
    def run_on(self, name: str, scripts: Sequence[Script]) -> list[Reply]:
        """Run one node's scripts side by side."""

    @abstractmethod
    def vanished(self, names: Iterable[str]) -> dict[str, str]:
        """Those of the nodes that we have lost since the start, and how."""

    @abstractmethod
    def close(self, patient: bool) -> None:
        """Remove all that `start` made, however far it came. Only if `patient`, wait until the NPUs are free."""

    def run(self, scripts: Sequence[Script], on_quiet: Callable[[], None]) -> Iterator[tuple[int, Reply]]:
        """Run all of them side by side, yielding each reply with its script's position."""
        positions: dict[str, list[int]] = {}
        for position, script in enumerate(scripts):
            positions.setdefault(script.node, []).append(position)
        names = list(positions)

        def run_node(name: str) -> list[Reply]:
            return self.run_on(name, [scripts[position] for position in positions[name]])

        for at, replies in as_they_finish(run_node, names, self.nodes_at_once, on_quiet):
            yield from zip(positions[names[at]], replies, strict=True)


def by_node(scripts: Iterable[Script]) -> dict[str, list[Script]]:
    grouped: dict[str, list[Script]] = {}
    for script in scripts:
        grouped.setdefault(script.node, []).append(script)
    return grouped


def expected_counts(counts: Mapping[str, tuple[str, int]]) -> dict[str, int]:
    """How many NPUs each node should have, from (kind, count) by node: as many as is usual for its kind."""
    seen: dict[str, Counter[int]] = {}
    for kind, count in counts.values():
        seen.setdefault(kind, Counter())[count] += 1
    usual = {}
    for kind, tally in seen.items():
        _nodes, usual[kind] = max((nodes, count) for count, nodes in tally.items())  # a tie goes to the larger
    return {name: max(count, usual[kind]) for name, (kind, count) in counts.items()}


def require_node_with(wanted: int | None, most: int) -> None:
    """`most` is the NPU count of the largest node, or 0 where none is known."""
    if wanted and 0 < most < wanted:
        raise InputError(
            f"npus_per_node is {wanted}, but no node has more than {most} NPUs. Lower it, or leave it out."
        )
