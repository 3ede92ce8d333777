"""The engine through the Docker SDK, which needs no docker command."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import socket
import struct
import time
from typing import Any, Iterator, Mapping

from ansible.module_utils.common.text.converters import to_text

from ..base.parallel import as_they_finish
from ..shell.script import Capture, Finished, bash_reading
from .client import Container, Engine, Refused
from .limits_and_ports import parse_ports, parse_ulimits
from .spec import Spec, bind_mount, labels_for

try:
    import docker
    from docker.errors import APIError, DockerException
    from docker.utils import parse_repository_tag
    from docker.utils.config import load_general_config
    from requests.exceptions import InvalidURL
    from urllib3.exceptions import HTTPError

    HAS_SDK = int(docker.__version__.split(".")[0]) >= 5
except ImportError:
    HAS_SDK = False

_FRAME = struct.Struct(">4xL")  # what precedes each piece of an exec's output


class BrokenSdk(Exception):
    """It imports, but cannot send a request with the requests or urllib3 that this host has."""


class SdkEngine(Engine):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        with self._trying("ask the Docker engine"):
            self._api = self._client(options, self._api_version(options))

    def runtimes(self) -> list[str]:
        with self._trying("ask the Docker engine"):
            return list(self._api.info().get("Runtimes") or ())

    def _pull(self, image: str, username: str | None, password: str | None, seconds: int) -> None:
        doing, deadline = f"pull {image}", time.monotonic() + seconds

        def follow(login: dict[str, Any] | None) -> None:
            with self._trying(doing):
                for event in self._api.pull(image, stream=True, decode=True, auth_config=login):
                    if "error" in event:
                        raise Refused(doing, event["error"])

        def give_up_when_late() -> None:
            if time.monotonic() > deadline:
                raise self._too_slow(doing, seconds)

        # In a thread, because the SDK waits for a pull without any limit.
        login = {"username": username, "password": password} if username else None
        list(as_they_finish(follow, [login], on_quiet=give_up_when_late))

    def tag(self, image: str, tag: str) -> None:
        with self._trying(f"tag {image}"):
            self._api.tag(image, *parse_repository_tag(tag), force=True)

    def create(self, name: str, spec: Spec) -> str:
        host = _host_config(spec)
        with self._trying(f"create {name}"):
            return self._api.create_container(
                spec["image"],
                spec["command"] or None,
                name=name,
                entrypoint=None if spec["entrypoint"] is None else [spec["entrypoint"]],
                user=spec["user"],
                working_dir=spec["working_dir"],
                environment=spec["env"],
                labels=labels_for(name, spec),
                ports=[tuple(port.split("/")) for port in host["PortBindings"]],
                stdin_open=True,
                tty=True,
                host_config=host,
            )["Id"]

    def start(self, name: str) -> None:
        with self._trying(f"start {name}"):
            self._api.start(name)

    def stop(self, name: str, seconds: int) -> None:
        with self._trying(f"stop {name}", self.timeout + seconds):
            self._api.stop(name, seconds)

    def rename(self, name: str, new_name: str) -> None:
        with self._trying(f"rename {name}"):
            self._api.rename(name, new_name)

    def top(self, name: str, columns: str) -> str:
        with self._trying(f"list the processes of {name}"):
            table = self._api.top(name, f"-eo {columns}")
        return "\n".join(" ".join(row) for row in (table["Titles"], *(table["Processes"] or ())))

    def logs(self, name: str, lines: int) -> str:
        with self._trying(f"read the log of {name}"):
            return to_text(self._api.logs(name, tail=lines), errors="replace")

    def _ids(self, only_running: bool) -> list[str]:
        with self._trying("ask the Docker engine"):
            found = self._api.containers(all=not only_running)
        return [container["Id"] for container in found]

    def _inspect(self, names: list[str]) -> list[Container]:
        found = []
        for name in names:
            with self._unless_gone(), self._trying("ask the Docker engine"):
                found.append(self._api.inspect_container(name))
        return found

    def _image_id(self, image: str) -> str:
        with self._trying("ask the Docker engine"):
            return self._api.inspect_image(image)["Id"]

    def _remove(self, name: str) -> None:
        with self._trying("remove the container"):
            self._api.remove_container(name, force=True)

    def _execute(self, name: str, script: str, seconds: float) -> Finished:
        capture, deadline = Capture(), time.monotonic() + seconds
        try:
            with self._trying(f"run a command in {name}"):
                process = self._api.exec_create(name, bash_reading(script.encode()), stdin=True)
                stream = self._api.exec_start(process, socket=True)
                # The response first: Python 3.13 complains when it finds the socket closed under it.
                with contextlib.closing(stream), contextlib.closing(getattr(stream, "_response", stream)):
                    _talk(getattr(stream, "_sock", stream), script.encode(), capture, deadline)
                while time.monotonic() < deadline:
                    state = self._api.exec_inspect(process)
                    if not state["Running"]:
                        return capture.finished(state["ExitCode"])
                    time.sleep(0.05)
        except Refused as error:
            return capture.finished(None, str(error))
        return capture.finished(None, f"it did not end within {seconds:.0f} s")

    def _api_version(self, options: Mapping[str, Any]) -> str:
        with self._client(options, docker.constants.MINIMUM_DOCKER_API_VERSION) as client:
            try:
                return client.version(api_version=False).get("ApiVersion")
            except (InvalidURL, TypeError) as error:
                # No engine causes these: an old SDK does, with requests 2.32 or with urllib3 2.
                raise BrokenSdk from error

    def _client(self, options: Mapping[str, Any], version: str) -> Any:
        client = docker.APIClient(self.address, version, self.timeout, _tls(options))
        # Otherwise REQUESTS_CA_BUNDLE would take the place of ca_path.
        client.request = functools.partial(client.request, verify=client.verify)
        return client

    @contextlib.contextmanager
    def _trying(self, doing: str, seconds: int = 0) -> Iterator[None]:
        try:
            yield
        except APIError as error:
            raise Refused(doing, str(error.explanation or error)) from None
        except (DockerException, HTTPError, OSError, TypeError, ValueError) as error:
            if "timed out" in str(error):
                raise self._too_slow(doing, seconds or self.timeout) from None
            if isinstance(error, (HTTPError, OSError)):
                raise self._no_answer(doing, str(error)) from None
            raise Refused(doing, str(error)) from None


def can_reach(address: str | None) -> bool:
    """ssh:// and contexts are left to the docker command."""
    if address:
        return bool(re.fullmatch(r"unix:///.+|tcp://[^/]+:[0-9]+/?", address))
    return (os.environ.get("DOCKER_CONTEXT") or load_general_config().get("currentContext") or "default") == "default"


def _tls(options: Mapping[str, Any]) -> Any:
    """With the docker command's defaults."""
    verify = bool(options.get("validate_certs") or os.environ.get("DOCKER_TLS_VERIFY"))
    if not (verify or options.get("tls") or os.environ.get("DOCKER_TLS")):
        return False
    folder = os.environ.get("DOCKER_CERT_PATH") or os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker")
    ca, cert, key = (
        options.get(option) or os.path.join(folder, file)
        for option, file in (("ca_path", "ca.pem"), ("client_cert", "cert.pem"), ("client_key", "key.pem"))
    )
    own = (cert, key) if options.get("client_cert") or os.path.exists(cert) else None
    return docker.tls.TLSConfig(client_cert=own, ca_cert=ca, verify=verify)


def _host_config(spec: Spec) -> dict[str, Any]:
    ports: dict[str, list[dict[str, str]]] = {}
    for address, outside, inside in parse_ports(spec["ports"]):
        ports.setdefault(inside, []).append({"HostIp": address, "HostPort": outside})
    binds = {volume: bind_mount(volume) for volume in spec["volumes"]}
    return {
        "Binds": [volume for volume, bind in binds.items() if not bind],
        "Mounts": [
            {"Type": "bind", "Source": source, "Target": target, "ReadOnly": read_only}
            for source, target, read_only in filter(None, binds.values())
        ],
        "Devices": docker.utils.parse_devices(spec["devices"] + spec["more_devices"]),
        "GroupAdd": [str(group) for group in spec["groups"]],
        "IpcMode": spec["ipc_mode"] or "",
        "NetworkMode": spec["network_mode"] or "default",
        "PortBindings": ports,
        "Privileged": spec["privileged"],
        "RestartPolicy": {"Name": spec["restart_policy"]},
        "Runtime": "ascend" if spec["ascend_runtime"] else "",
        "ShmSize": spec["shm_size"] or 0,
        "Ulimits": [{"Name": name, "Soft": soft, "Hard": hard} for name, soft, hard in parse_ulimits(spec["ulimits"])],
    }


def _talk(connection: socket.socket, script: bytes, capture: Capture, deadline: float) -> None:
    """Until the output ends or the time is up. The SDK's own reader knows no deadline."""
    unread = b""
    with contextlib.suppress(socket.timeout, ConnectionError):
        connection.settimeout(max(0.01, deadline - time.monotonic()))
        connection.sendall(script)
        while time.monotonic() < deadline:
            connection.settimeout(max(0.01, deadline - time.monotonic()))
            chunk = connection.recv(65536)
            if not chunk:
                return
            unread += chunk
            while len(unread) >= _FRAME.size:
                end = _FRAME.size + _FRAME.unpack_from(unread)[0]
                if len(unread) < end:
                    break
                capture.add(unread[_FRAME.size : end])
                unread = unread[end:]
