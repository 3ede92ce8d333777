"""The loop of rounds: the search says what to test, the launcher runs it, and each result goes back."""

from __future__ import annotations

import time

from ...module_utils.base.text import counted
from ...module_utils.hccl.collective import Collective
from ..diagnosis.exact import ExactCheck
from ..diagnosis.search import Search
from ..launchers.launcher import Launcher
from .runner import Runner

_PURPOSES = {
    "alone": "each node alone",
    "pair": "pairs",
    "uplink": "between leaves",
    "retest": "suspects again",
    "cards": "groups of cards",
    "control": "controls",
    "all": "all nodes together",
}


def run_rounds(
    launcher: Launcher, runner: Runner, search: Search | ExactCheck, collective: Collective, budget_ends: float
) -> None:
    name = "Exact check" if isinstance(search, ExactCheck) else "Round"
    while tests := search.next_round(budget_ends - time.monotonic()):
        title = f"{name} {tests[0].round}"
        purposes = ", ".join(dict.fromkeys(_PURPOSES[test.purpose] for test in tests))
        launcher.task.progress(f"{title}: {counted(len(tests), 'test')} ({purposes}).")
        known = len(runner.runs)
        try:
            runner.run(title, tests, collective)
        finally:  # an interrupted round still counts as far as it came
            for run in runner.runs[known:]:
                search.record(run.test, run.outcome, run.seconds)

        failed = [run for run in runner.runs[known:] if not run.outcome.passed]
        suspects = dict.fromkeys(node for run in failed for node in run.test.nodes)
        vanished = launcher.vanished(suspects) if suspects else {}
        launcher.leave_out(vanished)
        for node, reason in vanished.items():
            search.drop(node, reason)
