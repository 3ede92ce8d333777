"""A probe is one kind of test. It proposes trials, gives each one's scripts, and parses their output."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from ...module_utils.base.language import Phrase
from ..model.observations import Observation
from ..model.testbed import Testbed
from ..model.trials import Reply, Script, Trial

# arrival: with the first contact; a node that does not pass takes no further part.
# search: in the rounds that the diagnosis plans. The probe runs the trials of its `kind`.
# checks: after those, on every node that still takes part. The diagnosis repeats what was slow or failed.
# departure: last.
Stage = Literal["arrival", "search", "checks", "departure"]


class Probe(ABC):
    name: ClassVar[str]
    stages: ClassVar[tuple[Stage, ...]] = ("checks",)
    kind: ClassVar[str] = ""  # of the planned trials that it runs, at the stage `search`
    is_switchable: ClassVar[bool] = True  # by the option `probes`
    on_at: ClassVar[tuple[str, ...]] = ("quick", "standard", "deep")  # the depths at which it runs unasked
    is_required: ClassVar[bool] = True  # False: where it cannot run it is listed as not covered, and `fit` is possible
    option_spec: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # as in a module's argument spec, with a `range`
    runs_at_deep: ClassVar[int] = 1  # at the stage `checks`
    in_burn_in: ClassVar[bool] = False
    compares_trials: ClassVar[bool] = False  # True: no trial is parsed before its whole round was passed to `note`
    why_not: str = Phrase("it cannot run there.")  # for the nodes that `can_test` refuses
    seconds_needed: float = 0  # with less of the time budget left, it is not started

    def __init__(self, testbed: Testbed, stage: Stage) -> None:
        self.testbed, self.stage = testbed, stage
        self.options = testbed.spec.probes[self.name].options

    @classmethod
    def runs_unasked(cls, options: Mapping[str, Any]) -> bool:
        return options["depth"] in cls.on_at

    @classmethod
    def require_usable(cls, own: Mapping[str, Any], options: Mapping[str, Any]) -> None:
        """Raises an InputError if it was turned on in a way that cannot work."""
        return

    def can_test(self, node: str) -> bool:
        """As far as is known before trying."""
        return True

    def trials(self, nodes: Sequence[str]) -> list[Trial]:
        """By default, one for each node with all its cards."""
        trials = []
        for number, name in enumerate(nodes, 1):
            npus = self.testbed.members[name].npus
            trials.append(Trial(f"{self.name}-{self.stage}-{number:03}", 0, (name,), npus, kind=self.name))
        return trials

    @abstractmethod
    def scripts(self, trial: Trial) -> list[Script]:
        """They run side by side."""

    def note(self, trial: Trial, replies: Sequence[Reply]) -> None:
        """Keeps what `parse` needs to know of the other trials."""
        return

    def follow_up(self, trial: Trial, replies: Sequence[Reply]) -> list[Script]:
        """More scripts, given all the replies so far. The trial ends when there are none."""
        return []

    def when_cut_short(self, trial: Trial) -> list[Script]:
        """What the launcher's own clean-up cannot undo, if the run ends in the middle of the trial."""
        return []

    @abstractmethod
    def parse(self, trial: Trial, replies: Sequence[Reply]) -> list[Observation]:
        """A trial that gives no observation counts as not run."""
