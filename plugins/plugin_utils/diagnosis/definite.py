"""Observations that speak for themselves: a failure is a finding, and one that was not made is a doubt."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils.base.text import name_list
from ..model.findings import FAULTY, UNTESTED, Finding, OpenQuestion, Where
from ..model.observations import Observation
from ..model.topology import Part
from .terms import Conclusion


def add_definite(conclusion: Conclusion, observations: Sequence[Observation]) -> None:
    for observation in observations:
        if observation.status == "passed":
            continue
        finding = _finding_of(observation) if observation.status == "failed" else None
        if finding is None:
            _leave_open(conclusion, observation)
            continue
        conclusion.findings.append(finding)
        if finding.node:
            conclusion.statuses[finding.node] = FAULTY
            conclusion.untested.pop(finding.node, None)


def _finding_of(observation: Observation) -> Finding | None:
    """None where it could be any of several parts, or is one that a report cannot name."""
    if len(observation.parts) != 1 or observation.parts[0].kind == "super_pod":
        return None
    part, kind, check = observation.parts[0], observation.fault, observation.source
    summary = f"{_title(part)} failed {observation.source}: {observation.reason}"
    if part.kind in ("leaf", "uplink"):
        on_leaf: Where = "uplink" if part.kind == "uplink" else "switch"
        return Finding("leaf", kind, summary, leaf=part.name, where=on_leaf, check=check)
    if part.kind in ("card", "port"):
        on_card: Where = "port" if part.kind == "port" else "inside"
        return Finding("npu", kind, summary, node=part.name, npu=part.npus[0], where=on_card, check=check)
    return Finding("node", kind, summary, node=part.name, where="inside", check=check)


def _leave_open(conclusion: Conclusion, observation: Observation) -> None:
    verb = "failed" if observation.status == "failed" else "did not run"
    places = name_list(dict.fromkeys(part.name for part in observation.parts))
    summary = f"{observation.source} {verb} on {places}: {observation.reason}"
    conclusion.open_questions.append(OpenQuestion(summary, f"Test {places} again.", observation.nodes))
    for name in observation.nodes:
        if conclusion.statuses.get(name) != FAULTY:
            conclusion.statuses[name] = UNTESTED
            conclusion.untested.setdefault(name, summary)


def _title(part: Part) -> str:
    return f"{part.name} NPU {name_list(part.npus)}" if part.npus else part.name
