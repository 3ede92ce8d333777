"""A probe is one kind of test. It proposes trials, gives each one's scripts, and parses their output."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

from ..model.observations import Observation
from ..model.testbed import Testbed
from ..model.trials import Reply, Script, Trial

# arrival: with the first contact; a node that does not pass takes no further part.
# search: in the rounds that the diagnosis plans, which one probe serves alone.
# checks: after those, on every node that still takes part. departure: last.
Stage = Literal["arrival", "search", "checks", "departure"]


class Probe(ABC):
    name: ClassVar[str]
    stages: ClassVar[tuple[Stage, ...]] = ("checks",)
    # With this note for the report, a large run's departure is only on the nodes in doubt.
    note_when_sampled: ClassVar[str] = ""

    def __init__(self, testbed: Testbed, stage: Stage) -> None:
        self.testbed, self.stage = testbed, stage

    def trials(self, nodes: Sequence[str]) -> list[Trial]:
        """By default, one for each node with all its cards."""
        trials = []
        for number, name in enumerate(nodes, 1):
            npus = self.testbed.members[name].npus
            trials.append(Trial(f"{self.name}-{self.stage}-{number:03}", 0, (name,), npus))
        return trials

    @abstractmethod
    def scripts(self, trial: Trial) -> list[Script]:
        """They run side by side."""

    def follow_up(self, trial: Trial, replies: Sequence[Reply]) -> list[Script]:
        """More scripts, given all the replies so far. The trial ends when there are none."""
        return []

    @abstractmethod
    def parse(self, trial: Trial, replies: Sequence[Reply]) -> list[Observation]:
        """A trial that gives no observation counts as not run, which rules out `fit`."""
