"""The loop of rounds: the search says what to test, the launcher runs it, and each result goes to disk."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils.diagnosis.search import Search
from ...module_utils.diagnosis.terms import Test
from ...module_utils.hccl.mpirun import Measurement
from ...module_utils.hccl.result import BUSY, CUT_OFF, HANG, HCCL_ERROR, LOST
from ...module_utils.report.build import Run
from ...module_utils.text import counted
from .launcher import Launcher
from .store import Store

_PROGRESS_SECONDS = 15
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


class Rounds:
    def __init__(self, launcher: Launcher, search: Search, store: Store) -> None:
        self._launcher, self._search, self._store = launcher, search, store
        self._progress = launcher.task.progress
        self.runs: list[Run] = []

    def run(self) -> None:
        options = self._launcher.options
        budget_ends, unsettled = time.monotonic() + options["time_budget"], False
        while True:
            tests = self._search.next_round(budget_ends - time.monotonic())
            if not tests:
                return
            if unsettled and options["settle_time"]:
                self._progress(f"Letting the cards settle for {options['settle_time']} s.")
                time.sleep(options["settle_time"])
            self._launcher.interrupts.require_controller()
            finished = self._run_round(tests)
            unsettled = any(run.outcome.status in _UNSETTLING for run in finished)
            suspects = dict.fromkeys(name for run in finished if not run.outcome.passed for name in run.test.nodes)
            vanished = self._launcher.vanished(suspects) if suspects else {}
            self._launcher.leave_out(vanished)
            for name, reason in vanished.items():
                self._search.drop(name, reason)

    def _run_round(self, tests: Sequence[Test]) -> list[Run]:
        title = f"Round {tests[0].round}"
        purposes = ", ".join(dict.fromkeys(_PURPOSES.get(test.purpose, test.purpose) for test in tests))
        self._progress(f"{title}: {counted(len(tests), 'test')} ({purposes}).")
        finished: list[Run] = []
        started = shown = time.monotonic()

        def on_quiet() -> None:
            nonlocal shown
            self._launcher.interrupts.require_controller()
            if time.monotonic() - shown >= _PROGRESS_SECONDS:
                shown = time.monotonic()
                self._progress(f"{title}: {len(finished)} of {len(tests)} ended after {shown - started:.0f} s.")

        for position, measured in self._launcher.measure([self._measurement(test) for test in tests], on_quiet):
            test = tests[position]
            run = Run(test, measured.outcome, measured.command, f"logs/{test.id}.log", measured.seconds)
            self._search.record(test, measured.outcome, measured.seconds)
            finished.append(run)
            self.runs.append(run)
            self._store.add(run, measured.output)
        return finished

    def _measurement(self, test: Test) -> Measurement:
        request, members = self._launcher.request, [self._launcher.members[name] for name in test.nodes]
        collective = request.collective
        if not test.sweep:
            largest = collective.sizes()[-1]
            collective = replace(collective, min_bytes=largest, max_bytes=largest)
        npus = tuple(members[0].rank_ids.get(npu, npu) for npu in test.npus)
        hosts = tuple(member.host for member in members if member.host)
        return Measurement(hosts, npus, collective, request.env, request.options["timeout"])
