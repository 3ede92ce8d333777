"""The one way in which the collection starts a process."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Mapping, Sequence

_CHUNK_BYTES = 65536
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int | None  # None if it was killed at its timeout
    stdout: bytes
    stderr: bytes


def run_process(
    command: Sequence[str],
    timeout: float,
    *,
    stdin: bytes = b"",
    merge_stderr: bool = False,
    environment: Mapping[str, str] | None = None,
    cwd: str | None = None,
    own_session: bool = False,
    most_bytes: int = sys.maxsize,
) -> ProcessResult:
    """Raises OSError if the command cannot be started.

    `environment` adds to ours. In its `own_session`, Ctrl-C does not reach the process, and the timeout kills its
    children too. Output past `most_bytes` is read and dropped.
    """
    deadline = time.monotonic() + timeout
    # Not `with Popen`, which would wait for ever for a process that is stuck in a driver.
    process = subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
        env={**os.environ, **(environment or {})},
        cwd=cwd,
        start_new_session=own_session,
    )
    exit_code = None
    with contextlib.closing(_Pipes(process, stdin, most_bytes)) as pipes:
        try:
            pipes.exchange(deadline)
            exit_code = process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            _kill(process, own_session)
        except BaseException:
            # A script in its own session is left to run its clean-up, under its own time limit.
            if not own_session:
                _kill(process, own_session)
            raise
    return ProcessResult(exit_code, bytes(pipes.stdout), bytes(pipes.stderr))


class _Pipes:
    """Writes and reads at once, so that neither side waits for the other with a full pipe."""

    def __init__(self, process: subprocess.Popen[bytes], stdin: bytes, most_bytes: int) -> None:
        self.stdout = bytearray()
        self.stderr = bytearray()
        self._process = process
        self._unsent = stdin
        self._most_bytes = most_bytes
        self._selector = selectors.DefaultSelector()
        if process.stdin:
            os.set_blocking(process.stdin.fileno(), False)
            self._selector.register(process.stdin, selectors.EVENT_WRITE)
        for pipe, kept in ((process.stdout, self.stdout), (process.stderr, self.stderr)):
            if pipe:
                self._selector.register(pipe, selectors.EVENT_READ, kept)

    def exchange(self, deadline: float) -> None:
        """Until the pipes close, the process has ended and all its output is read, or the time is up."""
        while self._selector.get_map() and time.monotonic() < deadline:
            ended = self._process.poll() is not None
            ready = self._selector.select(0 if ended else _POLL_SECONDS)
            # Something that the process left behind may hold a pipe open for ever.
            if ended and not ready:
                return
            for key, events in ready:
                if events & selectors.EVENT_WRITE:
                    self._write(key)
                else:
                    self._read(key)

    def close(self) -> None:
        for key in list(self._selector.get_map().values()):
            self._close(key)
        self._selector.close()

    def _write(self, key: selectors.SelectorKey) -> None:
        try:
            sent = os.write(key.fd, self._unsent[:_CHUNK_BYTES])
        except BrokenPipeError:
            sent = len(self._unsent)
        self._unsent = self._unsent[sent:]
        if not self._unsent:
            self._close(key)

    def _read(self, key: selectors.SelectorKey) -> None:
        chunk = os.read(key.fd, _CHUNK_BYTES)
        if not chunk:
            self._close(key)
        room = self._most_bytes - len(key.data)
        key.data.extend(chunk[:room])

    def _close(self, key: selectors.SelectorKey) -> None:
        self._selector.unregister(key.fileobj)
        key.fileobj.close()  # type: ignore[union-attr]


def _kill(process: subprocess.Popen[bytes], with_children: bool) -> None:
    with contextlib.suppress(ProcessLookupError):
        if with_children:
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(2)
