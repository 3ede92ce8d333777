"""Runs one measurement under a deadline, and leaves none of its ranks behind."""

from __future__ import annotations

import time
from typing import Sequence

from ...base.errors import NpuOpsError
from ...base.parallel import side_by_side
from ...base.text import last_lines
from ...hccl.mpirun import Host, Measurement, command_line
from ...hccl.toolchain import Toolchain, parse_probe, probe_script
from ...shell.script import Finished, Shell
from .attempt import SWEEP_SECONDS, Attempt, Measured, joined, largest_size_missed

_SWEEPS_AT_ONCE = 32


class Site:
    """Hosts that are reached from one head: mpirun starts there, whichever hosts a measurement uses."""

    def __init__(self, shell: Shell, toolchain: Toolchain, head: Host | None) -> None:
        self._shell, self._toolchain, self._head = shell, toolchain, head

    def origin(self, hosts: Sequence[Host]) -> tuple[Shell, Toolchain, Host | None]:
        """Where mpirun starts for these hosts."""
        return self._shell, self._toolchain, self._head

    def end_ranks(self, host: Host, attempt: Attempt) -> None:
        self._shell(attempt.sweep_through_mpirun(host), SWEEP_SECONDS)

    def command(self, measurement: Measurement) -> str:
        return command_line(measurement, *self.origin(measurement.hosts)[1:])

    def measure(self, measurement: Measurement) -> Measured:
        measured = self._run(measurement)
        missed = largest_size_missed(measurement, measured)
        return joined(measured, self._run(missed)) if missed else measured

    def _run(self, measurement: Measurement) -> Measured:
        shell, toolchain, origin = self.origin(measurement.hosts)
        attempt, started = Attempt(measurement, toolchain, origin), time.monotonic()
        finished = shell(attempt.script, attempt.seconds)
        measured = attempt.read(finished, time.monotonic() - started)
        if measured.cut_short:
            side_by_side(lambda host: self.end_ranks(host, attempt), measurement.hosts, _SWEEPS_AT_ONCE)
        return measured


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
