"""What a bash script gave, wherever it ran."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable

from ansible.module_utils.common.text.converters import to_text

MOST_OUTPUT_BYTES = 8 * 1024**2


@dataclass(frozen=True)
class Finished:
    output: str  # stdout and stderr together
    exit_code: int | None
    lost: str = ""  # why there is no exit code: the stream broke, so the output may be partial


# Runs a script, waiting at most so many seconds.
Shell = Callable[[str, float], Finished]


def bash_reading(script: bytes) -> list[str]:
    """A command that takes its script from stdin, which old API servers cannot close and URLs are too short for."""
    return ["bash", "-c", f'script=$(head -c {len(script)}); exec </dev/null 2>&1; eval "$script"']


class Capture:
    """Collects output up to a limit."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._overflowed = False

    def add(self, chunk: bytes) -> None:
        room = MOST_OUTPUT_BYTES - len(self._kept)
        self._kept += chunk[:room]
        self._overflowed |= len(chunk) > room

    def finished(self, exit_code: int | None, lost: str = "") -> Finished:
        if self._overflowed:
            exit_code, lost = None, f"it printed more than {MOST_OUTPUT_BYTES // 1024**2} MiB"
        return Finished(to_text(bytes(self._kept), errors="replace"), exit_code, lost)
