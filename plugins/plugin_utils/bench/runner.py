"""Carries trials from their probe to the launcher, and the replies back."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ...module_utils.base.errors import NpuOpsError
from ...module_utils.base.language import tr
from ..launchers.launcher import Launcher
from ..model.observations import Observation
from ..model.parts import Part
from ..model.trials import Reply, Script, Trial
from ..probes.probe import Probe

_PROGRESS_SECONDS = 15
Answer = TypeVar("Answer")


@dataclass
class TrialUnderWay:
    probe: Probe
    trial: Trial
    scripts: list[Script]  # those to run next
    replies: list[Reply] = field(default_factory=list)
    ended: bool = False
    defect: str = ""  # how the probe's own code failed

    @classmethod
    def begin(cls, probe: Probe, trial: Trial) -> TrialUnderWay:
        one = cls(probe, trial, [])
        one.scripts = one._ask(lambda: probe.scripts(trial))
        return one

    def take(self, replies: Sequence[Reply]) -> None:
        self.replies += replies
        self.scripts = self._ask(self._next_scripts)

    def end(self) -> list[Observation]:
        self.ended = True
        observations = self._ask(lambda: self.probe.parse(self.trial, self.replies))
        lost = [reply.finished.lost for reply in self.replies if reply.finished.lost]
        self.replies = []
        reason = self.defect or (lost[0] if lost else tr("it gave no result."))
        observations = observations or [not_run(self.probe, self.trial, reason)]
        cited = {path: "" for one in observations for path in one.logs}  # the text comes with only one of them
        return [replace(one, trial=one.trial or self.trial, logs=one.logs or cited) for one in observations]

    def _next_scripts(self) -> list[Script]:
        self.probe.note(self.trial, self.replies)
        return self.probe.follow_up(self.trial, self.replies)

    def _ask(self, question: Callable[[], list[Answer]]) -> list[Answer]:
        """Output that a probe did not expect must not cost the run its report."""
        if self.defect:
            return []
        try:
            return question()
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            self.defect = tr("the probe failed with {error!r}.", error=error)
            return []


class Runner:
    def __init__(self, launcher: Launcher, observe: Callable[[Observation], None]) -> None:
        self._launcher, self._observe = launcher, observe

    def start_launcher(self, begin_trials: Callable[[], list[TrialUnderWay]]) -> None:
        """The first scripts of these trials go with the launcher's own first contact with each node."""
        trials: list[TrialUnderWay] = []

        def first_scripts() -> list[Script]:
            trials.extend(begin_trials())
            return [script for one in trials for script in one.scripts]

        replies = {reply.script: reply for reply in self._launcher.start(first_scripts)}
        reached = [one for one in trials if all(script in replies for script in one.scripts)]
        for one in reached:
            one.take([replies[script] for script in one.scripts])
        self.run(tr("First checks"), reached)

    def run(self, title: str, trials: Sequence[TrialUnderWay]) -> None:
        """Side by side. Each trial is observed as soon as it ends, unless its probe compares trials."""
        on_quiet = self._progress_of(title, trials)
        try:
            while not all(one.ended for one in trials):
                self._run_next_scripts([one for one in trials if not one.ended], on_quiet)
        except BaseException:
            self._undo([one for one in trials if not one.ended])
            # An interrupted round keeps its failures too, though their logs are not fetched.
            for one in trials:
                if one.replies and not one.ended:
                    self._end(one)
            raise

    def _undo(self, trials: Sequence[TrialUnderWay]) -> None:
        scripts = [script for one in trials for script in one.probe.when_cut_short(one.trial)]
        with contextlib.suppress(NpuOpsError):  # the error that ended the round is the one to report
            list(self._launcher.run(scripts, on_quiet=lambda: None))

    def _run_next_scripts(self, trials: Sequence[TrialUnderWay], on_quiet: Callable[[], None]) -> None:
        owners, scripts = [], []
        for number, one in enumerate(trials):
            owners += [number] * len(one.scripts)
            scripts += one.scripts
            if not one.scripts:
                self._end(one)
        arrived: dict[int, dict[int, Reply]] = {}
        for position, reply in self._launcher.run(scripts, on_quiet):
            one, replies = trials[owners[position]], arrived.setdefault(owners[position], {})
            replies[position] = reply
            if len(replies) < len(one.scripts):
                continue
            one.take([replies[at] for at in sorted(replies)])
            replies.clear()
            if not one.scripts and not one.probe.compares_trials:
                self._end(one)

    def _end(self, one: TrialUnderWay) -> None:
        for observation in one.end():
            self._observe(observation)

    def _progress_of(self, title: str, trials: Sequence[TrialUnderWay]) -> Callable[[], None]:
        started = shown = time.monotonic()

        def on_quiet() -> None:
            nonlocal shown
            self._launcher.interrupts.require_controller()
            if time.monotonic() - shown >= _PROGRESS_SECONDS:
                shown = time.monotonic()
                ended = sum(not one.scripts for one in trials)
                self._launcher.task.progress(
                    tr(
                        "{title}: {ended} of {count} ended after {seconds:.0f} s.",
                        title=title,
                        ended=ended,
                        count=len(trials),
                        seconds=shown - started,
                    )
                )

        return on_quiet


def not_run(probe: Probe, trial: Trial, reason: str) -> Observation:
    parts = tuple(Part("node", name) for name in trial.nodes)
    return Observation(probe.name, probe.name, parts, "not_run", reason=reason, trial=trial)
