"""Pulls images as a kubelet on a site with no internet: only registries on this machine answer."""

from __future__ import annotations

import asyncio
import base64
import json

import docker

from lab.base.host import Json, engine, has_image
from lab.infra import containers
from lab.infra.world import World


class PullError(Exception):
    pass


class Images:
    def __init__(self, world: World) -> None:
        self._world = world
        self._pulls: dict[str, asyncio.Task[None]] = {}

    async def ensure(self, pod: Json, container: Json) -> None:
        image, policy = container["image"], container["imagePullPolicy"]
        registry = image.partition("/")[0]
        if self._world.settings.failing_nodes.get(pod["spec"]["nodeName"]) == "image":
            raise PullError(f"Error response from daemon: Get https://{registry}/v2/: net/http: TLS handshake timeout")
        if policy != "Always" and await containers.call(has_image, image):
            return
        if policy == "Never":
            raise PullError(f'Container image "{image}" is not present with pull policy of Never')
        if not registry.startswith("127.0.0.1:"):
            host = registry if "/" in image and "." in registry else "registry-1.docker.io"
            raise PullError(
                f"Error response from daemon: Get https://{host}/v2/: dial tcp: lookup {host}: no such host"
            )
        login = self._login(pod, registry)
        key = repr((image, login))
        if key not in self._pulls or self._pulls[key].done():
            self._pulls[key] = asyncio.create_task(asyncio.to_thread(_pull, image, login))
        await asyncio.shield(self._pulls[key])

    def _login(self, pod: Json, registry: str) -> Json:
        for reference in pod["spec"].get("imagePullSecrets", []):
            secret = self._world.cluster.get("secrets", pod["metadata"]["namespace"], reference["name"]) or {}
            if secret.get("type") == "kubernetes.io/dockerconfigjson":
                logins = json.loads(base64.b64decode(secret["data"][".dockerconfigjson"])).get("auths", {})
                if registry in logins:
                    return docker.auth.AuthConfig.parse_auth(logins)[registry]
        return {}


def _pull(image: str, login: Json) -> None:
    name, at, digest = image.partition("@")
    wanted = docker.utils.parse_repository_tag(name)[0] + at + digest if digest else image
    try:
        for step in engine().pull(wanted, auth_config=login, stream=True, decode=True):
            if "error" in step:
                raise PullError(step["error"])
    except docker.errors.APIError as error:
        raise PullError(f"Error response from daemon: {error.explanation}") from None
