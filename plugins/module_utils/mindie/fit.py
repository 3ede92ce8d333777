"""Whether all instances of a service fit the free NPUs together."""

from __future__ import annotations

from typing import Sequence

from ..base.fields import Object
from ..base.text import counted, name_list
from ..jobs.ascend import ASCEND_JOB
from ..jobs.pod_template import npu_count
from ..nodes.node import NpuNode
from ..npu.hardware import Family


def misfit(jobs: Sequence[Object], nodes: Sequence[NpuNode], family: Family) -> str | None:
    """Places the largest pods first, each on the fullest node that takes it, and one pod of a job on each node."""
    wanted = [(job, ASCEND_JOB.roles(job)) for job in jobs]
    sizes = [
        (job["metadata"]["name"], roles[0].template["spec"], sum(r.replicas for r in roles)) for job, roles in wanted
    ]
    asked = [(npu_count(spec), pods, name, spec) for name, spec, pods in sizes]
    free = {node.name: node.free for node in nodes}
    for npus, pods, name, spec in sorted(asked, key=lambda each: (-each[0], -each[1])):
        usable = [
            node
            for node in nodes
            if node.matches(spec.get("nodeSelector") or {})
            and not node.obstacle(spec.get("tolerations") or [])
            and (not npus or node.model is None or node.model.family is family)
        ]
        chosen = sorted((node.name for node in usable if free[node.name] >= npus), key=free.__getitem__)[:pods]
        if len(chosen) < pods:
            told = name_list(f"{node.name} {node.free}" for node in sorted(usable, key=lambda node: -node.free))
            return (
                f"The service does not fit: {name} needs {counted(pods, 'node')} with {npus} free NPUs, and "
                f"{len(chosen)} would be left. The jobs to start need {sum(a[0] * a[1] for a in asked)} NPUs. "
                f"Free on usable nodes: {told or 'no ready node has their labels and hardware'}."
            )
        for node_name in chosen:
            free[node_name] -= npus
    return None
