"""Wires a container outside Kubernetes to the shared storage, doing the kubelet's part too."""

from __future__ import annotations

import os
import socket
import stat
from dataclasses import dataclass
from typing import Any, Mapping

from ...base.errors import InputError
from ...jobs.log_mounts import VARIABLES, Storage, capturing
from ...logs.layout import APP_LOG, IN_CONTAINER, PERF_DIR, folder_name
from ...logs.tree import Access, ensure_folder


@dataclass(frozen=True)
class ContainerLogs:
    top: str
    job: str
    node: str
    perf_dir: str | None

    @classmethod
    def parse(cls, given: Any, name: str) -> ContainerLogs:
        settings = dict(given) if isinstance(given, Mapping) else {"root": given}
        node = folder_name(settings.pop("node", None) or socket.gethostname(), "shared_logs.node")
        storage = Storage.parse(settings, name)
        if storage.claim or storage.nfs_server:
            raise InputError(
                "shared_logs: outside Kubernetes, mount the storage on the host and give its path as root."
            )
        if storage.create:
            raise InputError("shared_logs.create is for Kubernetes. On a host, run the role shared_logs instead.")
        top = f"{storage.root}/{APP_LOG}"
        if not os.path.isdir(top):
            raise InputError(f"shared_logs: {top} is missing. Mount the storage, and run the role shared_logs.")
        return cls(top, storage.job, node, storage.perf_dir)

    def wired(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        """`spec` is a container's, as docker.spec describes it."""
        command = [spec["entrypoint"], *spec["command"]] if spec["entrypoint"] else spec["command"]
        if not command:
            raise InputError("shared_logs must wrap the container's command. Give command.")
        words, volumes = capturing(command), [f"{self.top}/{self.job}/{self.node}:{IN_CONTAINER}:rw"]
        volumes += [f"{self.perf_dir}:{PERF_DIR}:rw"] if self.perf_dir else []
        return {
            **spec,
            **({"entrypoint": words[0], "command": words[1:]} if spec["entrypoint"] else {"command": words}),
            "env": {**spec["env"], **VARIABLES},
            "volumes": spec["volumes"] + volumes,
        }

    def make_folders(self) -> None:
        found = os.stat(self.top)
        access = Access(stat.S_IMODE(found.st_mode))
        for path in (f"{self.top}/{self.job}", f"{self.top}/{self.job}/{self.node}", self.perf_dir):
            if path and (os.path.islink(path) or not os.path.isdir(path)):
                ensure_folder(path, access, check_mode=False)
