"""The Ascend device plugin: which pod holds which card, as annotations and a ConfigMap for each node."""

from __future__ import annotations

import json
import time
from collections import defaultdict

from lab.base.host import Json
from lab.base.resources import requests_of
from lab.infra.cluster import all_of
from lab.infra.world import World
from lab.standins.nodes import DEVICE_INFO, Node


class DevicePlugin:
    def __init__(self, world: World) -> None:
        self._world = world
        self._held: dict[str, dict[str, list[int]]] = defaultdict(dict)
        self._published: dict[str, object] = {}

    def free(self, node: Node) -> list[int]:
        return [card for card in node.healthy if all(card not in cards for cards in self._held[node.name].values())]

    def allocate(self, node: Node, pod: Json) -> list[int] | None:
        """None if too few are free."""
        count, free = int(requests_of(pod["spec"]).get(node.resource, 0)), self.free(node)
        if count > len(free):
            return None
        self._held[node.name][pod["metadata"]["uid"]] = free[:count]
        return free[:count]

    def release(self, node: Node, pod: Json) -> None:
        self._held[node.name].pop(pod["metadata"]["uid"], None)

    async def publish(self) -> None:
        nodes = [node for node in self._world.nodes.values() if node.npus and node.plugin != "cce"]
        self._published = {node.name: self._published.get(node.name) for node in nodes}
        await all_of(self._publish(node) for node in nodes if self._published[node.name] != self._summary(node))

    def _summary(self, node: Node) -> object:
        # A large lab would spend its time on these writes, so container-less nodes do not report what is in use.
        return id(node), tuple(node.unhealthy), node.switch_status, node.containerless or self.free(node)

    async def _publish(self, node: Node) -> None:
        levels = dict.fromkeys(("fault_level", "fault_handling"), "SeparateNPU")
        faults = [
            {"fault_type": "CardUnhealthy", "npu_name": node.card_names([card]), **levels, "fault_code": "80E01801"}
            for card in node.unhealthy
        ]
        lists = {
            "": node.card_names(self.free(node)),
            "-Unhealthy": node.card_names(node.unhealthy),
            "-NetworkUnhealthy": "",
            "-Recovering": "",
            "-Fault": json.dumps(faults),
        }
        cards = {node.resource + suffix: value for suffix, value in lists.items()}
        info = {
            "DeviceInfo": {"DeviceList": cards, "UpdateTime": int(time.time())},
            "SuperPodID": -1 if node.super_pod is None else node.super_pod,
            "ServerIndex": -1,
        }
        data = {"DeviceInfoCfg": json.dumps({**info, "CheckCode": ""}), "ManuallySeparateNPU": ""}
        if node.model.startswith("a3"):
            data["SwitchInfoCfg"] = _switch_report(node.switch_status)
        config_map = {
            "metadata": {
                "name": DEVICE_INFO + node.name,
                "namespace": "kube-system",
                "labels": {"mx-consumer-cim": "true"},
            },
            "data": data,
        }
        cluster, summary = self._world.cluster, self._summary(node)
        if cluster.get("configmaps", "kube-system", DEVICE_INFO + node.name):
            await cluster.patch("configmaps", config_map, config_map)
        else:
            await cluster.create("configmaps", config_map)
        self._published[node.name] = summary


def _switch_report(status: str) -> str:
    level = {"Healthy": "", "SubHealthy": "SubHealthFault", "UnHealthy": "Separate"}[status]
    fault = json.dumps({"AssembledFaultCode": "[0x00f1ff09,155912,npu,na]", "SwitchChipId": 0, "SwitchPortId": 4})
    return json.dumps({"FaultCode": [fault] if level else [], "FaultLevel": level, "NodeStatus": status})


def annotations_for(node: Node, pod: Json, cards: list[int]) -> dict[str, str]:
    """The same cards in different orders, as on a real cluster. What CCE writes is not known, so it writes nothing."""
    if node.plugin == "cce":
        return {}
    devices = [{"device_id": str(card), "device_ip": node.card_address(card)} for card in cards]
    configuration = {"pod_name": pod["metadata"]["name"], "server_id": node.address, "devices": devices}
    configuration["super_pod_id"] = -1 if node.super_pod is None else node.super_pod
    key = f"ascend.kubectl.kubernetes.io/ascend-{'npu' if node.model == '950' else '910'}-configuration"
    return {
        node.resource: node.card_names(cards[1:] + cards[:1]),
        "huawei.com/AscendReal": node.card_names(cards),
        "huawei.com/kltDev": node.card_names(cards[::-1]),
        "predicate-time": str(time.time_ns()),
        key: json.dumps({**configuration, "host_ip": node.address}),
    }
