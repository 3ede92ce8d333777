"""Packs logs as ascend-fd reads them: within a size limit, without secrets, and noting what was left out."""

from __future__ import annotations

import io
import os
import shutil
import stat
import tarfile
import tempfile
import time
from dataclasses import dataclass, field, replace
from typing import IO, Callable, Collection, Sequence

from ansible.module_utils.common.text.converters import to_text

from ..base.secret.masking import Masker
from .excerpt import Excerpt
from .layout import APP_LOG, BEFORE, CACHE, DEVICE_LOG, DMESG, ENVIRONMENT, TRAIN_LOG, WORK, is_folder_name

LEFT_OUT = "left_out.txt"
POD_LOG = "pod_log"
_PROCESS_LOG, _CLUSTER, _OTHER = "process_log", "cluster", "other"
# When room is short, each kind has a share by its weight, and hands on what it does not need. Dumps get what is left.
_WEIGHTS = {
    _CLUSTER: 1,
    POD_LOG: 2,
    TRAIN_LOG: 3,
    _PROCESS_LOG: 4,
    "mindie": 2,
    DEVICE_LOG: 1,
    ENVIRONMENT: 1,
    DMESG: 1,
}
_LEAST_PART = 512
_CHUNK = 1024**2
_PROGRESS_SECONDS = 3


@dataclass(frozen=True)
class Entry:
    name: str  # in the archive
    path: str
    size: int
    is_masked: bool = False

    @property
    def kind(self) -> str:
        parts = self.name.split("/")
        if parts[0] != "nodes":
            return _CLUSTER
        return parts[2] if parts[2] in _WEIGHTS else _OTHER


class _Progress:
    def __init__(self, total: int, show: Callable[[str], None] | None) -> None:
        self._total, self._show, self._done, self._shown = total, show, 0, time.monotonic()

    def add(self, count: int) -> None:
        self._done += count
        if self._show and time.monotonic() - self._shown >= _PROGRESS_SECONDS:
            self._shown = time.monotonic()
            self._show(f"Packing the logs: {min(self._done // 2, self._total) >> 20} of {self._total >> 20} MiB.")


class _Counted:
    """A file whose reads count as progress. Each byte counts twice: when it is masked, and when it is compressed."""

    def __init__(self, file: IO[bytes], progress: _Progress) -> None:
        self._file, self._progress = file, progress

    def read(self, size: int) -> bytes:
        self._progress.add(size)
        return self._file.read(size)


@dataclass
class Packing:
    entries: list[Entry] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def add_folder(self, folder: str, name: str, apart_from: Sequence[str] = ()) -> None:
        """Plain files only: a container can plant a link that leads anywhere on this host."""
        waiting = [(folder, name)]
        while waiting:
            path, name = waiting.pop()
            try:
                found = os.lstat(path)
                if stat.S_ISDIR(found.st_mode):
                    below = [(f"{path}/{each}", f"{name}/{each}".lstrip("/")) for each in os.listdir(path)]
                    waiting += [each for each in below if each[0] not in apart_from]
                elif stat.S_ISREG(found.st_mode):
                    self.entries.append(Entry(name, path, found.st_size))
                else:
                    self.left_out.append(f"{name}: not a plain file")
            except OSError as error:
                self.left_out.append(f"{name}: {error.strerror}")

    def add_share(self, root: str, job: str) -> None:
        top = f"{root}/{APP_LOG}/{job}"
        try:
            nodes = [] if os.path.islink(top) else sorted(filter(is_folder_name, os.listdir(top)))
        except OSError as error:
            self.left_out.append(f"{top}: {error.strerror}")
            return
        for node in nodes:
            folder, name = f"{top}/{node}", f"nodes/{node}"
            if os.path.islink(folder) or not os.path.isdir(folder):
                self.left_out.append(f"{name}: not a folder")
                continue
            first = len(self.entries)
            self.add_folder(folder, name, apart_from=[f"{folder}/{CACHE}"])
            self._rename(first, f"{name}/{WORK}/log/", f"{name}/{_PROCESS_LOG}/")
            self._add_node_state(root, top, node)
        self.left_out += [f"nodes/*/{CACHE}: compiled operators, not logs"] if nodes else []

    def add_archive(self, path: str, folder: str) -> None:
        """What another host has packed and masked. It is unpacked into `folder`."""
        self.left_out += unpack(path, folder)
        first = len(self.entries)
        self.add_folder(folder, "")
        self.entries[first:] = [replace(entry, is_masked=True) for entry in self.entries[first:]]

    def write(
        self,
        target: IO[bytes],
        top: str,
        room: int,
        secrets: Collection[str] = (),
        show: Callable[[str], None] | None = None,
        scratch: str | None = None,
    ) -> None:
        """`scratch` is the folder for the masked copy of one file at a time."""
        masker = Masker(secrets)
        progress = _Progress(min(room, sum(entry.size for entry in self.entries)), show)
        kinds = self._by_kind()
        weights = sum(_WEIGHTS.get(kind, 0) for kind in kinds)
        with tarfile.open(fileobj=target, mode="w:gz", compresslevel=1, copybufsize=_CHUNK) as archive:  # type: ignore[call-overload]
            for kind, entries in kinds.items():
                weight = _WEIGHTS.get(kind, 0)
                own = min(room, max(_LEAST_PART, room * weight // weights)) if weight else room
                weights -= weight
                for position, entry in enumerate(entries):
                    share = min(own, max(_LEAST_PART, own // (len(entries) - position)))
                    with tempfile.SpooledTemporaryFile(8 * _CHUNK, dir=scratch) as copy:
                        written = self._copy(entry, copy, share, masker, progress)
                        if written is not None:
                            size = copy.tell()
                            copy.seek(0)
                            archive.addfile(_member(f"{top}/{entry.name}", size, written), _Counted(copy, progress))
                            own, room = own - size, room - size
            listing = masker.mask("".join(f"{line}\n" for line in self.left_out).encode("utf-8", "backslashreplace"))
            archive.addfile(_member(f"{top}/{LEFT_OUT}", len(listing), time.time()), io.BytesIO(listing))

    def _add_node_state(self, root: str, top: str, node: str) -> None:
        name, first = f"nodes/{node}", len(self.entries)
        self.add_folder(f"{root}/{DEVICE_LOG}/{node}", f"{name}/{DEVICE_LOG}")
        for part in (ENVIRONMENT, DMESG):
            self._rename(first, f"{name}/{DEVICE_LOG}/{part}", f"{name}/{part}")
        before, target = f"{top}/{BEFORE}/{node}", f"{name}/{ENVIRONMENT}/npu_info_before.txt"
        if os.path.isfile(before) and not os.path.islink(f"{top}/{BEFORE}"):
            self.add_folder(before, target)
        else:
            self.left_out.append(f"{target}: only the role train_job takes it, over SSH, before the job starts")

    def _rename(self, first: int, old: str, new: str) -> None:
        for position in range(first, len(self.entries)):
            entry = self.entries[position]
            if entry.name.startswith(old):
                self.entries[position] = replace(entry, name=new + entry.name[len(old) :])

    def _by_kind(self) -> dict[str, list[Entry]]:
        """Small kinds and small files come first, so that the large ones get what those leave."""
        kinds: dict[str, list[Entry]] = {}
        for entry in sorted(self.entries, key=lambda entry: (entry.size, entry.name)):
            kinds.setdefault(entry.kind, []).append(entry)

        def need(kind: str) -> float:
            return sum(entry.size for entry in kinds[kind]) / _WEIGHTS[kind] if kind in _WEIGHTS else float("inf")

        return {kind: kinds[kind] for kind in sorted(kinds, key=need)}

    def _copy(self, entry: Entry, copy: IO[bytes], room: int, masker: Masker, progress: _Progress) -> float | None:
        """Returns when the file was last written, or None if it is left out."""
        try:
            with open(os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                found = os.fstat(file.fileno())
                is_log = entry.kind not in (DEVICE_LOG, _OTHER) or entry.name.endswith((".log", ".txt", ".out"))
                is_binary = not is_log and b"\0" in file.read(4096)
                # The size of now: a job that still runs has written on since the folder was listed.
                if found.st_size > room and (is_binary or room < _LEAST_PART):
                    self.left_out.append(f"{entry.name}: over the size limit ({found.st_size} bytes)")
                    return None
                excerpt = Excerpt(file, found.st_size, None if entry.is_masked else masker, is_binary)
                gap = excerpt.copy(copy, room, progress.add)
        except OSError as error:
            self.left_out.append(f"{entry.name}: {error.strerror}")
            return None
        if gap:
            self.left_out.append(f"{entry.name}: {gap} bytes in the middle, for the size limit")
        return found.st_mtime


def unpack(path: str, folder: str) -> list[str]:
    """Put another host's archive into a folder, without its top level. Returns what that host left out."""
    left_out: list[str] = []
    with tarfile.open(path, "r:gz") as archive:
        for member in archive:
            parts, source = member.name.split("/")[1:], archive.extractfile(member) if member.isfile() else None
            if source and parts == [LEFT_OUT]:
                left_out += to_text(source.read(), errors="replace").splitlines()
            elif source and len(parts) > 2 and not {"", ".", ".."} & set(parts):
                target = os.path.join(folder, *parts)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                with open(target, "wb") as file:
                    shutil.copyfileobj(source, file, _CHUNK)
                os.utime(target, (member.mtime, member.mtime))
    return left_out


def split(path: str, part_bytes: int) -> list[str]:
    """Replaces a file by its parts. From the end, so that the disk need not hold it twice."""
    parts = []
    with open(path, "r+b") as whole:
        for start in reversed(range(0, os.path.getsize(path), part_bytes)):
            parts.append(f"{path}.{start // part_bytes}")
            whole.seek(start)
            with open(parts[-1], "wb") as part:
                shutil.copyfileobj(whole, part)
            whole.truncate(start)
    os.remove(path)
    return parts[::-1]


def _member(name: str, size: int, written: float) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.size, member.mtime, member.mode = size, int(written), 0o640
    return member
