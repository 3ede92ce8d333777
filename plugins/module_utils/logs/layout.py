"""The tree of logs on shared storage, and the names that may stand in it."""

from __future__ import annotations

import posixpath
import re
from typing import Any

from ..base.errors import InputError

APP_LOG = "app_log"
DEVICE_LOG = "device_log"
TRAIN_LOG = "train_log"
ENVIRONMENT = "environment_check"
DMESG = "dmesg"
# In a job's folder: each node's state before the job started. Not in the node's folder, which only its pods make.
BEFORE = ".before"
WORK = "ascend_work_path"
CACHE = "ascend_cache_path"
# Locked while a workload runs. Not the log itself: on SMB a lock bars writing.
RUNNING = f"{CACHE}/.running"
NODE_FOLDERS = (CACHE, f"{WORK}/log", f"{WORK}/atrace", f"{WORK}/extra-info/data-dump", TRAIN_LOG)
IN_CONTAINER = "/var/log/ascend_log"
PERF_DIR = f"{IN_CONTAINER}/ascend_perf"

_FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,252}")


def is_folder_name(name: Any) -> bool:
    return isinstance(name, str) and bool(_FOLDER_NAME.fullmatch(name))


def folder_name(name: Any, option: str) -> str:
    if not is_folder_name(name):
        raise InputError(
            f"{option}: {name!r} cannot name a log folder. Use letters, digits, '.', '_' and '-', "
            "starting with a letter or digit."
        )
    return str(name)


def absolute_folder(path: Any, option: str) -> str:
    if not isinstance(path, str) or not path.startswith("/") or ".." in path.split("/") or not path.strip("/."):
        raise InputError(f"{option}: {path!r} is not usable. Give an absolute path below /, without '..'.")
    return posixpath.normpath(path)
