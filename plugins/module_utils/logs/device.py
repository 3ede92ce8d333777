"""Exports the logs that the NPUs keep on their own side, and the node's state, to the shared storage."""

from __future__ import annotations

import glob
import os
import shutil
import stat
import tempfile
from typing import Sequence

from ansible.module_utils.common.text.converters import to_text

from ..base.errors import NpuOpsError
from ..base.process import run_process
from ..base.text import last_lines
from ..npu.host import Paths
from .layout import APP_LOG, BEFORE, DEVICE_LOG, DMESG, ENVIRONMENT
from .node_state import kernel_log, npu_info
from .tree import Access, ensure_folder

_PARTS = ("slog", "hisi_logs")  # what ascend-fd reads


def note_state_before(paths: Paths, root: str, node: str, job: str) -> None:
    _require_tree(root)
    access = Access(stat.S_IMODE(os.stat(f"{root}/{APP_LOG}").st_mode))
    if not os.path.isdir(f"{root}/{APP_LOG}/{job}"):  # the job's pods must be able to write there
        ensure_folder(f"{root}/{APP_LOG}/{job}", access, check_mode=False)
    _write(npu_info(paths), root, [APP_LOG, job, BEFORE, node])


def note_state(paths: Paths, root: str, node: str) -> list[str]:
    """Returns what is missing."""
    _require_tree(root)
    _write(npu_info(paths), root, [DEVICE_LOG, node, ENVIRONMENT, "npu_info_after.txt"])
    try:
        _write(kernel_log(), root, [DEVICE_LOG, node, DMESG])
    except NpuOpsError as error:
        return [f"new {DMESG} of {node}: {error}"]
    return []


def export(tools: Sequence[str], root: str, node: str, timeout: float) -> int:
    """With the first of `tools` that exists. Returns the number of files."""
    tool = next(filter(None, map(shutil.which, tools)), None)
    if tool is None:
        raise NpuOpsError(f"Cannot run {' or '.join(tools)}. Use become, or give the path of msnpureport.")
    _require_tree(root)
    with tempfile.TemporaryDirectory(prefix="npuops-") as scratch:
        try:
            # It writes into a new folder, named by the time, in its working directory.
            done = run_process([tool], timeout, cwd=scratch)
            if done.exit_code is None:
                raise NpuOpsError(f"Cannot export the device logs: {tool} timed out after {timeout} seconds.")
            found = [path for part in _PARTS for path in glob.glob(f"{scratch}/*/{part}/**", recursive=True)]
            files = [path for path in found if os.path.isfile(path)]
            if done.exit_code or not files:
                said = last_lines(to_text(done.stdout + done.stderr, errors="replace"), 3)
                raise NpuOpsError(f"msnpureport exported no log (exit code {done.exit_code}): {said}")
            for path in files:
                shutil.copyfile(path, _place(root, [DEVICE_LOG, node, *path[len(scratch) :].split("/")[2:]]))
        except OSError as error:
            raise NpuOpsError(f"Cannot export the device logs: {error}") from None
    return len(files)


def _require_tree(root: str) -> None:
    if not os.path.isdir(f"{root}/{APP_LOG}"):
        raise NpuOpsError(f"{root}/{APP_LOG} is missing. Mount the storage, and run the role shared_logs.")


def _write(text: str, root: str, parts: Sequence[str]) -> None:
    try:
        with open(_place(root, parts), "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise NpuOpsError(f"Cannot write {'/'.join([root, *parts])}: {error.strerror}. Use become.") from None


def _place(root: str, parts: Sequence[str]) -> str:
    target = os.path.join(os.path.realpath(root), *parts)
    if os.path.realpath(target) != target:
        raise NpuOpsError(f"A symbolic link leads {target} out of its folder. Remove the link.")
    os.makedirs(os.path.dirname(target), exist_ok=True)
    return target
