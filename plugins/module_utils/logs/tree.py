"""Makes and prunes the tree of logs, on a host that has the storage mounted."""

from __future__ import annotations

import errno
import fcntl
import grp
import os
import pwd
import re
import shutil
import stat
import time
from dataclasses import dataclass
from typing import Any, Callable, Collection, Sequence

from ..base.errors import InputError, NpuOpsError
from .layout import APP_LOG, DEVICE_LOG, NODE_FOLDERS, RUNNING, is_folder_name


@dataclass(frozen=True)
class Access:
    mode: int
    owner: int = -1  # -1: as it is
    group: int = -1

    @classmethod
    def parse(cls, mode: str, owner: str | None, group: str | None) -> Access:
        return cls(parse_mode(mode), _id_of(owner, pwd.getpwnam, "owner"), _id_of(group, grp.getgrnam, "group"))

    def holds_for(self, found: os.stat_result) -> bool:
        owned = self.owner in (-1, found.st_uid) and self.group in (-1, found.st_gid)
        return owned and stat.S_IMODE(found.st_mode) == self.mode


def parse_mode(mode: str) -> int:
    if not re.fullmatch(r"0?[0-7]?7[0-7]{2}", mode):
        raise InputError(f'mode is {mode!r}. Give octal digits in quotes, such as "1777" or "2770".')
    return int(mode, 8)


def folders_of(root: str, node: str, jobs: Sequence[str]) -> list[str]:
    """Parents first."""
    leaves = [APP_LOG, f"{DEVICE_LOG}/{node}"]
    leaves += [f"{APP_LOG}/{job}/{node}/{folder}" for job in jobs for folder in NODE_FOLDERS]
    paths = {"/".join(leaf.split("/")[: depth + 1]) for leaf in leaves for depth in range(leaf.count("/") + 1)}
    return [f"{root}/{path}" for path in sorted(paths)]


def ensure_folder(path: str, access: Access, check_mode: bool) -> bool:
    """Whether it had to change. Other nodes may be making the same folder."""
    if os.path.islink(path):
        raise NpuOpsError(f"{path} is a symbolic link, which could lead out of the log tree. Remove it.")
    try:
        if os.path.isdir(path) and access.holds_for(os.stat(path)):
            return False
        if not check_mode:
            os.makedirs(path, exist_ok=True)
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                os.fchown(folder, access.owner, access.group)
                os.fchmod(folder, access.mode)
            finally:
                os.close(folder)
    except OSError as error:
        raise NpuOpsError(f"Cannot prepare {path}: {error.strerror}. Check become, and the export's options.") from None
    return True


def is_on_system_disk(path: str) -> bool:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return os.stat(path).st_dev == os.stat("/").st_dev


def stale_jobs(root: str, days: float, keep: Collection[str]) -> list[str]:
    """The jobs that do not run, and in whose folder nothing was written for that long."""
    top, since = os.path.join(root, APP_LOG), time.time() - days * 86400
    if os.path.islink(top) or not os.path.isdir(top):
        raise NpuOpsError(f"{top} is not a folder. Check the log root, and that the storage is mounted.")
    jobs = [entry for entry in os.scandir(top) if entry.is_dir(follow_symlinks=False) and is_folder_name(entry.name)]
    return sorted(job.name for job in jobs if job.name not in keep and _is_stale(job.path, since))


def remove_job(root: str, job: str) -> None:
    try:
        shutil.rmtree(os.path.join(root, APP_LOG, job))  # removes links, never what they point at
    except OSError as error:
        raise NpuOpsError(f"Cannot remove the logs of {job}: {error}. Check become.", changed=True) from None


def _is_stale(folder: str, since: float) -> bool:
    """Not if any part is new, is in use, cannot be read, or is another file system."""
    try:
        device, waiting = os.lstat(os.path.dirname(folder)).st_dev, [folder]
        while waiting:
            path = waiting.pop()
            found = os.lstat(path)
            if found.st_mtime > since or (stat.S_ISDIR(found.st_mode) and found.st_dev != device):
                return False
            if stat.S_ISREG(found.st_mode) and path.endswith(f"/{RUNNING}") and _is_locked(path):
                return False
            if stat.S_ISDIR(found.st_mode):
                waiting += [os.path.join(path, name) for name in os.listdir(path)]
    except OSError:
        return False
    return True


def _is_locked(path: str) -> bool:
    """NFS gives an exclusive lock only on a file that is open for writing."""
    try:
        with open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)  # storage that has no locks
    return False


def _id_of(name: str | None, look_up: Callable[[str], Any], option: str) -> int:
    if not name:
        return -1
    try:
        return int(name) if name.isdigit() else int(look_up(name)[2])
    except KeyError:
        raise InputError(f"{option}: this host knows no {name!r}. Give the number that the containers use.") from None
