"""Seeded clusters with known faults, and the search run on them in process."""

import math
import random
from dataclasses import dataclass, replace

from ansible_collections.npuops.ascend.plugins.module_utils.hccl import result
from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.search import Search
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.topology import Node
from lab.simulator.fabric import Constants, Fabric, Fault, Host, Traffic, bus_factor

SIZES = (1 << 13, 1 << 16, 1 << 20, 1 << 23, 1 << 26, 1 << 30)
HARDWARE = (("a2", 8), ("910", 8), ("a2-16", 16), ("a3", 16))
STATUSES = {"ok": result.PASSED, "corrupt": result.CHECK_FAILED, "dead": result.HCCL_ERROR, "hang": result.HANG}


@dataclass(frozen=True)
class Conditions:
    noise: float = 0.03
    outliers: float = 0.02
    slowdown: tuple = (0.2, 0.7)
    faulty_share: tuple = (0.0, 0.1)
    nodes: tuple = (8, 1024)
    healthy_share: float = 0.3  # of the clusters
    leaves_known: float = 0.8
    lone_node: bool = False  # the last node has a leaf to itself
    shuffled: bool = False  # the inventory's order says nothing about the leaves


@dataclass
class Cluster:
    fabric: Fabric
    nodes: list  # as the diagnosis is told them

    def fresh(self):
        """The same cluster with its noise rewound."""
        return Cluster(replace(self.fabric), self.nodes)


def draw_cluster(seed, conditions):
    rng = random.Random(seed)
    count = round(math.exp(rng.uniform(*(math.log(bound) for bound in conditions.nodes))))
    per_leaf = rng.choice([size for size in (4, 8, 16, 32) if size <= count])
    first, second = rng.sample(HARDWARE, 2)
    split = count * 2 // 3 if count >= 24 and rng.random() < 0.15 else count
    leaves = math.ceil(count / per_leaf)
    hosts = {}
    for index in range(count):
        model, npus = first if index < split else second
        leaf = leaves if conditions.lone_node and index == count - 1 else index * leaves // count
        hosts[f"node-{index:04}"] = Host(f"leaf-{leaf:03}", npus, model)
    constants = Constants(
        inside=rng.uniform(40, 400),
        across=rng.uniform(20, 200),
        card_exponent=rng.uniform(0, 1),
        group_exponent=rng.uniform(-0.15, 0.05),
        cross_leaf=rng.uniform(0.6, 1),
        uplink_runs=rng.choice((1, 2, 4, 8)),
        latency_us=rng.uniform(5, 50),
    )
    known = rng.random() < conditions.leaves_known
    faults = [] if rng.random() < conditions.healthy_share else _draw_faults(rng, hosts, conditions, known)
    nodes = [Node(name, h.model, tuple(range(h.npus)), h.leaf if known else None) for name, h in hosts.items()]
    if conditions.shuffled:
        rng.shuffle(nodes)
    return Cluster(Fabric(hosts, faults, conditions.noise, conditions.outliers, seed, constants), nodes)


def _draw_faults(rng, hosts, conditions, leaves_known):
    def factor():
        return 1 - rng.uniform(*conditions.slowdown)

    faults = []
    for name in rng.sample(list(hosts), max(1, round(len(hosts) * rng.uniform(*conditions.faulty_share)))):
        kind = rng.choices(("slow", "dead", "hang", "corrupt"), (7, 1, 1, 1))[0]
        npu = rng.randrange(hosts[name].npus) if rng.random() < 0.7 else None
        faults.append(Fault(kind, name, npu, where=rng.choice((None, "port")), factor=factor()))
    leaves = sorted({host.leaf for host in hosts.values()})
    if leaves_known and len(leaves) >= 3 and rng.random() < 0.3:
        where = rng.choices(("uplink", "switch"), (3, 1))[0]
        leaf = rng.choice(leaves)
        # No test can tell a node's bad port from the bad switch that it hangs on.
        faults = [f for f in faults if where == "uplink" or f.where != "port" or hosts[f.node].leaf != leaf]
        faults.append(Fault("slow", leaf=leaf, where=where, factor=factor()))
    return faults


def measure(fabric, runs):
    """What hccl_test would report for runs that go side by side."""
    outcomes = []
    for traffic, seen in zip(runs, fabric.measure_round(runs), strict=True):
        factor = bus_factor(traffic.op, len(traffic.nodes) * len(traffic.devices))
        check = "success" if seen.kind == "ok" else "failed"
        rows = tuple(
            result.Row(size, time, size / time / 1e3, size / time / 1e3 * factor, check)
            for size, time in zip(traffic.sizes, seen.times_us, strict=False)
        )
        outcomes.append(result.Outcome(STATUSES[seen.kind], rows))
    return outcomes


def run_search(cluster, settings=None, interfere=None, rounds_allowed=200):
    """`interfere(search, test, outcome)` may return another outcome."""
    search = Search(cluster.nodes, settings)
    for _ in range(rounds_allowed):
        tests = search.next_round()
        if not tests:
            return search
        runs = [Traffic(test.nodes, test.npus, sizes=SIZES if test.sweep else SIZES[-1:]) for test in tests]
        for test, outcome in zip(tests, measure(cluster.fabric, runs), strict=True):
            search.record(test, (interfere and interfere(search, test, outcome)) or outcome, 1.0)
    raise AssertionError(f"the search did not end within {rounds_allowed} rounds")
