"""Whether all instances of a service fit the free NPUs together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..base.fields import Object
from ..base.text import counted, name_list
from ..jobs.ascend import ASCEND_JOB
from ..jobs.pod_template import npu_count
from ..nodes.node import NpuNode
from ..npu.hardware import Family


@dataclass(frozen=True)
class _Demand:
    job: str
    pods: int
    npus: int  # of each pod
    spec: Object


def misfit(jobs: Sequence[Object], nodes: Sequence[NpuNode], family: Family) -> str | None:
    """Places the largest pods first, each on the fullest node that takes it, and one pod of a job on each node."""
    demands = [_demand_of(job) for job in jobs]
    free = {node.name: node.free for node in nodes}
    for demand in sorted(demands, key=lambda each: (-each.npus, -each.pods)):
        usable = [node for node in nodes if _is_usable(node, demand, family)]
        with_room = [node.name for node in usable if free[node.name] >= demand.npus]
        chosen = sorted(with_room, key=lambda name: free[name])[: demand.pods]
        if len(chosen) < demand.pods:
            total = sum(each.npus * each.pods for each in demands)
            told = name_list(f"{node.name} {node.free}" for node in sorted(usable, key=lambda node: -node.free))
            return (
                f"The service does not fit: {demand.job} needs {counted(demand.pods, 'node')} with {demand.npus} free "
                f"NPUs, and {len(chosen)} would be left. The jobs to start need {total} NPUs. "
                f"Free on usable nodes: {told or 'no ready node has their labels and hardware'}."
            )
        for node_name in chosen:
            free[node_name] -= demand.npus
    return None


def _demand_of(job: Object) -> _Demand:
    roles = ASCEND_JOB.roles(job)
    spec = roles[0].template["spec"]
    return _Demand(job["metadata"]["name"], sum(role.replicas for role in roles), npu_count(spec), spec)


def _is_usable(node: NpuNode, demand: _Demand, family: Family) -> bool:
    if not node.matches(demand.spec.get("nodeSelector") or {}):
        return False
    if node.obstacle(demand.spec.get("tolerations") or []):
        return False
    return not demand.npus or node.model is None or node.model.family is family
