"""The kubelet's port, where the API server asks for exec and logs."""

from __future__ import annotations

import asyncio
import importlib
import json
import socket
import struct
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

import docker
from aiohttp import WSMsgType, web

from lab.base.host import Json, engine
from lab.infra.world import World
from lab.standins.fabric_service import FabricService
from lab.standins.kubelet.agent import Kubelet
from lab.standins.kubelet.container import Container
from lab.standins.kubelet.pod import PodRunner

STDIN, STDOUT, STDERR, STATUS, CLOSE = 0, 1, 2, 3, 255


@dataclass
class Exec:
    """A command sent to a pod. For a container-less pod, `async def handler(call: Exec) -> int` answers it."""

    world: World
    fabric: FabricService
    pod: Json
    command: list[str]
    _stream: web.WebSocketResponse

    async def stdin(self) -> AsyncIterator[bytes]:
        async for message in self._stream:
            if message.type in (WSMsgType.BINARY, WSMsgType.TEXT):
                data = message.data.encode() if isinstance(message.data, str) else message.data
                if data == bytes([CLOSE, STDIN]):
                    return
                if data[:1] == bytes([STDIN]):
                    yield data[1:]

    async def write(self, data: bytes, channel: int = STDOUT) -> None:
        await self._stream.send_bytes(bytes([channel]) + data)


class KubeletServer:
    def __init__(self, world: World, kubelet: Kubelet, fabric: FabricService) -> None:
        self._world, self._kubelet, self._fabric = world, kubelet, fabric
        self.app = web.Application()
        self.app.router.add_route("*", "/exec/{namespace}/{pod}/{container}", self._exec)
        self.app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._logs)

    def _find(self, request: web.Request) -> tuple[PodRunner, Container]:
        path = request.match_info
        runner = self._kubelet.runner_of(path["namespace"], path["pod"])
        for container in runner.init_containers + runner.containers if runner else []:
            if runner and container.spec["name"] == path["container"]:
                return runner, container
        raise web.HTTPNotFound(text="pod does not exist")

    async def _exec(self, request: web.Request) -> web.StreamResponse:
        runner, container = self._find(request)
        if not container.is_running:
            raise web.HTTPInternalServerError(text=f'container not found ("{container.spec["name"]}")')
        stream = web.WebSocketResponse(
            protocols=("v5.channel.k8s.io", "v4.channel.k8s.io"), max_msg_size=0, compress=False, timeout=1
        )
        await stream.prepare(request)
        call = Exec(self._world, self._fabric, runner.pod, request.query.getall("command"), stream)
        with suppress(ConnectionError, asyncio.IncompleteReadError, docker.errors.APIError):
            await call.write(b"")  # as the kubelet says that the streams are ready
            if container.id:
                code = await _run_in_container(call, container.id, has_stdin=request.query.get("input") == "1")
            else:
                code = await self._run_handler(call)
            await call.write(json.dumps(_exit_status(code)).encode(), STATUS)
        await stream.close()
        return stream

    async def _run_handler(self, call: Exec) -> int:
        if not self._world.settings.exec_handler:
            await call.write(b"This pod has no container. Give the lab an exec_handler.\n", STDERR)
            return 126
        module, _, name = self._world.settings.exec_handler.partition(":")
        return await getattr(importlib.import_module(module), name)(call)

    async def _logs(self, request: web.Request) -> web.StreamResponse:
        (runner, container), query = self._find(request), request.query
        named = f'container "{container.spec["name"]}" in pod "{runner.pod["metadata"]["name"]}"'
        waiting, previous = container.status["state"].get("waiting"), query.get("previous") == "true"
        source = container.last_ended_id if previous or waiting else container.id
        if previous and not source:
            raise web.HTTPBadRequest(text=f"previous terminated {named} not found")
        if waiting and not source:
            raise web.HTTPBadRequest(text=f"{named} is waiting to start: {waiting['reason']}")
        if not source:
            return web.Response()
        chunks = await asyncio.to_thread(
            engine().logs,
            source,
            stream=True,
            follow=query.get("follow") == "true",
            timestamps=query.get("timestamps") == "true",
            tail=int(query["tailLines"]) if "tailLines" in query else "all",
            since=int(time.time()) - int(query["sinceSeconds"]) if "sinceSeconds" in query else None,
        )
        response, room = web.StreamResponse(), int(query.get("limitBytes", 1 << 62))
        await response.prepare(request)
        with suppress(ConnectionError):
            while room > 0 and (chunk := await asyncio.to_thread(next, chunks, b"")):
                await response.write(chunk[:room])
                room -= len(chunk)
        return response


async def _run_in_container(call: Exec, container: str, has_stdin: bool) -> int:
    """As on a real node, the command goes on when its client is gone. It only sees its input end."""
    execution = await asyncio.to_thread(engine().exec_create, container, call.command, stdin=has_stdin)
    reader, writer = await _attach(execution["Id"])

    async def pass_input() -> None:
        with suppress(OSError):
            async for data in call.stdin():
                writer.write(data)
                await writer.drain()
            if has_stdin:
                writer.write_eof()

    passing = asyncio.create_task(pass_input())
    try:
        while not reader.at_eof() and (channel := await reader.read(1)):
            (size,) = struct.unpack(">3xI", await reader.readexactly(7))
            await call.write(await reader.readexactly(size), channel[0])
    finally:
        passing.cancel()
        writer.close()
    while (state := await asyncio.to_thread(engine().exec_inspect, execution))["Running"]:
        await asyncio.sleep(0.02)
    return state["ExitCode"]


async def _attach(execution: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """By hand, because the SDK's raw socket loses output that arrives together with the HTTP header."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(engine().get_adapter(engine().base_url).socket_path)
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    headers = (
        "Host: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Type: application/json\r\nContent-Length: 2"
    )
    writer.write(f"POST /exec/{execution}/start HTTP/1.1\r\n{headers}\r\n\r\n{{}}".encode())
    if b" 101 " not in await reader.readuntil(b"\r\n\r\n"):
        raise ConnectionError("the container has ended")
    return reader, writer


def _exit_status(code: int) -> Json:
    if not code:
        return {"metadata": {}, "status": "Success"}
    return {
        "metadata": {},
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": f"command terminated with non-zero exit code: {code}",
        "details": {"causes": [{"reason": "ExitCode", "message": str(code)}]},
    }
