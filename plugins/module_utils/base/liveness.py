"""Tells whether the process that started a run still exists, where that can be known."""

from __future__ import annotations

import os
import socket


def own_identity() -> str:
    return f"{socket.gethostname()} {_process_space()} {os.getpid()}"


def has_ended(identity: str) -> bool:
    """True only for a process of this very machine that is gone."""
    space, _separator, pid = identity.partition(" ")[2].partition(" ")
    if not pid.isdigit() or space != _process_space() or space == "unknown":
        return False
    try:
        with open(f"/proc/{pid}/stat", encoding="utf-8", errors="replace") as stat:
            return stat.read().rpartition(") ")[2].startswith("Z")
    except OSError:
        pass
    try:
        os.kill(int(pid), 0)  # /proc may hide other users' processes
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def _process_space() -> str:
    try:
        with open("/proc/sys/kernel/random/boot_id", encoding="ascii") as boot:
            return f"{boot.read().strip()}/{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return "unknown"
