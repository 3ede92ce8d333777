"""Runs a script on this machine, or in one of its containers."""

from __future__ import annotations

from typing import Sequence

from ..base.process import run_process
from .script import MOST_OUTPUT_BYTES, Capture, Finished, Shell, bash_reading


def shell_here(prefix: Sequence[str] = ()) -> Shell:
    def run(script: str, timeout: float) -> Finished:
        return _run([*prefix, *bash_reading(script.encode())], script.encode(), timeout)

    return run


def docker_exec(name: str, docker_host: str | None, flags: Sequence[str] = ()) -> tuple[str, ...]:
    """The prefix that runs a command in a container. A node may have no Docker SDK."""
    host = [f"--host={docker_host}"] if docker_host else []
    return ("docker", *host, *flags, "exec", "-i", "--", name)


def shell_in_container(name: str, docker_host: str | None = None, flags: Sequence[str] = ()) -> Shell:
    """`flags` are the docker command's own, such as those for TLS."""
    return shell_here(docker_exec(name, docker_host, flags))


def _run(command: list[str], stdin: bytes, timeout: float) -> Finished:
    capture = Capture()
    try:
        # One byte more lets the capture see that there was too much.
        done = run_process(
            command, timeout, stdin=stdin, merge_stderr=True, own_session=True, most_bytes=MOST_OUTPUT_BYTES + 1
        )
    except OSError as error:
        return capture.finished(None, f"{command[0]} could not be started: {error.strerror}")
    capture.add(done.stdout)
    if done.exit_code is None:
        return capture.finished(None, f"it did not end within {timeout:.0f} s")
    return capture.finished(done.exit_code)
