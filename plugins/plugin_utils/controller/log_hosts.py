"""Works on the shared log storage through the hosts of the inventory, any of which may be down."""

from __future__ import annotations

import contextlib
import itertools
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils.base.errors import NpuOpsError
from ...module_utils.base.files import replacing
from ...module_utils.base.parallel import as_they_finish, side_by_side
from ...module_utils.base.task import Result, Task
from ...module_utils.base.text import counted, last_lines, name_list
from ...module_utils.logs.layout import APP_LOG
from ...module_utils.npu.host import PATH_OPTIONS
from .remote import Remote, Unreachable, require_in_inventory

_ASKED_AT_ONCE = 4  # the first host that is asked will usually do
_PROGRESS_SECONDS = 10


class LogHosts:
    def __init__(self, remote: Remote, hostvars: Mapping[str, Any], names: Sequence[str]) -> None:
        require_in_inventory(names, hostvars)
        self._remote, self._hostvars, self._names = remote, hostvars, list(dict.fromkeys(names))
        self.lost: dict[str, str] = {}  # why, by host

    def reader(self, root: str) -> str:
        """The first host that answers and has the tree mounted."""
        for start in range(0, len(self._names), _ASKED_AT_ONCE):
            for name, has_tree in self._look(self._names[start : start + _ASKED_AT_ONCE], root).items():
                if has_tree:
                    return name
        self._require_an_answer()
        raise NpuOpsError(f"No host that answers has {root}/{APP_LOG}. Check the log root, and that it is mounted.")

    def prove_shared(self, root: str, access: Mapping[str, str], timeout: int, check_mode: bool) -> list[str]:
        """The hosts that see one another's files. A host alone proves nothing, and gives none."""
        answering = self._look(self._names, root)
        self._require_an_answer()
        if len(answering) < 2 or check_mode:
            return list(answering) if len(answering) > 1 else []
        writer = max(answering, key=answering.__getitem__)
        others = [name for name in answering if name != writer]
        with self._root_on(writer, root, access), self._file_on(writer, root) as path:
            seen = side_by_side(lambda name: self._sees(name, path, timeout), others, self._remote.forks)
            blind = [name for name, sees in zip(others, seen, strict=True) if not sees and name not in self.lost]
            if blind:
                suspect = f", {writer} first" if len(blind) > 1 and not any(seen) else ""
                raise NpuOpsError(
                    f"{root} is not shared: {name_list(blind)} cannot see a file that {writer} wrote there. "
                    f"Check that each has the same storage mounted{suspect}."
                )
        return [name for name in answering if name not in self.lost] if any(seen) else []

    def fetch(self, job: Result, task: Task, target: str) -> list[str]:
        """Exports device logs, and brings the job's folder to `target` if any host can. Returns what is missing."""
        root, options, gaps = job["root"], task.params, []
        try:
            reader = self.reader(root)
            # The cluster forgets the nodes of pods that are gone, and a failed job's other pods are.
            listing = {"paths": [f"{root}/{APP_LOG}/{job['folder']}"], "file_type": "directory"}
            folders = self._remote.call(reader, "ansible.builtin.find", listing)["files"]
            nodes = sorted({*job["nodes"], *(os.path.basename(folder["path"]) for folder in folders)})
            task.progress(f"Exporting the device logs of {counted(len(nodes), 'node')}.")
            gaps = self._export_device_logs(nodes, root, options["msnpureport"])
            packing = {"root": root, "folder": job["folder"], "max_size": options["max_size"]}
            packing["secrets"] = [secret.encode("utf-8", "replace").hex() for secret in task.secrets if len(secret) > 3]
            packed = self._pack(task, reader, packing)
            try:
                self._fetch_parts(task, reader, packed["parts"], target)
            finally:
                self._remove(reader, packed["folder"])
        except NpuOpsError as error:
            gaps.append(f"what the nodes hold: {_one_line(error)}")
        return gaps

    def _pack(self, task: Task, name: str, arguments: Mapping[str, Any]) -> Result:
        """A module on a host cannot show progress, so this shows that it is still at work."""
        seconds = itertools.count(1)

        def pack(host: str) -> Result:
            return self._remote.call(host, "npuops.ascend.npu_log_pack", arguments)

        def show() -> None:
            waited = next(seconds)
            if waited % _PROGRESS_SECONDS == 0:
                task.progress(f"Packing the logs on {name} ({waited} s).")

        ((_position, result),) = as_they_finish(pack, [name], on_quiet=show)
        return result

    def _fetch_parts(self, task: Task, name: str, parts: Sequence[str], target: str) -> None:
        """`target` appears only when it is whole."""
        with replacing(target) as draft, open(draft.path, "wb") as whole:
            for number, path in enumerate(parts, 1):
                self._remote.call(name, "ansible.builtin.fetch", {"src": path, "dest": f"{target}.part", "flat": True})
                with open(f"{target}.part", "rb") as part:
                    shutil.copyfileobj(part, whole)
                if number % 5 == 0:
                    task.progress(f"Fetching the logs from {name}: {100 * number // len(parts)}%.")

    def _export_device_logs(self, nodes: Sequence[str], root: str, tool: str | None) -> list[str]:
        hosts = {str(self._hostvars[name].get("npu_node_name") or name): name for name in self._names}
        arguments = {}
        for node in set(nodes) & set(hosts):
            npu_host = self._hostvars[hosts[node]].get("npu_host") or {}
            given = {key: npu_host.get(key) for key in (*PATH_OPTIONS, "hccn_tool")}
            given.update(root=root, node=node, msnpureport=tool)
            arguments[node] = {name: value for name, value in given.items() if value}

        def export(node: str) -> list[str]:
            if node not in hosts:
                return [f"new device logs of {node}: no host of the play has this name"]
            try:
                return self._remote.call(hosts[node], "npuops.ascend.npu_device_logs", arguments[node])["left_out"]
            except NpuOpsError as error:
                return [f"new device logs of {node}: {_one_line(error)}"]

        return [gap for gaps in side_by_side(export, nodes, self._remote.forks) for gap in gaps]

    def _look(self, names: Sequence[str], root: str) -> dict[str, bool]:
        """Of the hosts that answer, whether each has the tree."""

        def look(name: str) -> bool:
            try:
                return self._exists(name, f"{root}/{APP_LOG}")
            except NpuOpsError as error:
                self.lost[name] = _one_line(error)
                return False

        found = zip(names, side_by_side(look, names, self._remote.forks), strict=True)
        return {name: has_tree for name, has_tree in found if name not in self.lost}

    def _require_an_answer(self) -> None:
        if len(self.lost) == len(self._names):
            told = name_list((f"{name}: {why}" for name, why in sorted(self.lost.items())), 2).rstrip(".")
            raise NpuOpsError(f"No host answers. {told}. With no SSH to the nodes, set shared_logs_ssh: false.")

    def _sees(self, name: str, path: str, timeout: int) -> bool:
        try:
            self._remote.call(name, "ansible.builtin.wait_for", {"path": path, "timeout": timeout})
        except Unreachable as error:
            self.lost[name] = _one_line(error)
        except NpuOpsError:
            pass
        else:
            return True
        return False

    @contextlib.contextmanager
    def _root_on(self, name: str, root: str, access: Mapping[str, str]) -> Iterator[None]:
        """A root that was made for a proof goes again if the proof fails."""
        is_new = not self._exists(name, root)
        if is_new:
            self._remote.call(name, "ansible.builtin.file", {"path": root, "state": "directory", **access})
        try:
            yield
        except NpuOpsError:
            if is_new:
                self._remote.shell(name)(f"rmdir -- {shlex.quote(root)}", 30)
            raise

    @contextlib.contextmanager
    def _file_on(self, name: str, root: str) -> Iterator[str]:
        try:
            path = self._remote.call(name, "ansible.builtin.tempfile", {"path": root, "prefix": ".npuops-"})["path"]
        except NpuOpsError as error:
            raise NpuOpsError(f"{name} cannot write in {root}: {error}. Check become, and the export.") from None
        try:
            yield path
        finally:
            self._remove(name, path)

    def _exists(self, name: str, path: str) -> bool:
        return self._remote.call(name, "ansible.builtin.stat", {"path": path, "get_mime": False})["stat"]["exists"]

    def _remove(self, name: str, path: str) -> None:
        with contextlib.suppress(Unreachable):
            self._remote.call(name, "ansible.builtin.file", {"path": path, "state": "absent"})


def _one_line(error: NpuOpsError) -> str:
    return " ".join(last_lines(str(error), 3).split())
