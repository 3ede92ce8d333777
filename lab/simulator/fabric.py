"""A model of an NPU fabric: how long a collective takes, and how it fails. Every figure is made up.

    Fabric.from_dict({
        "nodes": {"n1": {"leaf": "leaf-a", "npus": 8, "model": "910B3"}, ...},
        "faults": [{"kind": "slow", "node": "n1", "npu": 3, "factor": 0.5}],
        "noise": 0.03,      # standard deviation of a run's speed (default 0)
        "outliers": 0.02,   # share of runs that go at half speed (default 0)
        "seed": 1,          # leave out for fresh noise; one Fabric draws one sequence
        "constants": {"cross_leaf": 0.8},   # optional: see Constants
    })

A fault has a `kind`: `slow` (with `factor`, the share of the speed that is left, default 0.5), `dead` (HCCL reports an
error), `hang` (the run never ends) or `corrupt` (wrong results). Its other keys say which runs it touches:

    node                        every run on that node
    node, npu                   every run that uses that card
    node, [npu], where: port    only those that also leave the node: the RoCE port, or all the node's ports
    leaf                        runs that cross that leaf's uplink (the same as `where: uplink`)
    leaf, where: switch         every run of several nodes that has one under that leaf
    none of them                every run

With `slight: true`, wrong results are too small for the tool's check of floats, and show only with whole numbers.
A node may have a `super_pod`. Between its nodes traffic uses HCCS, and so meets no port and no leaf.

A collective goes at the pace of its slowest part, so of several slow parts the worst one counts.
"""

from __future__ import annotations

import math
import random
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

FAILURES = ("dead", "hang", "corrupt")  # of several, the first shows


@dataclass(frozen=True)
class Constants:
    inside: float = 140.0  # bus GB/s inside a node with 8 cards
    across: float = 90.0  # bus GB/s between two nodes of one leaf with 8 cards each
    card_exponent: float = 0.8  # bandwidth goes with (cards / 8) to this power
    group_exponent: float = -0.04  # and with (nodes / 2) to this one
    super_pod: float = 0.97  # share of the bandwidth inside a node that is left between the nodes of a super-pod
    cross_leaf: float = 0.85  # share of the bandwidth that is left when a healthy run crosses leaves
    uplink_runs: float = 2.0  # whole-node runs that an uplink carries before they slow each other
    latency_us: float = 12.0  # for each doubling of the ranks
    model_spread: float = 0.3  # hardware models differ by up to this share


@dataclass(frozen=True)
class Traffic:
    nodes: Sequence[str]
    devices: Sequence[int]  # the same cards on every node
    op: str = "all_reduce"
    sizes: Sequence[int] = ()
    datatype: str = "fp32"


@dataclass(frozen=True)
class Outcome:
    kind: str  # ok, corrupt, dead or hang
    times_us: list[float] = field(default_factory=list)  # one a size; none when dead or hung
    node: str | None = None  # where the failure shows first


@dataclass(frozen=True)
class Host:
    leaf: str | None = None
    npus: int = 8
    model: str = ""
    super_pod: int | None = None


@dataclass(frozen=True)
class Fault:
    kind: str
    node: str | None = None
    npu: int | None = None
    leaf: str | None = None
    where: str | None = None
    factor: float = 0.5
    slight: bool = False


def bus_factor(op: str, ranks: int) -> float:
    """Bytes that each link carries for one byte of payload."""
    if op in ("broadcast", "reduce"):
        return 1.0
    return (2 if op == "all_reduce" else 1) * (ranks - 1) / ranks


@dataclass
class Fabric:
    nodes: dict[str, Host]
    faults: list[Fault] = field(default_factory=list)
    noise: float = 0.0
    outliers: float = 0.0
    seed: int | None = None
    constants: Constants = Constants()

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)
        self._faults_at: dict[str | None, list[Fault]] = {}
        for fault in self.faults:
            self._validate(fault)
            self._faults_at.setdefault(fault.node, []).append(fault)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Fabric:
        return cls(
            nodes={
                name: Host(node.get("leaf"), int(node.get("npus", 8)), node.get("model") or "", node.get("super_pod"))
                for name, node in data["nodes"].items()
            },
            faults=[Fault(**fault) for fault in data.get("faults") or []],
            noise=float(data.get("noise") or 0),
            outliers=float(data.get("outliers") or 0),
            seed=data.get("seed"),
            constants=Constants(**(data.get("constants") or {})),
        )

    def measure(self, traffic: Traffic, alongside: Iterable[Traffic] = ()) -> Outcome:
        """One run, while the runs in `alongside` load the fabric too."""
        return self._measure(traffic, self._uplink_load([traffic, *alongside]))

    def measure_round(self, runs: Sequence[Traffic]) -> list[Outcome]:
        """Runs that go side by side."""
        load = self._uplink_load(runs)
        return [self._measure(traffic, load) for traffic in runs]

    def _validate(self, fault: Fault) -> None:
        places = (None, "port") if fault.node else (None, "uplink", "switch") if fault.leaf else (None,)
        if fault.kind not in ("slow", *FAILURES) or fault.where not in places or not 0 < fault.factor <= 1:
            raise ValueError(f"{fault} has a wrong kind, where or factor: see the top of lab/simulator/fabric.py")
        if fault.node is not None and fault.node not in self.nodes:
            raise ValueError(f"{fault} names an unknown node")
        if fault.leaf is not None and all(host.leaf != fault.leaf for host in self.nodes.values()):
            raise ValueError(f"{fault} names an unknown leaf")
        if fault.npu is not None and (fault.node is None or not 0 <= fault.npu < self.nodes[fault.node].npus):
            raise ValueError(f"{fault} names an unknown card")

    def _leaves(self, traffic: Traffic) -> set[str | None]:
        return set() if self._over_hccs(traffic) else {self.nodes[name].leaf for name in traffic.nodes}

    def _over_hccs(self, traffic: Traffic) -> bool:
        super_pods = {self.nodes[name].super_pod for name in traffic.nodes}
        return len(super_pods) == 1 and None not in super_pods

    def _uplink_load(self, runs: Iterable[Traffic]) -> Mapping[str | None, float]:
        """A ring leaves each leaf once, however many nodes it has there."""
        load: Any = Counter()
        for traffic in runs:
            leaves = self._leaves(traffic)
            if len(leaves) > 1:
                for leaf in leaves:
                    load[leaf] += len(traffic.devices) / self.nodes[traffic.nodes[0]].npus
        return dict(load)

    def _faults_met(self, traffic: Traffic, leaves: set[str | None]) -> list[Fault]:
        networked = len(traffic.nodes) > 1 and not self._over_hccs(traffic)

        def met(fault: Fault) -> bool:
            if fault.slight and "int" not in traffic.datatype:
                return False
            if fault.leaf is not None:
                return fault.leaf in leaves and (networked if fault.where == "switch" else len(leaves) > 1)
            return (fault.npu is None or fault.npu in traffic.devices) and (networked or fault.where != "port")

        return [fault for place in (*traffic.nodes, None) for fault in self._faults_at.get(place, ()) if met(fault)]

    def _healthy_bandwidth(self, traffic: Traffic, leaves: set[str | None], load: Mapping[str | None, float]) -> float:
        constants = self.constants
        models = {self.nodes[name].model for name in traffic.nodes}
        grade = min(1 - constants.model_spread * (zlib.crc32(model.encode()) % 100) / 100 for model in models)
        scale: float = grade * (len(traffic.devices) / 8) ** constants.card_exponent
        if len(traffic.nodes) == 1:
            return scale * constants.inside
        scale *= (len(traffic.nodes) / 2) ** constants.group_exponent
        if self._over_hccs(traffic):
            return scale * constants.inside * constants.super_pod
        if len(leaves) > 1:
            scale *= constants.cross_leaf * min(1.0, constants.uplink_runs / max(load[leaf] for leaf in leaves))
        return scale * constants.across

    def _measure(self, traffic: Traffic, load: Mapping[str | None, float]) -> Outcome:
        leaves = self._leaves(traffic)
        faults = self._faults_met(traffic, leaves)
        failure = next((fault for kind in FAILURES for fault in faults if fault.kind == kind), None)
        if failure and failure.kind != "corrupt":
            return Outcome(failure.kind, node=failure.node)

        speed = max(0.05, self._random.gauss(1, self.noise))
        if self._random.random() < self.outliers:
            speed /= 2
        ranks = len(traffic.nodes) * len(traffic.devices)
        if ranks > 1:  # a lone rank uses no link, so a slow one does not show
            speed *= min((fault.factor for fault in faults if fault.kind == "slow"), default=1.0)
        bytes_per_us = self._healthy_bandwidth(traffic, leaves, load) * 1e3
        latency = self.constants.latency_us * (1 + math.log2(ranks))
        carried = bus_factor(traffic.op, ranks) if ranks > 1 else 0.01
        times = [(latency + size * carried / bytes_per_us) / speed for size in traffic.sizes]
        return Outcome("corrupt", times, failure.node) if failure else Outcome("ok", times)
