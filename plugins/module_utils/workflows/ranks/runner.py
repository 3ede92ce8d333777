"""Runs one measurement under a deadline, and leaves none of its ranks behind."""

from __future__ import annotations

import re
import secrets
import shlex
import time
from dataclasses import asdict, dataclass, replace
from typing import Any, Mapping, Sequence

from ...base.errors import NpuOpsError
from ...base.parallel import side_by_side
from ...base.text import last_lines
from ...hccl.mpirun import Host, Measurement, command_line, on_one_host
from ...hccl.output import judge
from ...hccl.result import LOST, Outcome, Row
from ...hccl.toolchain import Toolchain, parse_probe, probe_script
from ...shell.script import Finished, Shell
from ...shell.sweep import TEST_MARK, sweep_script

_GRACE = 3
_NEAR = 0.9
_SWEEP_SECONDS = 15
_SWEEPS_AT_ONCE = 32

# The last line tells a run that ended from one whose stream broke.
_RUN = """
ulimit -n 65535 2>/dev/null || ulimit -n "$(ulimit -Hn)"
SECONDS=0
{{ {tag} timeout -k {grace} {deadline} {command} 2>&1; }} 2>/dev/null
code=$? took=$SECONDS
{sweep}
printf '\\nnpuops exit %s after %s\\n' "$code" "$took"
"""
_ENDING = re.compile(r"\nnpuops exit (\d+) after (\d+)\n")


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    command: str
    output: str
    seconds: float
    exit_code: int | None = None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Run:
        told = data["outcome"]
        rows = tuple(Row(**row) for row in told["rows"])
        return cls(**{**data, "outcome": Outcome(told["status"], rows, told["reason"], tuple(told["failed_ranks"]))})


class Site:
    """Hosts that are reached from one head: mpirun starts there, whichever hosts a measurement uses."""

    def __init__(self, shell: Shell, toolchain: Toolchain, head: Host | None) -> None:
        self._shell, self._toolchain, self._head = shell, toolchain, head

    def origin(self, hosts: Sequence[Host]) -> tuple[Shell, Toolchain, Host | None]:
        """Where mpirun starts for these hosts."""
        return self._shell, self._toolchain, self._head

    def end_ranks(self, host: Host, sweep: str) -> None:
        hop = on_one_host(host, sweep, self._toolchain, self._head)
        # The hop to a host that hangs may itself have to be ended.
        tag = f"{TEST_MARK}={secrets.token_hex(8)}"
        self._shell(f"{tag} timeout -k 1 {_SWEEP_SECONDS} {hop}; {sweep_script(tag)}", _SWEEP_SECONDS + 15)

    def command(self, measurement: Measurement) -> str:
        return command_line(measurement, *self.origin(measurement.hosts)[1:])

    def measure(self, measurement: Measurement) -> Run:
        run = self._run(measurement)
        largest = measurement.collective.sizes()[-1]
        # The tool rounds its first size to the ranks, and its steps may then end at half of the size that we compare.
        if not run.outcome.passed or len(run.outcome.rows) < 2 or run.outcome.rows[-1].bytes >= _NEAR * largest:
            return run
        only_largest = replace(measurement.collective, min_bytes=largest, max_bytes=largest)
        last = self._run(replace(measurement, collective=only_largest))
        outcome = replace(last.outcome, rows=run.outcome.rows + last.outcome.rows)
        command = f"{run.command}\n{last.command}"
        return Run(outcome, command, run.output + last.output, run.seconds + last.seconds, last.exit_code)

    def _run(self, measurement: Measurement) -> Run:
        shell, toolchain, origin = self.origin(measurement.hosts)
        token, deadline, started = secrets.token_hex(8), measurement.deadline, time.monotonic()
        sweep = sweep_script(f"{TEST_MARK}={token}")
        own = {TEST_MARK: token, **measurement.own_env}
        script = _RUN.format(
            tag=" ".join(f"{name}={shlex.quote(value)}" for name, value in own.items()),
            grace=_GRACE,
            deadline=deadline,
            command=command_line(measurement, toolchain, origin, own),
            sweep=f'[ "$code" = 0 ] || {{ {sweep}; }}',
        )
        finished = shell(script, deadline + _GRACE + 30)
        ending = _ENDING.search(finished.output)
        if ending is None or finished.lost:
            cause = finished.lost or last_lines(finished.output, 2) or "its shell was ended"
            outcome = Outcome(LOST, reason=f"The run was lost: {cause}")
            output, exit_code, cut_short = finished.output, None, True
        else:
            output, exit_code = finished.output[: ending.start()], int(ending.group(1))
            cut_short = exit_code in (124, 137) and int(ending.group(2)) >= deadline - 1
            outcome = judge(
                measurement.collective, measurement.ranks, output, exit_code, deadline if cut_short else None
            )
        if cut_short:
            side_by_side(lambda host: self.end_ranks(host, sweep), measurement.hosts, _SWEEPS_AT_ONCE)
        return Run(outcome, self.command(measurement), output, round(time.monotonic() - started, 3), exit_code)


def probe(shell: Shell, where: str, address: str, mpirun: str, bin_dir: str | None) -> Toolchain:
    """Find MPI, CANN and the network interface, or say why `where` cannot run a test."""
    return toolchain_from(shell(probe_script(mpirun, address), 60), where, mpirun, bin_dir)


def toolchain_from(finished: Finished, where: str, mpirun: str, bin_dir: str | None) -> Toolchain:
    if finished.lost or "npuops address" not in finished.output:
        raise NpuOpsError(
            f"Launch error: cannot run bash in {where}: {finished.lost or last_lines(finished.output, 3)}"
        )
    toolchain = parse_probe(finished.output, bin_dir)
    if toolchain.mpirun is None:
        raise NpuOpsError(
            f"Launch error: {mpirun} was not found in {where}. Install MPI there, or give its mpirun's path."
        )
    return toolchain
