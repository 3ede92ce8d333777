"""The process that runs the control plane and every stand-in, and takes orders on the control socket."""

from __future__ import annotations

import asyncio
import dataclasses
import json
import logging
import os
import resource
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web

from lab import startup
from lab.base import processes
from lab.base.host import Json, short_path
from lab.base.instance import Instance, Settings
from lab.infra import containers
from lab.infra.cluster import Cluster, all_of, log
from lab.infra.control_plane import ControlPlane
from lab.infra.world import World
from lab.reset import remove_test_objects
from lab.standins import nodes
from lab.standins.fabric_service import FabricService
from lab.standins.kubelet.agent import Kubelet
from lab.standins.kubelet.server import KubeletServer
from lab.standins.mindcluster import components
from lab.standins.mindcluster.operator import AscendOperator
from lab.standins.volcano import install
from lab.standins.volcano.admission import Webhooks
from lab.standins.volcano.controller import JobController
from lab.standins.volcano.scheduler import Scheduler

# Each takes the World and registers itself with `world.cluster.control`.
CONTROLLERS = (JobController, Scheduler, AscendOperator)


class Daemon:
    """Its public coroutines are the orders that `lab.client.Lab` gives."""

    def __init__(self, instance: Instance) -> None:
        self._state = instance.state
        self._world = World(instance, Cluster(instance), self._state["base_image"], Settings(**self._state["settings"]))
        self._control_plane = ControlPlane(instance, self._world.cluster)

    async def _start(self) -> None:
        world, instance, fabric = self._world, self._world.instance, FabricService(self._world)
        await _listen(instance.fabric_socket, fabric.serve, 0o666)
        await self._serve(Webhooks(world).app, "webhooks", ssl.CERT_NONE)
        await self._control_plane.start()
        self._kubelet = Kubelet(world)
        await self._serve(KubeletServer(world, self._kubelet, fabric).app, "kubelet", ssl.CERT_REQUIRED)
        await self.add_nodes(self._state["nodes"])
        await install.install(world)
        await components.install(world)
        self._control_plane.start_controllers()
        for controller in CONTROLLERS:
            controller(world)
        await _listen(instance.control_socket, self._obey, 0o600)

    async def configure(self, changes: Json) -> None:
        before = self._world.settings
        self._world.settings = after = dataclasses.replace(before, **changes)
        if any(getattr(before, key) != getattr(after, key) for key in ("volcano", "mindcluster_version", "crds")):
            await install.install(self._world)
        await components.install(self._world)

    async def add_nodes(self, described: list[Json]) -> None:
        await all_of(nodes.add_node(self._world, nodes.Node(**node)) for node in described)

    async def remove_nodes(self, names: list[str]) -> None:
        await all_of(nodes.remove_node(self._world, name) for name in names)

    async def update_node(self, name: str, changes: Json) -> None:
        self._world.nodes[name] = node = dataclasses.replace(self._world.nodes[name], **changes)
        await nodes.register(self._world, node)

    async def describe_nodes(self) -> Json:
        return {name: dataclasses.asdict(node) for name, node in self._world.nodes.items()}

    async def restart_api_server(self, pause: float) -> None:
        await self._control_plane.restart_api_server(pause)

    async def reset(self) -> None:
        world, instance = self._world, self._world.instance
        await remove_test_objects(world.cluster)
        while self._kubelet.runners:
            await asyncio.sleep(0.02)
        await self.configure(dataclasses.asdict(Settings(**self._state["settings"])))
        if install.is_running(world):
            await install.open_default_queue(world.cluster)

        usual = {node["name"]: node for node in self._state["nodes"]}
        await self.remove_nodes(
            [name for name, node in world.nodes.items() if not nodes.is_built_like(node, usual.get(name))]
        )
        for name in world.nodes:
            await self.update_node(name, {key: usual[name][key] for key in nodes.CHANGEABLE})
        await self.add_nodes([node for name, node in usual.items() if name not in world.nodes])

        instance.faults_file.write_text("[]\n")
        instance.runs_file.write_text("")
        await containers.call(containers.empty_folder, instance, world.base_image, instance.shared)

    async def _obey(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            order, *arguments = json.loads(await reader.readline())
            answer = {"result": await getattr(self, order)(*arguments)}
        except Exception as error:
            log.exception("an order failed")
            answer = {"error": repr(error)}
        writer.write(json.dumps(answer).encode())
        writer.close()

    async def _serve(self, app: web.Application, name: str, clients: ssl.VerifyMode) -> None:
        instance = self._world.instance
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=instance.certificate)
        tls.load_cert_chain(instance.certificate, instance.key)
        tls.verify_mode = clients
        # An exec's whole command is in its URL.
        runner = web.AppRunner(app, access_log=None, max_line_size=1 << 20)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self._state["ports"][name], ssl_context=tls, backlog=2048).start()


async def _listen(path: Any, serve: Any, mode: int) -> None:
    with short_path(path) as name:
        await asyncio.start_unix_server(serve, name, limit=1 << 26, backlog=1024)
    path.chmod(mode)


async def _main(instance: Instance) -> None:
    # Every running container keeps one thread waiting for its end.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(512))
    owner = instance.state["owner"]
    await Daemon(instance)._start()
    while not owner or processes.is_alive(owner):
        await asyncio.sleep(1)
    startup.down(instance)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(name)s %(message)s")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        asyncio.new_event_loop().run_until_complete(_main(Instance(sys.argv[1])))
    except Exception:
        log.exception("the lab failed")
    os._exit(0)  # without waiting for the threads that wait for containers
