"""What we ask of a host's Docker engine, and how it fails, whichever way `connect` reaches it."""

from __future__ import annotations

import contextlib
import os
import re
from abc import ABC, abstractmethod
from typing import Any, Dict, Iterator, Mapping

from ..base.errors import NpuOpsError
from ..base.text import last_lines
from ..shell.script import Finished, Shell

Container = Dict[str, Any]

_GONE = re.compile(r"no such (container|object|image)|already in progress", re.IGNORECASE)


def address_of(options: Mapping[str, Any]) -> str | None:
    return options.get("docker_host") or os.environ.get("DOCKER_HOST") or None


class Refused(NpuOpsError):
    """The engine answered, and said no."""

    def __init__(self, doing: str, reason: str) -> None:
        super().__init__(f"Cannot {doing}: {last_lines(reason, 5)}")
        self.is_gone = bool(_GONE.search(reason))


class Engine(ABC):
    """A container is given by its name or its id. Every failure is an NpuOpsError."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.address = address_of(options)
        self.timeout: int = options.get("timeout") or 120

    def container(self, name: str) -> Container | None:
        # Docker also takes the start of an id for a name.
        return next((found for found in self._inspect([name]) if found["Name"] == f"/{name}"), None)

    def containers(self, only_running: bool = False) -> list[Container]:
        """A paused or restarting container counts as running: it keeps its NPUs."""
        ids = self._ids(only_running)
        return self._inspect(ids) if ids else []

    def image_id(self, image: str) -> str | None:
        with self._unless_gone():
            return self._image_id(image)
        return None

    def pull(self, image: str, username: str | None, password: str | None, seconds: int) -> None:
        """The login is stored nowhere. Without one, the user's own applies."""
        try:
            self._pull(image, username, password, seconds)
        except Refused as error:
            raise NpuOpsError(f"{error}\nCheck the name, the login, and that this host reaches the registry.") from None

    def remove(self, name: str) -> None:
        with self._unless_gone():
            self._remove(name)

    def shell(self, name: str) -> Shell:
        """It raises if the engine or the container goes away, so that half an output is never taken for a fault."""

        def run(script: str, seconds: float) -> Finished:
            finished = self._execute(name, script, seconds)
            if finished.exit_code != 0 and not any(found["State"]["Running"] for found in self._inspect([name])):
                raise NpuOpsError(f"The container {name} is not running any more. Look at `docker logs {name}`.")
            return finished

        return run

    @abstractmethod
    def runtimes(self) -> list[str]: ...

    @abstractmethod
    def tag(self, image: str, tag: str) -> None: ...

    @abstractmethod
    def create(self, name: str, spec: dict[str, Any]) -> str:
        """From what `spec.describe` gives. Returns the id."""

    @abstractmethod
    def start(self, name: str) -> None: ...

    @abstractmethod
    def stop(self, name: str, seconds: int) -> None: ...

    @abstractmethod
    def rename(self, name: str, new_name: str) -> None: ...

    @abstractmethod
    def top(self, name: str, columns: str) -> str:
        """As `ps -eo <columns>` prints it."""

    @abstractmethod
    def logs(self, name: str, lines: int) -> str: ...

    @abstractmethod
    def _ids(self, only_running: bool) -> list[str]: ...

    @abstractmethod
    def _inspect(self, names: list[str]) -> list[Container]:
        """Without those that do not exist."""

    @abstractmethod
    def _image_id(self, image: str) -> str: ...

    @abstractmethod
    def _pull(self, image: str, username: str | None, password: str | None, seconds: int) -> None: ...

    @abstractmethod
    def _remove(self, name: str) -> None: ...

    @abstractmethod
    def _execute(self, name: str, script: str, seconds: float) -> Finished: ...

    @contextlib.contextmanager
    def _unless_gone(self) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            if not error.is_gone:
                raise

    def _no_answer(self, doing: str, detail: str) -> NpuOpsError:
        engine = f"the engine at {self.address}" if self.address else "the engine"
        if re.search(r"ssh://|certificate|\btls:|SSLError", f"{self.address} {detail}"):
            return NpuOpsError(f"Cannot {doing}: the connection to {engine} failed: {last_lines(detail, 3)}")
        if "permission denied" in detail.lower():
            return NpuOpsError(f"Cannot {doing}: this user may not use {engine}. Use become, or the group docker.")
        return NpuOpsError(f"Cannot {doing}: {engine} does not answer. Check that Docker runs, and docker_host.")

    def _too_slow(self, doing: str, seconds: int) -> NpuOpsError:
        return NpuOpsError(f"Cannot {doing}: Docker did not finish within the timeout of {seconds} s.")


def labels_of(container: Container) -> dict[str, str]:
    return container["Config"].get("Labels") or {}


def environment_of(container: Container) -> dict[str, str]:
    return {line.partition("=")[0]: line.partition("=")[2] for line in container["Config"].get("Env") or ()}


def npus_of(container: Container, device_dir: str) -> list[int]:
    """The physical ids that it was given, as devices or through the Ascend runtime."""
    host, ids = container["HostConfig"], set()
    for device in host.get("Devices") or ():
        folder, name = os.path.split(os.path.normpath(device["PathOnHost"]))
        if folder == os.path.normpath(device_dir) and re.fullmatch(r"davinci[0-9]+", name):
            ids.add(int(name[len("davinci") :]))
    if host.get("Runtime") == "ascend":
        for part in environment_of(container).get("ASCEND_VISIBLE_DEVICES", "").split(","):
            match = re.fullmatch(r"(?:[A-Za-z]\w*-)?([0-9]{1,4})(?:-([0-9]{1,4}))?", part.strip())
            if match:
                ids.update(range(int(match.group(1)), int(match.group(2) or match.group(1)) + 1))
    return sorted(ids)
