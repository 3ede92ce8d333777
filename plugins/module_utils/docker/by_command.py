"""The engine through the docker command, which is all that an air-gapped node has."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
from typing import Any, Mapping

from ..base.errors import NpuOpsError
from ..shell.local import shell_in_container
from ..shell.script import Finished
from .cli import Program, docker_for
from .client import Container, Engine, Refused
from .spec import Spec, create_arguments, multiline_variables

_FLAGS = {"docker_host": "--host", "ca_path": "--tlscacert", "client_cert": "--tlscert", "client_key": "--tlskey"}
_ANSWER = re.compile(r"(?:Error response from daemon: |Error: (?=No such ))(.*)")


class CommandEngine(Engine):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        if not shutil.which("docker"):
            raise NpuOpsError(
                "This host has no `docker` command. Install it, or install the Docker SDK for Python (5.0 or later) "
                "and give a docker_host that is unix://path or tcp://host:port."
            )
        flags = [f"{flag}={options[name]}" for name, flag in _FLAGS.items() if options.get(name)]
        flags += ["--tlsverify"] if options.get("validate_certs") else ["--tls"] if options.get("tls") else []
        self._flags = flags
        self._command = ["docker", *flags]

    def runtimes(self) -> list[str]:
        # With a format, `docker info` exits 0 even if no engine answers.
        self._run("ask the Docker engine", "version")
        return list(json.loads(self._run("ask the Docker engine", "info", "--format={{json .Runtimes}}")) or ())

    def _pull(self, image: str, username: str | None, password: str | None, seconds: int) -> None:
        with docker_for(image, username, password, seconds) as docker:
            self._run(f"pull {image}", "pull", "--", image, seconds=seconds, environment=docker.environment)

    def tag(self, image: str, tag: str) -> None:
        self._run(f"tag {image}", "tag", "--", image, tag)

    def create(self, name: str, spec: Spec) -> str:
        with tempfile.NamedTemporaryFile() as env_file:
            arguments = create_arguments(name, spec, env_file.name)
            return self._run(f"create {name}", *arguments, environment=multiline_variables(spec)).strip()

    def start(self, name: str) -> None:
        self._run(f"start {name}", "start", name)

    def stop(self, name: str, seconds: int) -> None:
        self._run(f"stop {name}", "stop", "-t", str(seconds), name, seconds=self.timeout + seconds)

    def rename(self, name: str, new_name: str) -> None:
        self._run(f"rename {name}", "rename", name, new_name)

    def top(self, name: str, columns: str) -> str:
        return self._run(f"list the processes of {name}", "top", name, "-eo", columns)

    def logs(self, name: str, lines: int) -> str:
        return self._run(f"read the log of {name}", "logs", f"--tail={lines}", name)

    def _ids(self, only_running: bool) -> list[str]:
        which = [] if only_running else ["--all"]
        return self._run("ask the Docker engine", "ps", "--quiet", "--no-trunc", *which).split()

    def _inspect(self, names: list[str]) -> list[Container]:
        try:
            return json.loads(self._run("ask the Docker engine", "container", "inspect", "--", *names))
        except Refused as error:
            if not error.is_gone:
                raise
        return [found for name in names for found in self._inspect([name])] if len(names) > 1 else []

    def _image_id(self, image: str) -> str:
        return self._run("ask the Docker engine", "image", "inspect", "--format={{.Id}}", "--", image).strip()

    def _remove(self, name: str) -> None:
        self._run("remove the container", "rm", "--force", name)

    def _execute(self, name: str, script: str, seconds: float) -> Finished:
        return shell_in_container(name, flags=self._flags)(script, seconds)

    def _answers(self) -> bool:
        return Program(self._command, self.timeout).answers("version")

    def _run(self, doing: str, *arguments: str, seconds: int = 0, environment: Mapping[str, str] | None = None) -> str:
        try:
            done = Program(self._command, seconds or self.timeout, environment).attempt(*arguments)
        except NpuOpsError:
            raise self._too_slow(doing, seconds or self.timeout) from None
        if not done.returncode:
            return done.stdout
        answer = _ANSWER.search(done.stderr)
        # An "EOF" may be the engine's own end, or the registry's in the middle of a pull.
        if not answer and not self._answers():
            raise self._no_answer(doing, done.stderr)
        raise Refused(doing, answer.group(1) if answer else done.stderr or done.stdout)
