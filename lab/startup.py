"""Starting and removing an instance."""

from __future__ import annotations

import json
import os
import secrets
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict

import docker

from lab.base import processes
from lab.base.host import Json, LabError, engine, free_ports, kubernetes_programs, wait_for
from lab.base.instance import LABEL, UNPRIVILEGED_USER, Instance, Settings, write_file
from lab.infra import containers
from lab.infra.base_image import base_image
from lab.infra.control_plane import write_credentials
from lab.infra.registry import start_registry
from lab.standins.installers import NEW_CANN, driver_library, hccl_image, write_installers
from lab.standins.nodes import Node

KUBERNETES = "1.34"
_MARKER = ".npuops-lab"


def up(
    instance: Instance,
    nodes: Sequence[Node],
    settings: Settings,
    kubernetes: str = KUBERNETES,
    cann: str = NEW_CANN,
    mpi: str = "mpich",
    tied: bool = False,
) -> None:
    """Start afresh. A `tied` lab removes itself when the calling process ends."""
    down(instance)
    instance.folder.mkdir(parents=True, exist_ok=True)
    (instance.folder / _MARKER).touch()
    try:
        with ThreadPoolExecutor() as pool:
            programs, base = pool.submit(kubernetes_programs, kubernetes), base_image()
            registry = start_registry(instance.folder / "registry", instance.labels)
            state: Json = {
                "kubernetes": kubernetes,
                "programs": str(programs.result()),
                "base_image": base,
                "driver_library": str(driver_library(instance.labels)),
                "registry": registry,
                "nodes": [asdict(node) for node in nodes],
                "settings": asdict(settings),
                "owner": processes.identity(os.getpid()) if tied else None,
            }
            _start_daemon(instance, state)
            state["image"] = hccl_image(registry, cann, mpi)
        write_file(instance.folder / "lab.json", json.dumps(state, indent=2), 0o600)
        wait_for(lambda: _is_ready(instance), "the lab to start", 300)
    except BaseException:
        down(instance)
        raise


def down(instance: Instance) -> None:
    """Remove whatever is left of the instance, however it ended."""
    client, folder = engine(), instance.folder
    if folder.exists() and not (folder / _MARKER).exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LabError(f"{folder} is not a lab's folder, so it is left alone. Choose another with --dir.")
    processes.end_all(instance)
    wait_for(lambda: _remove_containers_and_network(instance), "the lab's network to go")
    for config in folder.glob("registry*/config.yml"):
        address = json.loads(config.read_text())["http"]["addr"]
        for image in client.images():
            for name in [*(image["RepoTags"] or []), *(image["RepoDigests"] or [])]:
                if name.startswith(f"{address}/"):
                    with suppress(docker.errors.APIError):
                        client.remove_image(name)
    if folder.exists():
        has_state = (folder / "lab.json").exists()
        containers.remove_folder(instance, instance.state["base_image"] if has_state else "", folder)


def _remove_containers_and_network(instance: Instance) -> bool:
    """False if a container that was still being made got in the way."""
    # Training containers on the SSH hosts carry the lab's name instead of its label.
    for container in engine().containers(all=True, quiet=True, filters={"name": f"^/?{instance.name}-"}):
        containers.remove(container["Id"])
    containers.remove_labelled(instance)
    try:
        for network in engine().networks(filters={"label": f"{LABEL}={instance.name}"}):
            engine().remove_network(network["Id"])
    except docker.errors.APIError:
        return False
    return True


def _start_daemon(instance: Instance, state: Json) -> None:
    state["ports"] = free_ports("etcd", "etcd_peer", "api", "kubelet", "webhooks")
    state["server"] = f"https://127.0.0.1:{state['ports']['api']}"
    state["tokens"] = {user: secrets.token_hex(16) for user in ("admin", UNPRIVILEGED_USER)}
    write_file(instance.folder / "lab.json", json.dumps(state, indent=2), 0o600)
    write_credentials(instance, state)
    instance.shared.mkdir()
    write_installers(instance.folder / "installers")
    instance.faults_file.write_text("[]\n")
    instance.runs_file.touch()
    engine().create_network(instance.name, internal=True, labels=instance.labels)
    processes.spawn(instance, "daemon", [sys.executable, "-m", "lab.daemon", str(instance.folder)])


def _is_ready(instance: Instance) -> bool:
    if "daemon" not in processes.running(instance):
        raise LabError(f"The lab did not start:\n{(instance.folder / 'logs/daemon.log').read_text()[-3000:]}")
    return instance.control_socket.exists()
