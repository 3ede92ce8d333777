"""A whole report from a simulated cluster, for tests and for the picture in the docs."""

from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.preflight import run_preflight
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.observations import Run
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.topology import Node
from ansible_collections.npuops.ascend.plugins.plugin_utils.report.build import RunInfo, build_report
from lab.simulator.fabric import Fabric
from tests.support.simulated_runs import Cluster, run_search

NOTE = "The NPUs are simulated: no bandwidth here was measured on hardware."


def make_cluster(count, faults=(), per_leaf=None, npus=8, model="a2", tell_leaves=True, name="node-{}", **fabric):
    """Nodes node-0, node-1, ... under leaf-0, leaf-1, ..."""
    hosts = {
        name.format(index): {"leaf": f"leaf-{index // per_leaf}" if per_leaf else None, "npus": npus, "model": model}
        for index in range(count)
    }
    nodes = [Node(key, model, tuple(range(npus)), host["leaf"] if tell_leaves else None) for key, host in hosts.items()]
    return Cluster(Fabric.from_dict({"nodes": hosts, "faults": faults, "seed": 1, **fabric}), nodes)


def make_report(cluster, note=NOTE, settings=None, interfere=None, **more):
    search = run_search(cluster, settings, interfere)
    runs = [
        Run(test, outcome, _command(test), f"runs/{test.id}.log", seconds) for test, outcome, seconds in search.runs
    ]
    facts = {
        node.name: {"devices": [{"id": card, "health": "OK"} for card in node.npus], "expected_npus": len(node.npus)}
        for node in cluster.nodes
    }
    info = RunInfo(
        "20260102-030405-a1b2", "2026-01-02T03:04:05Z", "2026-01-02T03:09:05Z", launcher="volcano", note=note
    )
    return build_report(info, cluster.nodes, search.conclusion(), runs, **{"preflight": run_preflight(facts), **more})


def _command(test):
    hosts = ",".join(f"{name}:{len(test.npus)}" for name in test.nodes)
    cards = ",".join(map(str, test.npus))
    ranks = len(test.nodes) * len(test.npus)
    return (
        f"HCCL_TEST_USE_DEVS={cards} mpirun -hosts {hosts} -n {ranks} all_reduce_test -b 1G -e 1G -p {len(test.npus)}"
    )
