"""The mpirun command for MPICH or Open MPI, with every variable passed to every rank."""

from __future__ import annotations

import posixpath
import re
import shlex
from dataclasses import dataclass, field
from itertools import groupby
from typing import Mapping, Sequence

from ..base.errors import InputError
from .collective import Collective, connect_timeout_for
from .toolchain import Toolchain

# Hydra's parser of -hosts has room for fewer than 1,000 names.
_MOST_HOSTS_INLINE = 256
_HOST = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]*")
_INTERFACE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,14}")


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    interface: str | None = None

    def __post_init__(self) -> None:
        # mpirun hands these to ssh and splits them at commas.
        if not _HOST.fullmatch(self.address):
            raise InputError(f"{self.address!r} is not a host name or address. Give each host alone, with no slots.")
        require_interface_name(self.interface)


@dataclass(frozen=True)
class Measurement:
    hosts: tuple[Host, ...]
    npus: tuple[int, ...]  # the same on each host
    collective: Collective
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: int | None = None
    own_env: Mapping[str, str] = field(default_factory=dict)  # our book-keeping, which a repeat by hand leaves out

    @property
    def ranks(self) -> int:
        return len(self.hosts) * len(self.npus)

    @property
    def connect_timeout(self) -> int:
        return int(self.env.get("HCCL_CONNECT_TIMEOUT") or connect_timeout_for(self.ranks))

    @property
    def deadline(self) -> int:
        return self.timeout or self.collective.deadline(self.ranks, self.connect_timeout)


def require_interface_name(name: str | None) -> None:
    if name is not None and not _INTERFACE.fullmatch(name):
        raise InputError(f"{name!r} is not the name of a network interface. Give one exact name, such as eth0.")


def command_line(
    measurement: Measurement, toolchain: Toolchain, origin: Host | None, extra_env: Mapping[str, str] | None = None
) -> str:
    """The run as a line for bash on `origin`, the host where mpirun starts."""
    env = {**toolchain.env, **_rank_environment(measurement), **(extra_env or {})}
    program = posixpath.join(toolchain.bin_dir or "", f"{measurement.collective.op}_test")
    slots = len(measurement.npus)
    rank = [program, *measurement.collective.flags(slots)]

    # Neighbours with the same interface share one section of the command, so a uniform cluster needs only one.
    sections: list[str] = []
    for interface, hosts in groupby(measurement.hosts, key=lambda host: host.interface):
        own = {name: value for name, value in _interface_env(interface, toolchain).items() if name not in env}
        passed = _passing(own, toolchain, "-env") + (_passing(env, toolchain, "-env") if toolchain.open_mpi else [])
        sections += [":", "-n", str(slots * len(list(hosts))), *passed, *rank]
    shared = [] if toolchain.open_mpi else _passing(env, toolchain, "-genv")
    return f"{_start(toolchain, origin, measurement.hosts, slots)} {_quoted(shared + sections[1:])}"


def on_one_host(host: Host, script: str, toolchain: Toolchain, origin: Host | None) -> str:
    """A line that runs a shell script on another host, by the only road that we know is open: mpirun."""
    return f"{_start(toolchain, origin, [host], 1)} {_quoted(['-n', '1', 'sh', '-c', script])}"


def _rank_environment(measurement: Measurement) -> dict[str, str]:
    env = {"HCCL_EXEC_TIMEOUT": str(measurement.collective.exec_timeout(measurement.connect_timeout))}
    if connect_timeout_for(measurement.ranks) > connect_timeout_for(1):
        env["HCCL_CONNECT_TIMEOUT"] = str(connect_timeout_for(measurement.ranks))
    if list(measurement.npus) != list(range(len(measurement.npus))):
        env["HCCL_TEST_USE_DEVS"] = ",".join(str(npu) for npu in measurement.npus)
    return {**env, **measurement.env}


def _interface_env(interface: str | None, toolchain: Toolchain) -> dict[str, str]:
    if interface is None:
        return {}
    hccl = {"HCCL_SOCKET_IFNAME": f"={interface}"}
    if toolchain.open_mpi:
        return {**hccl, "OMPI_MCA_btl_tcp_if_include": interface}
    # MPICH's ch3 follows the host's address by itself; its ch4 goes through libfabric or UCX, whose POSIX shared
    # memory needs more than a container's default /dev/shm.
    return {**hccl, "FI_TCP_IFACE": interface, "UCX_NET_DEVICES": interface, "UCX_TLS": "tcp,self,sysv"}


def _passing(env: Mapping[str, str], toolchain: Toolchain, mpich_flag: str) -> list[str]:
    if toolchain.open_mpi:
        return [word for name, value in env.items() for word in ("-x", f"{name}={value}")]
    return [word for name, value in env.items() for word in (mpich_flag, name, value)]


def _start(toolchain: Toolchain, origin: Host | None, hosts: Sequence[Host], slots: int) -> str:
    """mpirun with its own options and the hosts."""
    words = [toolchain.mpirun or "mpirun"]
    if toolchain.open_mpi:
        # MPI only passes HCCL's root address around: plain TCP does, and leaves the RoCE network alone.
        words += ["--allow-run-as-root", "--bind-to", "none", "--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]
        words += ["--mca", "plm_rsh_agent", toolchain.ssh] if toolchain.ssh else []
        inline_flag, file_flag, line = "--host", "--hostfile", "{} slots={}"
    else:
        words += ["-launcher", "ssh", "-launcher-exec", toolchain.ssh] if toolchain.ssh else []
        # Without it the other hosts call back by a host name, which they may not resolve.
        words += ["-localhost", origin.address] if origin else []
        inline_flag, file_flag, line = "-hosts", "-f", "{}:{}"
    # In a list on the command line, the colons of an IPv6 address would be taken for the one before the slots.
    if len(hosts) <= _MOST_HOSTS_INLINE and not any(":" in host.address for host in hosts):
        return _quoted([*words, inline_flag, ",".join(f"{host.address}:{slots}" for host in hosts)])
    lines = _quoted([line.format(host.address, slots) for host in hosts])
    return f"{_quoted([*words, file_flag])} <(printf '%s\\n' {lines})"


def _quoted(words: Sequence[str]) -> str:
    return " ".join(shlex.quote(word) for word in words)
