"""Runs a script on this machine, or in one of its containers."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import time
from typing import IO, Sequence, cast

from ..shell import Capture, Finished, Shell, bash_reading


def shell_here(prefix: Sequence[str] = ()) -> Shell:
    def run(script: str, timeout: float) -> Finished:
        return _run([*prefix, *bash_reading(script.encode())], script.encode(), timeout)

    return run


def docker_exec(name: str, docker_host: str | None) -> tuple[str, ...]:
    """The prefix that runs a command in a container. A node may have no Docker SDK."""
    return ("docker", *([f"--host={docker_host}"] if docker_host else []), "exec", "-i", "--", name)


def shell_in_container(name: str, docker_host: str | None = None) -> Shell:
    return shell_here(docker_exec(name, docker_host))


def _run(command: list[str], stdin: bytes, timeout: float) -> Finished:
    capture, deadline = Capture(), time.monotonic() + timeout
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        )
    except OSError as error:
        return capture.finished(None, f"{command[0]} could not be started: {error.strerror}")
    # Not `with process`, which would wait for ever for one that is stuck in a driver.
    with cast(IO[bytes], process.stdout), selectors.DefaultSelector() as selector:
        with contextlib.suppress(BrokenPipeError), cast(IO[bytes], process.stdin) as pipe:
            pipe.write(stdin)
        output = cast(IO[bytes], process.stdout).fileno()
        selector.register(output, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            ended = process.poll() is not None
            if selector.select(0 if ended else 0.5):
                chunk = os.read(output, 65536)
                capture.add(chunk)
                ended = not chunk
            # Something that the script left behind may hold the pipe open for ever.
            if ended:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return capture.finished(process.wait(max(0, deadline - time.monotonic())))
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
        return capture.finished(None, f"it did not end within {timeout:.0f} s")
