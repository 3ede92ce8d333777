"""Runs one round of tests, keeps what each printed, and fetches CANN's logs of those that failed."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils.base.parallel import side_by_side
from ...module_utils.hccl.collective import Collective
from ...module_utils.hccl.mpirun import Measurement
from ...module_utils.hccl.output import locate_ranks, with_cann_logs, with_ranks_named
from ...module_utils.hccl.result import BUSY, CUT_OFF, HANG, HCCL_ERROR, LOST
from ...module_utils.workflows.ranks import runner
from ..diagnosis.terms import Test
from ..launchers.launcher import Launcher
from ..report.build import Run
from .store import Store

_PROGRESS_SECONDS = 15
_LOG_PATH = "ASCEND_PROCESS_LOG_PATH"
_MOST_NODES_FETCHED = 16  # for one test
_FETCHES_AT_ONCE = 8
# After these, ranks were killed or still hold cards. The driver needs a moment before it takes the next.
_UNSETTLING = (BUSY, CUT_OFF, HANG, HCCL_ERROR, LOST)
# A file's start says which rank and card it is of, and its end what went wrong.
_FETCH = """
cd {folder} 2>/dev/null || exit 0
for file in debug/*/*.log run/*/*.log; do
  [ -f "$file" ] || continue
  echo "==> $file <=="
  if [ "$(wc -c <"$file")" -le 65536 ]; then
    cat "$file"
  else
    head -c 32768 "$file"; printf '\\n[...]\\n'; tail -c 32768 "$file"
  fi
done | head -c 4194304
"""


class Runner:
    def __init__(self, launcher: Launcher, store: Store) -> None:
        self._launcher, self._store = launcher, store
        self._progress = launcher.task.progress
        self._unsettled = False
        self.runs: list[Run] = []

    def run(self, title: str, tests: Sequence[Test], collective: Collective) -> None:
        self._settle()
        first = len(self.runs)
        failed: list[tuple[Test, runner.Run]] = []
        started = shown = time.monotonic()

        def on_quiet() -> None:
            nonlocal shown
            self._launcher.interrupts.require_controller()
            if time.monotonic() - shown >= _PROGRESS_SECONDS:
                shown = time.monotonic()
                ended = len(self.runs) - first + len(failed)
                self._progress(f"{title}: {ended} of {len(tests)} ended after {shown - started:.0f} s.")

        measurements = [self._measurement(test, collective) for test in tests]
        logs: list[str] = []
        try:
            for position, measured in self._launcher.measure(measurements, on_quiet):
                if measured.outcome.passed or measured.outcome.status == LOST:
                    self._keep(tests[position], measured, "")
                else:
                    failed.append((tests[position], measured))
            logs = side_by_side(lambda one: self._cann_logs(*one), failed, _FETCHES_AT_ONCE)
        finally:  # an interrupted run keeps its failures too
            for (test, measured), logged in zip(failed, logs or [""] * len(failed), strict=True):
                self._keep(test, measured, logged)
        self._unsettled = any(run.outcome.status in _UNSETTLING for run in self.runs[first:])

    def _settle(self) -> None:
        seconds = self._launcher.options["settle_time"]
        if self._unsettled and seconds:
            self._progress(f"Letting the cards settle for {seconds} s.")
            time.sleep(seconds)
        self._launcher.interrupts.require_controller()

    def _keep(self, test: Test, measured: runner.Run, cann_logs: str) -> None:
        outcome = with_cann_logs(measured.outcome, measured.output, cann_logs) if cann_logs else measured.outcome
        run = Run(
            test,
            with_ranks_named(outcome, test.nodes, test.npus),
            measured.command,
            f"logs/{test.id}.log",
            measured.seconds,
            cann_log=f"logs/{test.id}.cann.log" if cann_logs else None,
        )
        self.runs.append(run)
        self._store.add(run, measured.output, cann_logs)

    def _cann_logs(self, test: Test, measured: runner.Run) -> str:
        """From the nodes whose ranks failed first, as a large test has too many to ask them all."""
        failing = [place["node"] for place in locate_ranks(measured.outcome.failed_ranks, test.nodes, test.npus)]
        names = list(dict.fromkeys([*failing, *test.nodes]))[:_MOST_NODES_FETCHED]
        script = _FETCH.format(folder=shlex.quote(self._log_dir(test)))
        fetched = side_by_side(lambda name: self._launcher.shell(name)(script, 20), names, _FETCHES_AT_ONCE)
        parts = []
        for name, finished in zip(names, fetched, strict=True):
            if finished.output.startswith("==> "):
                parts.append(f"######## {name}\n{finished.output}\n")
        return "".join(parts)

    def _log_dir(self, test: Test) -> str:
        return f"{self._launcher.cann_logs}/{test.id}"

    def _measurement(self, test: Test, collective: Collective) -> Measurement:
        request, members = self._launcher.request, [self._launcher.members[name] for name in test.nodes]
        if not test.sweep:
            largest = collective.sizes()[-1]
            collective = replace(collective, min_bytes=largest, max_bytes=largest)
        npus = tuple(members[0].rank_ids.get(npu, npu) for npu in test.npus)
        hosts = tuple(member.host for member in members if member.host)
        own_env = dict(self._launcher.rank_marks)
        if _LOG_PATH not in request.env:
            own_env[_LOG_PATH] = self._log_dir(test)
        return Measurement(hosts, npus, collective, request.env, request.options["timeout"], own_env)
