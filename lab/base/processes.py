"""Processes of an instance, written down so that `down` can end them whatever became of their parent."""

from __future__ import annotations

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from lab.base.host import PROJECT, wait_for
from lab.base.instance import Instance, write_file


def identity(pid: int) -> str | None:
    """Process ids are reused, an id with its start time is not. None once the process has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] in "ZX" else f"{pid} {fields[19]}"


def is_alive(known_as: str) -> bool:
    return identity(int(known_as.split()[0])) == known_as


def spawn(instance: Instance, name: str, command: list[str]) -> subprocess.Popen[bytes]:
    (instance.folder / "logs").mkdir(exist_ok=True)
    with (instance.folder / "logs" / f"{name}.log").open("ab") as log:
        process = subprocess.Popen(
            command, cwd=PROJECT, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    write_file(instance.folder / "pids" / name, identity(process.pid) or f"{process.pid} ended")
    return process


def running(instance: Instance) -> dict[str, int]:
    known = {path.name: path.read_text() for path in (instance.folder / "pids").glob("[!.]*")}
    return {name: int(known_as.split()[0]) for name, known_as in known.items() if is_alive(known_as)}


def end_all(instance: Instance) -> None:
    def all_ended() -> bool:
        others = [pid for pid in running(instance).values() if pid != os.getpid()]
        for pid in others:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not others

    wait_for(all_ended, "the lab's processes to end")
