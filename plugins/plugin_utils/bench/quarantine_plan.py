"""Which nodes a report marks, and which it releases."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ...module_utils.base.fields import dig
from ...module_utils.nodes.node import NpuNode
from ...module_utils.nodes.patch import DesiredNode
from ...module_utils.nodes.quarantine import FAULTY, REASON, RECORD, marking, unmarking
from ...module_utils.npu.device_plugin import parsed
from ..model.findings import HEALTHY
from ..report.convictions import Conviction, Retrial, convictions_in, convictions_of_first_release


@dataclass
class Quarantine:
    limit: int
    desired_nodes: dict[str, DesiredNode] = field(default_factory=dict)
    marked: list[str] = field(default_factory=list)
    released: list[str] = field(default_factory=list)
    displaced: list[str] = field(default_factory=list)  # only a version differed, and a worse node needed the room
    over_limit: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # why a node that passed stays marked


def convictions_on(node: NpuNode) -> list[Conviction]:
    try:
        convictions = [Conviction(**entry) for entry in dig(parsed(node.annotations.get(RECORD)), "tests")]
        if convictions and all(one.mildness >= 0 and one.bytes >= 0 for one in convictions):
            return convictions
    except (TypeError, ValueError):
        pass  # there is no record, or someone has edited it
    return convictions_of_first_release(node.annotations.get(REASON, ""))


def plan_quarantine(
    nodes: Mapping[str, NpuNode], report: Mapping[str, Any], marks: Sequence[str], limit: int
) -> Quarantine:
    """`nodes` is the whole cluster: the limit also counts those that earlier runs marked."""
    plan = Quarantine(limit)
    held = {name: convictions_on(node) for name, node in nodes.items() if FAULTY in node.annotations}
    retrial = Retrial(report, held)
    for name in [name for name in held if dig(report, "nodes", name, "status") == HEALTHY]:
        why_not = retrial.why_not_cleared(name, nodes[name].capacity, held[name])
        if why_not:
            plan.kept[name] = why_not
        else:
            del held[name]
            plan.released.append(name)
            plan.desired_nodes[name] = unmarking(nodes[name])

    found = {name: convictions for name, convictions in convictions_in(report).items() if name in nodes}
    for name in found.keys() & held.keys():
        held[name] = list(dict.fromkeys([*held[name], *found[name]]))
    for name in sorted(found, key=lambda name: min(conviction.mildness for conviction in found[name])):
        if name not in held and len(held) == limit and not _only_versions(found[name]):
            _make_room(plan, nodes, held)
        if name not in held and len(held) >= limit:
            plan.over_limit.append(name)
            continue
        held.setdefault(name, found[name])
        plan.marked.append(name)
        plan.desired_nodes[name] = marking(nodes[name], marks, _notes(name, held[name], report))
    return plan


def _only_versions(convictions: Sequence[Conviction]) -> bool:
    return all(conviction.is_version_difference for conviction in convictions)


def _make_room(plan: Quarantine, nodes: Mapping[str, NpuNode], held: dict[str, list[Conviction]]) -> None:
    name = next((name for name, convictions in held.items() if _only_versions(convictions)), None)
    if name:
        del held[name]
        plan.kept.pop(name, None)
        plan.displaced.append(name)
        plan.desired_nodes[name] = unmarking(nodes[name])


def _notes(name: str, convictions: Sequence[Conviction], report: Mapping[str, Any]) -> dict[str, str]:
    summaries = [finding["summary"] for finding in report["findings"] if finding.get("node") == name]
    record = {
        "run": report["run_id"],
        "time": report["finished"],
        "tests": list(map(asdict, dict.fromkeys(convictions))),
    }
    return {REASON: " ".join(summaries[:4]), RECORD: json.dumps(record)}
