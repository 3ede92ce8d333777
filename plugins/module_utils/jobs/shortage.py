"""Whether the nodes have room for a job."""

from __future__ import annotations

from typing import Mapping, Sequence

from ..text import counted, some
from .kind import Role
from .nodes import NpuNode
from .template import npus_of


def shortage(roles: Sequence[Role], nodes: Sequence[NpuNode]) -> str | None:
    """Why the roles' least pods cannot all be placed now, or None.

    Only selectors, taints and counts are weighed, so a shortage is certain while None promises nothing.
    """
    demand: dict[str, int] = {}
    for role in roles:
        spec = role.template.get("spec") or {}
        selector = spec.get("nodeSelector") or {}
        selected = [node for node in nodes if node.matches(selector)]
        if role.least and not selected:
            wanted = ", ".join(f"{key}={value}" for key, value in selector.items())
            return f"No node has the labels {wanted}. Label the nodes, or change the selector."
        for resource, npus in npus_of(spec).items():
            demand[resource] = demand.get(resource, 0) + npus * role.least
            offering = [node for node in selected if node.resource == resource and node.capacity]
            obstacles = {node.name: node.obstacle(spec.get("tolerations") or []) for node in offering}
            if sum(node.free // npus for node in offering if not obstacles[node.name]) < role.least:
                return _too_few(f"{counted(role.least, 'pod')} x {npus}", resource, offering, obstacles)
    for resource, npus in demand.items():
        offering = [node for node in nodes if node.resource == resource and node.capacity]
        if sum(node.free for node in offering) < npus:
            return _too_few(str(npus), resource, offering, {})
    return None


def _too_few(needed: str, resource: str, nodes: Sequence[NpuNode], obstacles: Mapping[str, str | None]) -> str:
    def told(node: NpuNode) -> str:
        held = f" (held by {some(node.holders, 2)})" if node.holders else ""
        return f"{node.name} {obstacles.get(node.name) or f'{node.free} of {node.capacity}{held}'}"

    usable = sum(node.free for node in nodes if not obstacles.get(node.name))
    where = some(told(node) for node in sorted(nodes, key=lambda node: -node.free)) or "no selected node offers it"
    return f"Too few free NPUs: {needed} {resource} are needed and {usable} are free: {where}."
