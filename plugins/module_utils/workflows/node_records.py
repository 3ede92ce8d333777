"""What a cluster records about its nodes outside the Node objects: faults, and the wiring. Each source is optional."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Sequence

from ..kube.client import Client, Object
from ..kube.permissions import or_refusal
from ..kube.resources import CONFIG_MAPS, Resource
from ..nodes import wiring
from ..nodes.faults import NODED_NAMESPACE, NODED_PREFIX, NodeFault, noded_faults, switch_faults
from ..nodes.node import NpuNode
from ..npu import device_plugin

HYPERNODES = Resource("topology.volcano.sh/v1alpha1", "hypernodes", namespaced=False)


@dataclass
class NodeRecords:
    system_maps: dict[str, Object] = field(default_factory=dict)
    noded_maps: dict[str, Object] = field(default_factory=dict)
    # The permissions that were missing, if any.
    system_unread: str = ""
    noded_unread: str = ""

    def device_info_of(self, node: str) -> Object | None:
        return self.system_maps.get(device_plugin.NAME_PREFIX + node)

    def faults_of(self, node: str) -> list[NodeFault]:
        return switch_faults(self.device_info_of(node)) + noded_faults(self.noded_maps.get(NODED_PREFIX + node))


@dataclass(frozen=True)
class Place:
    leaf: str | None
    super_pod: str | None
    serial: str | None


def read_node_records(client: Client) -> NodeRecords:
    system, no_system = _maps_named(client, device_plugin.NAMESPACE, (device_plugin.NAME_PREFIX, wiring.SWITCH_TABLE))
    noded, no_noded = _maps_named(client, NODED_NAMESPACE, (NODED_PREFIX,))
    return NodeRecords(system, noded, no_system, no_noded)


def read_places(client: Client, records: NodeRecords, nodes: Sequence[NpuNode], leaf_label: str) -> dict[str, Place]:
    """The operator's label beats MindCluster's table of switches, and that beats Volcano's HyperNodes."""
    super_pods = {}
    for node in nodes:
        super_pod = node.super_pod(records.device_info_of(node.name))
        if super_pod is not None:
            super_pods[node.name] = super_pod
    hypernodes, _unread = or_refusal(lambda: client.list(HYPERNODES), if_type_missing=[])
    leaves = wiring.leaves_in_hypernodes(hypernodes or [], nodes, super_pods)
    leaves.update(wiring.leaves_in_switch_table(records.system_maps.get(wiring.SWITCH_TABLE), nodes))

    places = {}
    for node in nodes:
        leaf = node.labels.get(leaf_label) or leaves.get(node.name)
        places[node.name] = Place(leaf, super_pods.get(node.name), node.annotations.get(wiring.SERIAL_NUMBER) or None)
    return places


def _maps_named(client: Client, namespace: str, prefixes: tuple[str, ...]) -> tuple[dict[str, Object], str]:
    """By name, because the device plugin's have no label up to MindCluster 5.0."""

    def wanted(found: Object) -> tuple[str, Object] | None:
        name = found["metadata"]["name"]
        return (name, {"data": found.get("data")}) if name.startswith(prefixes) else None

    listed, unread = or_refusal(lambda: client.list(CONFIG_MAPS, namespace, keep=wanted))
    return dict(filter(None, listed or [])), unread
