"""Copies an image's archive to the nodes that lack the image, and loads it there, side by side."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from ...module_utils.base.errors import InputError, NpuOpsError
from ...module_utils.base.parallel import as_they_finish
from ...module_utils.base.task import Result, Task
from ...module_utils.base.text import counted, name_list
from .remote import Remote

_LOAD = "npuops.ascend.hccl_image_load"


def distribute(task: Task, remote: Remote, inventory: Collection[str]) -> Result:
    hosts, reference = sorted({host.strip() for host in task.params["hosts"]}), task.params["reference"]
    unknown = sorted(set(hosts) - {*inventory, "localhost"})
    if unknown:
        raise InputError(f"The inventory has no host named {name_list(unknown)}. Correct hccl_image_nodes.")
    failures: dict[str, str] = {}

    def serve(host: str) -> bool:
        try:
            return _bring_to(host, task, remote)
        except NpuOpsError as error:
            failures[host] = str(error)
            return False

    loaded = set()
    for done, (position, lacked) in enumerate(as_they_finish(serve, hosts, remote.forks), 1):
        if lacked:
            loaded.add(hosts[position])
        if lacked and not task.check_mode:
            task.progress(f"{hosts[position]} has loaded the image ({done} of {len(hosts)}).")
    changed = sorted(loaded)
    result = {"changed": bool(changed), "changed_nodes": changed, "failed_nodes": failures}
    if failures:
        causes = name_list((f"{host}: {failures[host]}" for host in hosts if host in failures), 3)
        raise NpuOpsError(f"Cannot bring {reference} to {counted(len(failures), 'node')}. {causes}", **result)
    return {**result, "diff": {"before": dict.fromkeys(changed), "after": dict.fromkeys(changed, reference)}}


def _bring_to(host: str, task: Task, remote: Remote) -> bool:
    """Returns whether the node lacked the image."""
    images = {image["architecture"]: image for image in task.params["images"]}
    options = {name: task.params[name] for name in ("reference", "runtime", "timeout")}
    options["layers"] = {architecture: image["layers"] for architecture, image in images.items()}
    node = remote.call(host, _LOAD, options)
    if task.check_mode or not node["runtimes"]:
        return bool(node["runtimes"])
    # /tmp is often in memory.
    folder = remote.call(host, "ansible.builtin.tempfile", {"path": "/var/tmp", "state": "directory"})["path"]
    try:
        copy = {"src": images[node["architecture"]]["archive"], "dest": f"{folder}/image.tar", "mode": "0600"}
        remote.call(host, "ansible.builtin.copy", copy)
        remote.call(host, _LOAD, {**options, "src": copy["dest"]})
    except NpuOpsError:
        with contextlib.suppress(NpuOpsError):  # the first cause is the one to tell
            _remove(host, folder, remote)
        raise
    _remove(host, folder, remote)
    return True


def _remove(host: str, folder: str, remote: Remote) -> None:
    remote.call(host, "ansible.builtin.file", {"path": folder, "state": "absent"})
