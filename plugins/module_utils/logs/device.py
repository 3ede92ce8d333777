"""Exports the logs that the NPUs keep on their own side."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
import tempfile
from typing import Sequence

from ansible.module_utils.common.text.converters import to_text

from ..errors import NpuOpsError
from ..text import last_lines
from .layout import APP_LOG, DEVICE_LOG

_PARTS = ("slog", "hisi_logs")  # what ascend-fd reads


def export(tools: Sequence[str], root: str, node: str, timeout: float) -> int:
    """With the first of `tools` that exists. Returns the number of files."""
    tool = next(filter(None, map(shutil.which, tools)), None)
    if tool is None:
        raise NpuOpsError(f"Cannot run {' or '.join(tools)}. Use become, or give the path of msnpureport.")
    if not os.path.isdir(f"{root}/{APP_LOG}"):
        raise NpuOpsError(f"{root}/{APP_LOG} is missing. Mount the storage, and run the role shared_logs.")
    with tempfile.TemporaryDirectory(prefix="npuops-") as scratch:
        try:
            # It writes into a new folder, named by the time, in its working directory.
            done = subprocess.run(
                [tool], cwd=scratch, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False
            )
            found = [path for part in _PARTS for path in glob.glob(f"{scratch}/*/{part}/**", recursive=True)]
            files = [path for path in found if os.path.isfile(path)]
            if done.returncode or not files:
                said = last_lines(to_text(done.stdout + done.stderr, errors="replace"), 3)
                raise NpuOpsError(f"msnpureport exported no log (exit code {done.returncode}): {said}")
            for path in files:
                _copy(path, os.path.realpath(root), [DEVICE_LOG, node, *path[len(scratch) :].split("/")[2:]])
        except (OSError, subprocess.TimeoutExpired) as error:
            raise NpuOpsError(f"Cannot export the device logs: {error}") from None
    return len(files)


def _copy(source: str, root: str, parts: Sequence[str]) -> None:
    target = os.path.join(root, *parts)
    if os.path.realpath(target) != target:
        raise NpuOpsError(f"A symbolic link leads {target} out of its folder. Remove the link.")
    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.copyfile(source, target)
