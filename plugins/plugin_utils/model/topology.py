"""Which parts of a cluster a given traffic passes through."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from ...module_utils.npu.hardware import family_named
from .card_groups import Cards, Layout, layout_of
from .parts import Node, Part
from .trials import ALL, CROSS_LEAF, HCCS, INSIDE, LEAF, NEAR, ROCE, Path, Trial

# Among fewer nodes, a route could excuse a bad node's every run.
_LEAST_NODES_FOR_ROUTES = 5


class Route(NamedTuple):
    parts: tuple[Part, ...]  # a fault in one of these shows in full
    touched: tuple[Part, ...]  # a fault in one of these may show, or be hidden by the rest of the run
    conditions: Mapping[str, Any]  # runs whose routes agree in these are equally fast on sound hardware
    sets_level: bool = True  # False where a wrong label could make it faster than its like


class Topology:
    def __init__(self, nodes: Iterable[Node]) -> None:
        given = [replace(node, npus=tuple(sorted(node.npus))) for node in nodes]
        self._pod_sizes = Counter(node.super_pod for node in given)
        # HCCL needs each super-pod's hosts together.
        pods = {pod: at for at, pod in enumerate(dict.fromkeys(map(self.pod_of, given)))}
        self.nodes = {node.name: node for node in sorted(given, key=lambda node: pods[self.pod_of(node)])}
        self.position = {name: at for at, name in enumerate(self.nodes)}
        self.pools: dict[tuple[str, Cards], list[str]] = {}  # nodes that can run together
        self.under: dict[str, list[str]] = {}  # the nodes of each leaf
        self._in_pod: dict[str | None, list[str]] = {}
        for node in self.nodes.values():
            self.pools.setdefault((node.model, node.npus), []).append(node.name)
            self._in_pod.setdefault(node.super_pod, []).append(node.name)
            for leaf in dict.fromkeys(filter(None, map(node.leaf_of, node.npus))):
                self.under.setdefault(leaf, []).append(node.name)
        self.lacks_leaves = any(node.leaf_of(npu) is None for node in given for npu in node.npus)
        # A large run asks for the same ones a million times, and its observations then share their parts.
        self.inside = cache(self._inside)
        self.leaves_of = cache(self._leaves_of)
        self.leaf_parts = cache(self._leaf_parts)
        self.own_parts = cache(self._own_parts)
        self._of_cards = cache(self._parts_of_cards)
        self._behind = cache(self._behind_one_node)

    def layout(self, name: str) -> Layout:
        return layout_of(self.nodes[name].model, self.nodes[name].npus)

    def pool_of(self, name: str) -> list[str]:
        return self.pools[self.nodes[name].model, self.nodes[name].npus]

    def pod_of(self, node: Node) -> str | None:
        """Its super-pod, if that has several servers here."""
        return node.super_pod if self._pod_sizes[node.super_pod] > 1 else None

    def leaf_behind(self, part: Part) -> str:
        """Of a leaf or its uplink. A trunk is named after several, and the first stands for them."""
        return part.name if part.name in self.under else part.name.split("+")[0]

    def nodes_behind(self, part: Part) -> list[str]:
        """Those whose runs a fault of this part can spoil."""
        if part.kind in ("leaf", "uplink", "trunk"):
            return self.under.get(self.leaf_behind(part)) or list(self.nodes)
        if part.kind == "super_pod":
            return self._in_pod[part.name]
        if part.kind == "cluster":
            return [node.name for node in self.nodes.values() if part.name.startswith(f"{node.model} ")]
        return [] if part.kind == "route" else part.name.split() if part.kind == "flow" else [part.name]

    def is_shared(self, leaf: str | None) -> bool:
        """A leaf with one node cannot be told from that node's ports, and may only be a mistyped name."""
        return leaf is not None and len(self.under[leaf]) > 1

    def _leaves_of(self, name: str, npus: Cards) -> tuple[str | None, ...]:
        return tuple(map(self.nodes[name].leaf_of, npus))

    def _leaf_parts(self, name: str, npus: Cards) -> frozenset[Part]:
        return frozenset(Part("leaf", leaf) for leaf in self.leaves_of(name, npus) if leaf)

    def _own_parts(self, name: str, npus: Cards) -> frozenset[Part]:
        """What these cards need of their node to reach others."""
        parts = [Part("node", name), Part("ports", name), Part("pod_link", name)]
        for npu in npus:
            parts += [Part("card", name, (npu,)), Part("port", name, (npu,))]
        if len(npus) > 1:
            parts += [*self.inside(name, npus).parts, *self.inside(name, npus).touched]
        return frozenset(parts)

    def place_of(self, name: str, npus: tuple[int, ...]) -> object:
        """The same for nodes whose cards are known to reach each other without an uplink."""
        leaves = self.leaves_of(name, npus)
        return name if None in leaves else leaves

    def crossed_by(self, trial: Trial) -> set[str | None]:
        """The leaves whose uplinks carry it."""
        if len(trial.nodes) == 1 or self.is_over_hccs(trial):
            return set()
        crossed: set[str | None] = set()
        wirings = {self.leaves_of(name, trial.npus) for name in trial.nodes}
        for leaves in zip(*wirings, strict=True) if len(wirings) > 1 else ():
            if len(set(leaves)) > 1:
                crossed.update(leaves)
        return crossed

    def is_over_hccs(self, trial: Trial) -> bool:
        pods = {self.nodes[name].super_pod for name in trial.nodes}
        return len(pods) == 1 and None not in pods and not trial.over_roce

    def path_of(self, trial: Trial) -> Path:
        if trial.purpose == "all":
            return ALL
        if len(trial.nodes) == 1:
            return INSIDE
        if self.is_over_hccs(trial):
            return LEAF
        crossed = self.crossed_by(trial)
        if crossed:
            return CROSS_LEAF if any(map(self.is_shared, crossed)) or None not in crossed else NEAR
        return NEAR if self.nodes[trial.nodes[0]].leaf_of(trial.npus[0]) is None else LEAF

    def route(self, trial: Trial) -> Route:
        if trial.purpose == "all":  # of so many parts it would say nothing about any one
            return Route((), (), self._conditions(trial, ALL))
        if len(trial.nodes) == 1:
            return self.inside(trial.nodes[0], trial.npus)
        return self._over_hccs(trial) if self.is_over_hccs(trial) else self._over_roce(trial)

    def _inside(self, name: str, npus: Cards) -> Route:
        layout, parts, touched = self.layout(name), list[Part](), self._shared_by_all(name, "alone", least_nodes=2)
        (parts if npus == layout.cards else touched).append(Part("node", name))
        # The two chips of an A3 card talk over their own link, and reach all others through a switch.
        shows_cards = len(npus) > 2 if layout.is_switched else layout.shows_links(npus)
        (parts if shows_cards else touched).extend(self._of_cards("card", name, npus))
        links = [Part("link", name, link) for link in layout.links if link[0] in npus and link[1] in npus]
        (parts if layout.shows_links(npus) else touched).extend(links)
        conditions = {**self._conditions(Trial("", 0, (name,), npus), INSIDE), "halves": layout.halves_in(npus)}
        return Route(tuple(parts), tuple(touched), conditions)

    def _over_hccs(self, trial: Trial) -> Route:
        first = self.nodes[trial.nodes[0]]
        between = [Part("pod_link", name) for name in trial.nodes]
        if len(self.pool_of(first.name)) > 2:
            between.append(Part("super_pod", str(first.super_pod)))
        conditions = {**self._conditions(trial, LEAF), "over": HCCS}
        if trial.npus == first.npus:
            return Route(tuple(between), self._behind_ports(trial), conditions)
        cards = [card for name in trial.nodes for card in self._of_cards("card", name, trial.npus)]
        return Route(tuple(cards), (*between, *(Part("node", name) for name in trial.nodes)), conditions)

    def _over_roce(self, trial: Trial) -> Route:
        path, crossed, pool = self.path_of(trial), self.crossed_by(trial), self.pool_of(trial.nodes[0])
        ports = [port for name in trial.nodes for port in self._of_cards("port", name, trial.npus)]
        all_ports = [Part("ports", name) for name in trial.nodes]
        switches = self._switches(trial, crossed) if len(pool) > 2 else []
        touched = [*self._behind_ports(trial), *self._shared_by_all(trial.nodes[0], "between nodes", least_nodes=3)]
        between_shared = bool(crossed) and all(map(self.is_shared, crossed))
        is_unplaced = path == NEAR and len(pool) >= _LEAST_NODES_FOR_ROUTES
        is_one_flow = len(trial.npus) == 1
        if is_one_flow and ports:
            parts, touched = [*ports, *switches], [*all_ports, *touched]
        elif between_shared:
            parts = [self.trunk_of(name) for name in trial.nodes] if not is_one_flow else switches
            touched += [*ports, *all_ports, *(() if is_one_flow else switches)]
        else:
            parts = [*all_ports, *(switches if is_one_flow else ())]
            touched += [*ports, *(() if is_one_flow else switches)]
        if crossed and is_one_flow and between_shared:
            parts.append(Part("flow", " ".join(trial.nodes), trial.npus))
        elif between_shared or is_unplaced:
            parts.append(Part("route", " ".join(trial.nodes)))
            parts += [Part("route", " ".join(trial.nodes), trial.npus)] if is_one_flow else []
        if not is_one_flow and not between_shared and (crossed or is_unplaced):
            # Some of its flows may share a path to the spine, whoever the partner is.
            alone = [name for name in trial.nodes if not all(map(self.is_shared, self.leaves_of(name, trial.npus)))]
            parts += [Part("route", name) for name in alone]
        conditions = self._conditions(trial, path)
        if crossed and not any(map(self.is_shared, crossed)):
            conditions["lone"] = True
        return Route(tuple(parts), tuple(touched), conditions, between_shared or not any(map(self.is_shared, crossed)))

    def trunk_of(self, name: str) -> Part:
        return Part("trunk", "+".join(dict.fromkeys(map(str, self.leaves_of(name, self.nodes[name].npus)))))

    def _switches(self, trial: Trial, crossed: set[str | None]) -> list[Part]:
        leaves = dict.fromkeys(leaf for name in trial.nodes for leaf in self.leaves_of(name, trial.npus))
        shared = [str(leaf) for leaf in leaves if self.is_shared(leaf)]
        # The only leaf could not be told from the cluster.
        switches = [Part("leaf", leaf) for leaf in shared if len(self.under) > 1]
        return [*switches, *(Part("uplink", leaf) for leaf in shared if leaf in crossed)]

    def _behind_ports(self, trial: Trial) -> tuple[Part, ...]:
        """What a run between nodes uses inside them."""
        return sum((self._behind(name, trial.npus) for name in trial.nodes), ())

    def _behind_one_node(self, name: str, npus: Cards) -> tuple[Part, ...]:
        if len(npus) == 1:
            return Part("node", name), *self._of_cards("card", name, npus)
        inside = self.inside(name, npus)
        return tuple(part for part in (*inside.parts, *inside.touched) if part.kind != "cluster")

    def _parts_of_cards(self, kind: Any, name: str, npus: Cards) -> list[Part]:
        """A server's only card could not be told from the server."""
        return [Part(kind, name, (npu,)) for npu in npus] if len(self.nodes[name].npus) > 1 else []

    def _shared_by_all(self, name: str, where: str, least_nodes: int) -> list[Part]:
        is_telling = len(self.pool_of(name)) >= least_nodes
        return [Part("cluster", f"{self.nodes[name].model} {where}")] if is_telling else []

    def _conditions(self, trial: Trial, path: Path) -> dict[str, Any]:
        first = self.nodes[trial.nodes[0]]
        return {
            "model": first.model,
            "nodes": len(trial.nodes),
            "npus": len(trial.npus),
            "all_cards": trial.npus == first.npus or path == ALL,
            "path": path,
            "over": ROCE if trial.over_roce else "",
        }


def joins_servers(node: Node) -> bool:
    family = family_named(node.model)
    return family is None or family.joins_servers
