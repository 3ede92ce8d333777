"""Keeps work off faulty nodes, and takes back exactly the marks that we made."""

from __future__ import annotations

from typing import Mapping, Sequence

from ..base.fields import Object
from .node import CORDON_TAINT, NpuNode
from .patch import DesiredNode

MARKS = ["label", "taint", "cordon"]
# The key of the label and of the taint. As an annotation it lists the marks that are ours to remove.
FAULTY = "npuops.ascend/faulty"
REASON = "npuops.ascend/fault"
RECORD = "npuops.ascend/convicted"  # JSON: the run, the time, and the tests that the node must pass
_TAINT = {"key": FAULTY, "value": "true", "effect": "NoSchedule"}


def marks_on(node: NpuNode) -> list[str]:
    return [mark for mark in MARKS if mark in node.annotations.get(FAULTY, "").split(",")]


def retest_tolerations(node: NpuNode) -> list[Object]:
    """What lets a test onto a node that only our own marks keep work from."""
    keys = {"taint": FAULTY, "cordon": CORDON_TAINT}
    return [{"key": keys[mark], "operator": "Exists"} for mark in marks_on(node) if mark in keys]


def quarantine_limit(nodes: Mapping[str, NpuNode], share: float, allow_one: bool) -> int:
    """`nodes` is the whole cluster, of which the share counts the NPU nodes."""
    npu_nodes = sum(bool(node.capacity) for node in nodes.values())
    return max(int(share * npu_nodes + 1e-9), int(allow_one))


def unmarking(node: NpuNode) -> DesiredNode:
    return DesiredNode(
        labels={FAULTY: None},
        annotations={FAULTY: None, REASON: None, RECORD: None},
        without_taints=[{"key": FAULTY}],
        cordoned=False if "cordon" in marks_on(node) else None,
    )


def marking(node: NpuNode, marks: Sequence[str], notes: Mapping[str, str]) -> DesiredNode:
    # Someone else's cordon stays theirs, so that a pass never lifts it.
    ours = [
        mark for mark in MARKS if mark in marks_on(node) or (mark in marks and not (mark == "cordon" and node.cordoned))
    ]
    return DesiredNode(
        labels={FAULTY: "true"} if "label" in ours else {},
        annotations={FAULTY: ",".join(ours), **notes},
        taints=[_TAINT] if "taint" in ours else [],
        cordoned=True if "cordon" in ours else None,
    )
