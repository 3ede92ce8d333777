"""Debian's docker-registry, in a container that listens on this machine."""

from __future__ import annotations

import json
import os
import socket
from pathlib import Path

from lab.base.host import CACHE, Json, engine, free_ports, wait_for
from lab.infra.base_image import base_image

USERNAME = "lab"
PASSWORD = "lab-registry-password"
_HTPASSWD = "lab:$2b$04$cqQy5BExpU67JQGwDPuTH.2Ip0KOJaAv4wunUmGz0EIEpd5/MyZfu\n"
_TAGS = "docker/registry/v2/repositories/hccl-test/_manifests"


def start_registry(
    folder: Path,
    labels: dict[str, str],
    login: bool = False,
    tls: Path | None = None,
    host: str = "127.0.0.1",
) -> str:
    """Return its host and port. `tls` is a folder with tls.crt and tls.key."""
    port = free_ports("registry")["registry"]
    config: Json = {
        "version": "0.1",
        "log": {"level": "error"},
        "storage": {"filesystem": {"rootdirectory": "/storage"}},
        "http": {"addr": f"{host}:{port}"},
    }
    # Pushing the base's layer takes half a minute, so all registries share one storage,
    # except for the tags of the repository hccl-test.
    for needed in (folder / "tags", CACHE / "registry" / _TAGS):
        needed.mkdir(parents=True, exist_ok=True)
    binds = [f"{folder}:/registry", f"{CACHE}/registry:/storage", f"{folder}/tags:/storage/{_TAGS}"]
    if login:
        (folder / "htpasswd").write_text(_HTPASSWD)
        config["auth"] = {"htpasswd": {"realm": "lab", "path": "/registry/htpasswd"}}
    if tls:
        binds.append(f"{tls}:/tls:ro")
        config["http"]["tls"] = {"certificate": "/tls/tls.crt", "key": "/tls/tls.key"}
    (folder / "config.yml").write_text(json.dumps(config))
    container = engine().create_container(
        base_image(),
        ["docker-registry", "serve", "/registry/config.yml"],
        user=f"{os.getuid()}:{os.getgid()}",
        labels=labels,
        host_config=engine().create_host_config(binds=binds, network_mode="host"),
    )
    engine().start(container)
    wait_for(lambda: _listens(host, port), "the registry to listen")
    return f"{host}:{port}"


def _listens(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0
