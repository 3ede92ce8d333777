"""Finds and ends our own processes on a host, by variables that only they carry."""

from __future__ import annotations

import re
import shlex

TEST_MARK = "NPUOPS_TEST"  # a value for each test
RUN_MARK = "NPUOPS_RUN"
CONTROLLER_MARK = "NPUOPS_CONTROLLER"
_RUN_ID = r"[0-9]{8}-[0-9]{6}-[0-9a-f]{6}"

LIST_RUNS = f"""
for file in $(grep -lsz '^{RUN_MARK}=' /proc/[0-9]*/environ); do
  tr '\\0' '\\n' <"$file" | grep -E '^({RUN_MARK}|{CONTROLLER_MARK})=' | sort -r | tr '\\n' ' '; echo
done 2>/dev/null
"""


def folder_of_run(run_id: str) -> str:
    return f"/tmp/npuops-{run_id}"


def sweep_script(mark: str) -> str:
    """Kills the processes that have this `NAME=value`."""
    return (
        f"for file in $(grep -lsxzF {shlex.quote(mark)} /proc/[0-9]*/environ); "
        'do pid=${file#/proc/}; kill -9 "${pid%/environ}" 2>/dev/null; done'
    )


def end_run_script(run_id: str) -> str:
    """Twice, as mpirun may start a rank while the first pass is under way."""
    sweep = sweep_script(f"{RUN_MARK}={run_id}")
    return f"{sweep}; {sweep}; rm -rf -- {shlex.quote(folder_of_run(run_id))}"


def runs_in(listing: str) -> dict[str, str]:
    """From the output of LIST_RUNS: the controller of each run that has processes there."""
    return dict(re.findall(rf"^{RUN_MARK}=({_RUN_ID}) {CONTROLLER_MARK}=(.*?) *$", listing, re.M))
