"""Where a cluster's own objects place each node: under which leaf switch, and in which super-pod."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from ..base.fields import Object, dig
from ..jobs.rank_table import entries
from ..npu.device_plugin import parsed
from .node import NpuNode

SWITCH_TABLE = "basic-tor-node-cm"
SERIAL_NUMBER = "product-serial-number"


def leaves_in_switch_table(table: Object | None, nodes: Sequence[NpuNode]) -> dict[str, str]:
    """MindCluster's table. Each entry of its `server_list` is a switch, and names its servers by address."""
    names = {address: node.name for node in nodes for address in node.addresses}
    leaves = {}
    for position, switch in enumerate(entries(parsed(dig(table, "data", "tor_info")), "server_list")):
        for server in entries(switch, "server"):
            name = names.get(str(server.get("server_ip")))
            if name:
                leaves[name] = f"tor-{switch.get('tor_ip') or switch.get('tor_id', position)}"
    return leaves


def leaves_in_hypernodes(
    hypernodes: Sequence[Object], nodes: Sequence[NpuNode], super_pods: Mapping[str, str]
) -> dict[str, str]:
    """Each node's lowest HyperNode, unless that one is just a whole super-pod."""
    leaves: dict[str, str] = {}
    placed: set[str] = set()
    for hypernode in sorted(hypernodes, key=lambda one: dig(one, "spec", "tier") or 0):
        members = _members_of(hypernode, nodes)
        if not _is_one_super_pod(members, super_pods):
            leaves.update(dict.fromkeys(members - placed, hypernode["metadata"]["name"]))
        placed |= members
    return leaves


def _is_one_super_pod(members: set[str], super_pods: Mapping[str, str]) -> bool:
    ids = {super_pods.get(name) for name in members}
    return len(ids) == 1 and members == {name for name, its in super_pods.items() if its in ids}


def _members_of(hypernode: Object, nodes: Sequence[NpuNode]) -> set[str]:
    selectors = [one.get("selector") for one in entries(hypernode.get("spec"), "members") if one.get("type") == "Node"]
    named = {dig(selector, "exactMatch", "name") for selector in selectors}
    members = {node.name for node in nodes if node.name in named}
    for selector in selectors:
        if not dig(selector, "exactMatch"):
            members.update(node.name for node in nodes if _selects(selector, node))
    return members


def _selects(selector: Any, node: NpuNode) -> bool:
    pattern, by_label = dig(selector, "regexMatch", "pattern"), dig(selector, "labelMatch")
    if pattern:
        try:
            return bool(re.search(pattern, node.name))
        except re.error:  # Go knows a few forms that Python does not
            return False
    if not by_label:
        return False
    expressions = entries(by_label, "matchExpressions")
    return node.matches(by_label.get("matchLabels") or {}) and all(_holds(one, node.labels) for one in expressions)


def _holds(expression: Object, labels: Mapping[str, str]) -> bool:
    value, operator = labels.get(str(expression.get("key"))), expression.get("operator")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    return (value in (expression.get("values") or [])) == (operator == "In")
