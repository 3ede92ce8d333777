"""The parts of a cluster, and which of them a given traffic passes through."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

PartKind = Literal["node", "card", "link", "port", "leaf", "uplink", "super_pod"]


@dataclass(frozen=True)
class Part:
    kind: PartKind
    name: str  # of the leaf switch or the super-pod, or else of the node that holds the part
    npus: tuple[int, ...] = ()  # one for a card or its port, two for the link between them
    serial: str | None = None

    @property
    def node(self) -> str | None:
        return self.name if self.kind in ("node", "card", "link", "port") else None


@dataclass(frozen=True)
class Node:
    name: str
    model: str  # a name from the hardware table, or a chip name; any other gets the card rules that all models share
    npus: tuple[int, ...]
    leaf: str | None = None
    super_pod: str | None = None
    serial: str | None = None


class Topology:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.nodes = {node.name: node for node in nodes}

    def parts_under(self, names: Sequence[str], npus: Sequence[int]) -> tuple[Part, ...]:
        """What traffic between these cards of these nodes passes through, as far as the wiring is known."""
        nodes = [self.nodes[name] for name in names]
        parts = []
        for node in nodes:
            parts.append(Part("node", node.name, serial=node.serial))
            parts += [Part("card", node.name, (npu,)) for npu in npus]
        if len(nodes) == 1:
            return tuple(parts)

        super_pods = sorted({node.super_pod for node in nodes if node.super_pod})
        parts += [Part("super_pod", name) for name in super_pods]
        if len(super_pods) == 1 and all(node.super_pod for node in nodes):
            return tuple(parts)  # inside a super-pod, servers talk over HCCS

        for node in nodes:
            parts += [Part("port", node.name, (npu,)) for npu in npus]
        leaves = sorted({node.leaf for node in nodes if node.leaf})
        parts += [Part("leaf", leaf) for leaf in leaves]
        if len(leaves) > 1:
            parts += [Part("uplink", leaf) for leaf in leaves]
        return tuple(parts)

    def super_pods(self) -> set[str]:
        """Those with several servers here."""
        sizes = Counter(node.super_pod for node in self.nodes.values())
        return {name for name, size in sizes.items() if name is not None and size > 1}

    def with_super_pods_as_leaves(self) -> list[Node]:
        """HCCL needs each super-pod's hosts together. Pairs inside one are far faster, so it counts as their leaf."""
        super_pods = self.super_pods()
        groups: dict[str | None, list[Node]] = {}
        for node in self.nodes.values():
            if node.super_pod in super_pods:
                groups.setdefault(node.super_pod, []).append(replace(node, leaf=f"super-pod {node.super_pod}"))
            else:
                groups.setdefault(None, []).append(node)
        return [node for nodes in groups.values() for node in nodes]
