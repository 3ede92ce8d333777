"""Packs logs as ascend-fd reads them: within a size limit, without secrets, and noting what was left out."""

from __future__ import annotations

import io
import os
import re
import shutil
import stat
import tarfile
import tempfile
import time
from dataclasses import dataclass, field
from itertools import groupby
from typing import IO, Collection, Iterable, Sequence

from .layout import APP_LOG, CACHE, DEVICE_LOG, TRAIN_LOG, WORK, is_folder_name

LEFT_OUT = "left_out.txt"
POD_LOG = "pod_log"
# When room is short, the earlier ones get it.
_ORDER = (POD_LOG, TRAIN_LOG, "process_log", "mindie", DEVICE_LOG)
_LEAST_PART = 1024
_LONGEST_LINE = 1024**2
_MASK = b"********"
_CREDENTIAL = re.compile(
    rb"""(?i)((?:password|passwd|secret|(?<![a-z])(?<![eb]os_)(?<!pad_)(?<!per_)token|(?:api|access|private|secret)[_-]?key)"""
    rb"""["']?\s*[=:]\s*["']?|bearer\s+|authorization["']?:\s*["']?basic\s+"""
    rb"""|(?<![\w-])--(?:[\w-]{0,20}(?:password|secret|api[_-]key)|(?:hf[_-])?token)[ \t]+["']?|://[^/\s:@]{1,64}:(?=[^\s@/]+@))[^\s"',;@]{4,}"""
)


@dataclass(frozen=True)
class Entry:
    name: str  # in the archive
    path: str
    size: int

    @property
    def urgency(self) -> int:
        parts = self.name.split("/")
        return -1 if parts[0] != "nodes" else _ORDER.index(parts[2]) if parts[2] in _ORDER else len(_ORDER)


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
            self.entries[first:] = [
                Entry(one.name.replace(f"{name}/{WORK}/log/", f"{name}/process_log/", 1), one.path, one.size)
                for one in self.entries[first:]
            ]
            self.add_folder(f"{root}/{DEVICE_LOG}/{node}", f"{name}/{DEVICE_LOG}")
        self.left_out += [f"nodes/*/{CACHE}: compiled operators, not logs"] if nodes else []

    def write(self, target: IO[bytes], top: str, room: int, secrets: Collection[str] = ()) -> int:
        """Returns the number of files. Those of one kind share what room is left, and a long one keeps its end."""
        count, known = 0, [secret.encode() for secret in sorted(secrets, key=len, reverse=True) if secret]
        ordered = sorted(self.entries, key=lambda entry: (entry.urgency, entry.size, entry.name))
        with tarfile.open(fileobj=target, mode="w:gz", compresslevel=3) as archive:
            for _urgency, group in groupby(ordered, key=lambda entry: entry.urgency):
                entries = list(group)
                for position, entry in enumerate(entries):
                    share = min(room, max(_LEAST_PART, room // (len(entries) - position)))
                    if entry.size > share < _LEAST_PART:
                        self.left_out.append(f"{entry.name}: over the size limit ({entry.size} bytes)")
                        continue
                    written = self._add(archive, top, entry, share, known)
                    count, room = count + (written is not None), room - (written or 0)
            listing = b"".join(redacted((f"{line}\n".encode("utf-8", "replace") for line in self.left_out), known))
            _add_file(archive, f"{top}/{LEFT_OUT}", io.BytesIO(listing), len(listing), time.time())
        return count

    def _add(self, archive: tarfile.TarFile, top: str, entry: Entry, room: int, known: Sequence[bytes]) -> int | None:
        with tempfile.SpooledTemporaryFile(8 * 1024**2) as copy:
            try:
                with open(os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                    written, is_binary = os.fstat(file.fileno()).st_mtime, b"\0" in file.read(4096)
                    if is_binary and entry.size > room:
                        self.left_out.append(f"{entry.name}: over the size limit ({entry.size} bytes)")
                        return None
                    file.seek(max(0, entry.size - room))
                    if entry.size > room:
                        file.readline(_LONGEST_LINE)  # half a line could be half a secret
                        self.left_out.append(f"{entry.name}: its first {file.tell()} bytes, for the size limit")
                    lines = iter(lambda: file.readline(max(0, min(_LONGEST_LINE, entry.size - file.tell()))), b"")
                    for line in redacted(lines, known, is_binary):
                        copy.write(line)
            except OSError as error:
                self.left_out.append(f"{entry.name}: {error.strerror}")
                return None
            size = min(copy.tell(), room)
            copy.seek(copy.tell() - size)
            _add_file(archive, f"{top}/{entry.name}", copy, size, written)
        return size


def redacted(lines: Iterable[bytes], known: Sequence[bytes], is_binary: bool = False) -> Iterable[bytes]:
    in_key = False
    for line in lines:
        for secret in known:
            line = line.replace(secret, b"*" * len(secret) if is_binary else _MASK)
        if is_binary:
            yield line
        elif b"PRIVATE KEY-----" in line:
            in_key = b"-----END" not in line
            yield _MASK + b"\n"
        else:
            # A key that was cut short must not swallow the rest of the log.
            in_key = in_key and bool(re.search(rb"[A-Za-z0-9+/=]{16}\s*$|^[A-Za-z0-9+/=]+\s*$", line))
            if not in_key:
                yield _CREDENTIAL.sub(rb"\1" + _MASK, line)


def unpack(path: str, folder: str) -> list[str]:
    """Put another host's archive into a folder, without its top level. Returns what that host left out."""
    left_out: list[str] = []
    with tarfile.open(path, "r:gz") as archive:
        for member in archive:
            parts, source = member.name.split("/")[1:], archive.extractfile(member) if member.isfile() else None
            if source and parts == [LEFT_OUT]:
                left_out += source.read().decode("utf-8", "replace").splitlines()
            elif source and len(parts) > 2 and not {"", ".", ".."} & set(parts):
                target = os.path.join(folder, *parts)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                with open(target, "wb") as file:
                    shutil.copyfileobj(source, file)
                os.utime(target, (member.mtime, member.mtime))
    return left_out


def _add_file(archive: tarfile.TarFile, name: str, content: IO[bytes], size: int, written: float) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mtime, member.mode = size, int(written), 0o640
    archive.addfile(member, content)
