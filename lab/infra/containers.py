"""Docker, for code that runs in the event loop."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker

from lab.base.host import T, engine, run_container, wait_for
from lab.base.instance import LABEL, Instance

# Nothing listens there, so a name that /etc/hosts lacks fails at once.
NO_DNS = "nameserver 127.0.0.1\noptions attempts:1 timeout:1\n"


async def call(function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """A cancelled caller still waits for the call, so its clean-up sees every container that was made."""
    work = asyncio.ensure_future(asyncio.to_thread(function, *arguments, **options))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.wait([work])
        raise


def start_idle(instance: Instance, image: str, hostname: str, labels: dict[str, str], **host: Any) -> tuple[str, str]:
    """A container that holds a network namespace on the lab's network. Returns its id and address."""
    config = engine().create_host_config(network_mode=instance.name, **host)
    container = engine().create_container(
        image, ["sleep", "infinity"], hostname=hostname, labels={**instance.labels, **labels}, host_config=config
    )["Id"]
    engine().start(container)
    return container, engine().inspect_container(container)["NetworkSettings"]["Networks"][instance.name]["IPAddress"]


def run_inside(container: str, command: list[str]) -> tuple[int, str]:
    execution = engine().exec_create(container, command)
    output = engine().exec_start(execution)
    return engine().exec_inspect(execution)["ExitCode"], output.decode(errors="replace")


def remove(container: str) -> None:
    with suppress(docker.errors.APIError):  # gone, or being removed
        engine().remove_container(container, force=True, v=True)


def remove_labelled(instance: Instance, *labels: str) -> None:
    def none_left() -> bool:
        found = engine().containers(all=True, quiet=True, filters={"label": [f"{LABEL}={instance.name}", *labels]})
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(remove, [container["Id"] for container in found]))
        return not found

    wait_for(none_left, "the lab's containers to go")


def as_root(instance: Instance, image: str, script: str, folder: Path) -> None:
    """Do to a folder what the kubelet would do as root. Not needed where this user is root."""
    if os.geteuid():
        run_container(image, script, folder, instance.labels)


def empty_folder(instance: Instance, image: str, folder: Path) -> None:
    """Containers leave files that only root can remove."""
    script = "find . -mindepth 1 -delete"
    if subprocess.run(script.split(), cwd=folder, capture_output=True, check=False).returncode:
        as_root(instance, image, script, folder)


def remove_folder(instance: Instance, image: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        empty_folder(instance, image, folder)
        shutil.rmtree(folder, ignore_errors=True)
