"""Keeps work off faulty nodes, and takes back exactly the marks that we made."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping, Sequence

from .node_changes import NodeWish
from .nodes import CORDON_TAINT, NpuNode
from .shape import Object

MARKS = ["label", "taint", "cordon"]
# The key of the label and of the taint. As an annotation it lists the marks that are ours to remove.
FAULTY = "npuops.ascend/faulty"
REASON = "npuops.ascend/fault"
_TAINT = {"key": FAULTY, "value": "true", "effect": "NoSchedule"}


@dataclass
class Quarantine:
    wishes: dict[str, NodeWish] = field(default_factory=dict)
    marked: list[str] = field(default_factory=list)
    released: list[str] = field(default_factory=list)
    over_limit: list[str] = field(default_factory=list)


def marks_on(node: NpuNode) -> list[str]:
    return [mark for mark in MARKS if mark in node.annotations.get(FAULTY, "").split(",")]


def retest_tolerations(node: NpuNode) -> list[Object]:
    """What lets a test onto a node that only our own marks keep work from."""
    keys = {"taint": FAULTY, "cordon": CORDON_TAINT}
    return [{"key": keys[mark], "operator": "Exists"} for mark in marks_on(node) if mark in keys]


def plan_quarantine(
    nodes: Mapping[str, NpuNode], faults: Mapping[str, str], healthy: Sequence[str], marks: Sequence[str], share: float
) -> Quarantine:
    """`nodes` is the whole cluster: the share counts its NPU nodes, and those that earlier runs marked."""
    plan = Quarantine()
    for name in healthy:
        if name in nodes and FAULTY in nodes[name].annotations:
            made = marks_on(nodes[name])
            plan.released.append(name)
            plan.wishes[name] = NodeWish(
                labels={FAULTY: None},
                annotations={FAULTY: None, REASON: None},
                without_taints=[{"key": FAULTY}],
                cordoned=False if "cordon" in made else None,
            )
    held = {name for name, node in nodes.items() if FAULTY in node.annotations} - set(plan.released)
    limit = int(share * sum(bool(node.capacity) for node in nodes.values()) + 1e-9)
    for name, reason in faults.items():
        if name not in nodes:
            continue
        if name not in held and len(held) >= limit:
            plan.over_limit.append(name)
            continue
        held.add(name)
        plan.marked.append(name)
        plan.wishes[name] = _marking(nodes[name], marks, reason)
    return plan


def _marking(node: NpuNode, marks: Sequence[str], reason: str) -> NodeWish:
    # Someone else's cordon stays theirs, so that a pass never lifts it.
    ours = [
        mark for mark in MARKS if mark in marks_on(node) or (mark in marks and not (mark == "cordon" and node.cordoned))
    ]
    return NodeWish(
        labels={FAULTY: "true"} if "label" in ours else {},
        annotations={FAULTY: ",".join(ours), REASON: reason},
        taints=[_TAINT] if "taint" in ours else [],
        cordoned=True if "cordon" in ours else None,
    )
