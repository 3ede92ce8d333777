"""What the lab needs from the machine: Docker, a cache folder, free ports and the Kubernetes programs."""

from __future__ import annotations

import asyncio
import fcntl
import functools
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import docker

Json = dict[str, Any]
T = TypeVar("T")

SOURCE = Path(__file__).resolve().parents[1]
STANDINS = SOURCE / "standins"
PROJECT = SOURCE.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "npuops-lab"


class LabError(Exception):
    """A failure that is shown to the user as one message."""


def chosen_folder() -> Path:
    """Of the lab that inventories and scenarios use."""
    return Path(os.environ.get("NPUOPS_LAB") or PROJECT / ".lab")


def say(text: str) -> None:
    print(f"lab: {text}", file=sys.stderr, flush=True)


@functools.cache
def engine() -> Any:
    """The low-level Docker client."""
    if sys.platform != "linux":
        raise LabError("The lab needs Linux: it shares files and sockets with its containers.")
    try:
        return docker.from_env(timeout=300, max_pool_size=256).api
    except docker.errors.DockerException as error:
        raise LabError(
            f"The lab needs a running Docker engine that this user may use. Start it and try `docker info`. ({error})"
        ) from None


def has_image(name: str) -> bool:
    try:
        engine().inspect_image(name)
    except docker.errors.ImageNotFound:
        return False
    return True


@contextmanager
def cache_lock(name: str) -> Iterator[None]:
    """Let one instance fill a cache entry while the others wait."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def free_ports(*names: str) -> dict[str, int]:
    with ExitStack() as stack:
        return {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}


def conda_programs(name: str, *specs: str) -> Path:
    """The `bin` folder of these conda-forge packages, downloaded on first use."""
    prefix = CACHE / name
    with cache_lock(name):
        if not (prefix / "complete").exists():
            say(f"downloading {name}")
            try:
                asyncio.run(_install(list(specs), prefix))
            except Exception as error:  # rattler's errors share no base class
                raise LabError(f"Cannot download {name} from conda-forge: {error}") from None
            (prefix / "complete").touch()
    return prefix / "bin"


def kubernetes_programs(version: str) -> Path:
    return conda_programs(f"kubernetes-{version}", f"kubernetes-server {version}.*", "etcd")


async def _install(specs: list[str], prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=CACHE / "conda", show_progress=False)


def run_container(image: str, script: str, folder: Path, labels: dict[str, str], user: str = "0") -> None:
    """Run a shell script in a throw-away container that sees `folder` at the same path."""
    client = engine()
    config = client.create_host_config(binds=[f"{folder}:{folder}"], network_mode="none")
    container = client.create_container(
        image, ["sh", "-ec", script], working_dir=str(folder), user=user, labels=labels, host_config=config
    )
    try:
        client.start(container)
        if client.wait(container)["StatusCode"]:
            raise LabError(f"`{script}` failed: {client.logs(container).decode(errors='replace')}")
    finally:
        client.remove_container(container, force=True)


def wait_for(condition: Callable[[], T], what: str, timeout: float = 120) -> T:
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"Waited {timeout} s for {what}.")
        time.sleep(0.05)
    return value


@contextmanager
def short_path(path: Path) -> Iterator[str]:
    """A name for a Unix socket that fits its limit of 108 bytes, however deep the folder lies."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
