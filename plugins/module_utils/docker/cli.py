"""The docker and ctr commands. Build hosts and nodes have these, and often no Docker SDK."""

from __future__ import annotations

import base64
import json
import os
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ContextManager, Iterator, Mapping, Sequence

from ..base.errors import NpuOpsError
from ..base.process import run_process
from ..base.text import last_lines
from .references import registry_of

_DOCKER_SETTINGS = {
    "DOCKER_CLI_EXPERIMENTAL": "enabled",  # before Docker 20.10, `docker manifest` is hidden without this
    # With attestations an image is an index, which `docker manifest` can neither name nor join to another.
    "BUILDX_NO_DEFAULT_ATTESTATIONS": "1",
}


@dataclass(frozen=True)
class Answer:
    returncode: int
    stdout: str
    stderr: str


def _text(output: bytes) -> str:
    """A progress bar's carriage returns become line ends."""
    return output.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")


class Program:
    def __init__(self, command: Sequence[str], timeout: int, environment: Mapping[str, str] | None = None) -> None:
        self.command = list(command)
        self.timeout = timeout
        self.environment = dict(environment or {})

    def attempt(self, *arguments: str, stdin: str = "", merge: bool = False) -> Answer:
        try:
            done = run_process(
                [*self.command, *arguments],
                self.timeout,
                stdin=stdin.encode(),
                merge_stderr=merge,
                environment=self.environment,
            )
        except FileNotFoundError:
            raise NpuOpsError(
                f"This host has no `{self.command[0]}` command. Install it, or use another host."
            ) from None
        if done.exit_code is None:
            printed = last_lines(_text(done.stdout))
            raise NpuOpsError(
                f"`{self.command[0]} {arguments[0]}` did not end within the timeout of {self.timeout} s.\n{printed}"
            )
        return Answer(done.exit_code, _text(done.stdout), _text(done.stderr))

    def run(self, doing: str, *arguments: str, stdin: str = "") -> str:
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode:
            raise NpuOpsError(f"Cannot {doing}:\n{last_lines(done.stderr or done.stdout, 15)}")
        return done.stdout

    def answers(self, *arguments: str) -> bool:
        return bool(shutil.which(self.command[0])) and self.attempt(*arguments).returncode == 0


class Docker(Program):
    def __init__(self, timeout: int, environment: Mapping[str, str] | None = None) -> None:
        super().__init__(["docker"], timeout, {**_DOCKER_SETTINGS, **(environment or {})})

    def image(self, name: str) -> dict[str, Any] | None:
        done = self.attempt("image", "inspect", name)
        return None if done.returncode else json.loads(done.stdout)[0]

    def manifest_options(self, name: str) -> list[str]:
        """`docker manifest` runs in the client, which does not know the registries that the engine trusts."""
        registry = registry_of(name)
        settings = json.loads(self.run("ask the Docker engine", "info", "--format", "{{json .RegistryConfig}}")) or {}
        listed = (settings.get("IndexConfigs") or {}).get(registry, {}).get("Secure") is False
        return ["--insecure"] if listed or registry.startswith(("127.", "localhost:")) else []

    def published(self, reference: str) -> list[dict[str, Any]]:
        """The registry's manifests under a tag, one for each platform; none if it does not have the tag."""
        done = self.attempt("manifest", "inspect", "--verbose", *self.manifest_options(reference), reference)
        found = [] if done.returncode else json.loads(done.stdout)
        return found if isinstance(found, list) else [found]


def registry_login(name: str, username: str, password: str) -> dict[str, Any]:
    """The `auths` entry of a Docker configuration or a pull secret."""
    registry = registry_of(name)
    key = "https://index.docker.io/v1/" if registry == "docker.io" else registry
    return {key: {"auth": base64.b64encode(f"{username}:{password}".encode()).decode()}}


@contextmanager
def docker_for(image: str, username: str | None, password: str | None, timeout: int) -> Iterator[Docker]:
    """Docker, logged in for this task alone: the user's own configuration is read but never written."""
    if not username:
        yield Docker(timeout)
        return
    own = os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker")
    with tempfile.TemporaryDirectory() as folder:
        for entry in ("cli-plugins", "contexts"):
            if os.path.isdir(os.path.join(own, entry)):
                os.symlink(os.path.join(own, entry), os.path.join(folder, entry))
        try:
            with open(os.path.join(own, "config.json"), encoding="utf-8") as file:
                config = json.load(file)
        except (OSError, ValueError):
            config = {}
        login = registry_login(image, username, password or "")
        # A credential helper would be asked instead of `auths`.
        config.pop("credsStore", None)
        config["credHelpers"] = {host: to for host, to in config.get("credHelpers", {}).items() if host not in login}
        config["auths"] = {**config.get("auths", {}), **login}
        with open(os.path.join(folder, "config.json"), "w", encoding="utf-8") as file:
            json.dump(config, file)
        yield Docker(timeout, {"DOCKER_CONFIG": folder})


def docker_of_task(params: Mapping[str, Any]) -> ContextManager[Docker]:
    """From the options of the doc fragment `image_registry`."""
    return docker_for(params["name"], params["registry_username"], params["registry_password"], params["timeout"])
