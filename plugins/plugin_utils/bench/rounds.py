"""The loop of rounds: trials go to the launcher, and what they show goes to the store and the diagnosis."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ...module_utils.base.text import counted
from ...module_utils.hccl.result import BUSY, CUT_OFF, HANG, HCCL_ERROR, LOST
from ..diagnosis.diagnosis import Diagnosis
from ..launchers.launcher import Launcher
from ..model.observations import Observation
from ..model.trials import Trial, is_exact_run
from ..probes.probe import Probe, Stage
from ..probes.registry import PROBES
from .runner import Runner, TrialUnderWay, not_run
from .store import Store

_PURPOSES = {
    "alone": "each node alone",
    "pair": "pairs",
    "uplink": "between leaves",
    "retest": "suspects again",
    "cards": "groups of cards",
    "control": "controls",
    "all": "all nodes together",
}
# After these, ranks were killed or still hold cards. The driver needs a moment before it takes the next.
_UNSETTLING = (BUSY, CUT_OFF, HANG, HCCL_ERROR, LOST)
_MOST_NODES_READ_AGAIN = 64


class Rounds:
    def __init__(self, launcher: Launcher, diagnosis: Diagnosis, store: Store) -> None:
        self._launcher, self._diagnosis, self._store = launcher, diagnosis, store
        self._runner = Runner(launcher, self._observe)
        self._unsettled = False

    def arrive(self) -> None:
        def begin_trials() -> list[TrialUnderWay]:
            trials = []
            for probe in self._probes("arrival"):
                trials += [TrialUnderWay.begin(probe, trial) for trial in probe.trials(self._nodes())]
            return trials

        def observe(observation: Observation) -> None:
            self._observe(observation)
            if observation.status != "passed":
                reason = f"It did not pass {observation.source}: {observation.reason}"
                self._launcher.leave_out(dict.fromkeys(observation.nodes, reason))

        Runner(self._launcher, observe).start_launcher(begin_trials)

    def search(self, budget_ends: float) -> None:
        (probe,) = self._probes("search")
        while trials := self._diagnosis.plan(budget_ends - time.monotonic()):
            title = _title_of(trials[0])
            purposes = ", ".join(dict.fromkeys(_PURPOSES[trial.purpose] for trial in trials))
            self._launcher.task.progress(f"{title}: {counted(len(trials), 'test')} ({purposes}).")
            known = len(self._diagnosis.runs)
            self._settle()
            self._run(title, probe, trials)
            failed = [run for run in self._diagnosis.runs[known:] if not run.outcome.passed]
            self._unsettled = any(run.outcome.status in _UNSETTLING for run in failed)
            self._drop_vanished([run.test for run in failed])

    def check(self, budget_ends: float) -> None:
        for probe in self._probes("checks"):
            for trials in _side_by_side(probe.trials(self._nodes())):
                if time.monotonic() >= budget_ends:
                    for trial in trials:
                        self._observe(not_run(probe, trial, "the time budget ran out."))
                    continue
                self._launcher.task.progress(f"{probe.name}: {counted(len(trials), 'test')}.")
                self._settle()
                self._run(probe.name, probe, trials)

    def depart(self) -> None:
        for probe in self._probes("departure"):
            trials = probe.trials(self._nodes())
            if probe.note_when_sampled and len(trials) > _MOST_NODES_READ_AGAIN:
                in_doubt = self._diagnosis.nodes_in_doubt()
                trials = [trial for trial in trials if in_doubt.intersection(trial.nodes)]
                self._launcher.not_covered.append(probe.note_when_sampled)
            self._run("Last checks", probe, trials)

    def _probes(self, stage: Stage) -> list[Probe]:
        return [probe(self._launcher, stage) for probe in PROBES if stage in probe.stages]

    def _nodes(self) -> list[str]:
        return [member.name for member in self._launcher.taking_part()]

    def _run(self, title: str, probe: Probe, trials: Sequence[Trial]) -> None:
        self._runner.run(title, [TrialUnderWay.begin(probe, trial) for trial in trials])

    def _observe(self, observation: Observation) -> None:
        self._diagnosis.observe(observation)
        self._store.add(observation)

    def _settle(self) -> None:
        seconds = self._launcher.options["settle_time"]
        if self._unsettled and seconds:
            self._launcher.task.progress(f"Letting the cards settle for {seconds} s.")
            time.sleep(seconds)
        self._unsettled = False
        self._launcher.interrupts.require_controller()

    def _drop_vanished(self, failed: Sequence[Trial]) -> None:
        suspects = dict.fromkeys(node for trial in failed for node in trial.nodes)
        if not suspects:
            return
        vanished = self._launcher.vanished(suspects)
        self._launcher.leave_out(vanished)
        for node, reason in vanished.items():
            self._diagnosis.drop(node, reason)


def _title_of(trial: Trial) -> str:
    return f"Exact check {trial.round + 1}" if is_exact_run(trial) else f"Round {trial.round}"


def _side_by_side(trials: Sequence[Trial]) -> list[list[Trial]]:
    """Packs trials into rounds in which no two reserve the same node."""
    rounds: list[tuple[set[str], list[Trial]]] = []
    for trial in trials:
        free = next((one for one in rounds if one[0].isdisjoint(trial.nodes)), None)
        if free is None:
            free = (set(), [])
            rounds.append(free)
        reserved, packed = free
        reserved.update(trial.nodes)
        packed.append(trial)
    return [packed for _reserved, packed in rounds]
