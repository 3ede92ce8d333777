"""Runs many scripts side by side on one node, over one stream or one call. It writes no file there."""

from __future__ import annotations

import base64
import re
import shlex
import time
from collections.abc import Sequence

from ...module_utils.base.text import last_lines
from ...module_utils.shell.script import MOST_OUTPUT_BYTES, Capture, Finished, Shell
from ..model.trials import Reply, Script

_SPARE_SECONDS = 15
# Each line carries its script's number, and is short enough to be written whole.
# A process that is stuck in the driver survives KILL, so only the reader is waited for.
_RUNNER = rf"""
npuops_run() {{
  local started ended line
  read -r started _ </proc/uptime
  timeout $(($2 + 3)) cat < <(
    exec 2>&1 </dev/null
    timeout -k 2 "$2" bash <(printf %s "$3")
    printf '\nnpuops-code %s' $?
  ) | head -c {MOST_OUTPUT_BYTES + 64} | base64 -w 900 | while read -r line; do echo "npuops-out $1 $line"; done
  read -r ended _ </proc/uptime
  echo "npuops-end $1 $started $ended"
}}
"""
_LINE = re.compile(r"^npuops-(out|end) (\d+) ([A-Za-z0-9+/=. ]*)\r?\n", re.M)
_CODE = re.compile(rb"\nnpuops-code (\d+)\Z")


def run_alone(shell: Shell, script: Script) -> Reply:
    started = time.monotonic()
    finished = shell(script.text, script.seconds)
    return Reply(script, finished, time.monotonic() - started)


def run_together(shell: Shell, scripts: Sequence[Script]) -> list[Reply]:
    calls = [f"npuops_run {at} {script.seconds:d} {shlex.quote(script.text)} &\n" for at, script in enumerate(scripts)]
    whole = shell(f"{_RUNNER}{''.join(calls)}wait\n", max(script.seconds for script in scripts) + _SPARE_SECONDS)

    pieces: dict[int, list[str]] = {}
    seconds: dict[int, float] = {}
    for verb, number, rest in _LINE.findall(whole.output):
        if verb == "out":
            pieces.setdefault(int(number), []).append(rest)
        else:
            started, ended = rest.split()
            seconds[int(number)] = float(ended) - float(started)

    broken = whole.lost or last_lines(_LINE.sub("", whole.output), 3) or "its shell was ended"
    replies = []
    for at, script in enumerate(scripts):
        printed = base64.b64decode("".join(pieces.get(at, [])))
        finished = _finished(script, printed, seconds.get(at), broken)
        replies.append(Reply(script, finished, seconds.get(at, 0.0)))
    return replies


def _finished(script: Script, printed: bytes, seconds: float | None, broken: str) -> Finished:
    capture, code = Capture(), _CODE.search(printed)
    capture.add(printed[: code.start()] if code else printed)
    if seconds is not None and seconds >= script.seconds:
        return capture.finished(None, f"it did not end within {script.seconds} s")
    if code is None:
        return capture.finished(None, broken)
    return capture.finished(int(code.group(1)))
