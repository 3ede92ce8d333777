"""What the evidence amounts to, and the verdict that follows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal

Verdict = Literal["fit", "unfit", "inconclusive"]
FIT: Final = "fit"
UNFIT: Final = "unfit"
INCONCLUSIVE: Final = "inconclusive"

NodeStatus = Literal["healthy", "faulty", "untested"]
HEALTHY: Final = "healthy"
FAULTY: Final = "faulty"
UNTESTED: Final = "untested"

FaultKind = Literal["slow", "dead", "corrupt", "config"]
SLOW: Final = "slow"
DEAD: Final = "dead"
CORRUPT: Final = "corrupt"
CONFIG: Final = "config"

Scope = Literal["node", "npu", "leaf", "cluster"]
Where = Literal["inside", "port", "uplink", "switch"]


@dataclass(frozen=True)
class Finding:
    scope: Scope
    kind: FaultKind
    summary: str
    evidence: tuple[str, ...] = ()  # ids of trials
    node: str | None = None
    npu: int | None = None
    leaf: str | None = None
    where: Where | None = None
    check: str | None = None  # the preflight check or the probe that found it
    npus: tuple[int, ...] | None = None  # the two ends of a link
    intermittent: bool | None = None
    confidence: float = 1.0  # that this very part is at fault. What a tool states outright has 1
    action: str = ""  # what to do, where the usual advice for its place does not say it


@dataclass(frozen=True)
class OpenQuestion:
    """Something that the evidence does not decide, and the test that would."""

    summary: str
    next_test: str
    nodes: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()


def verdict_of(findings: Sequence[object], doubts: bool) -> Verdict:
    """Every verdict comes from here. A doubt is anything that was given and could not be used or decided."""
    if findings:
        return UNFIT
    return INCONCLUSIVE if doubts else FIT


def revise_verdict(report: dict[str, Any]) -> None:
    """After findings or open questions were added to a finished report. It never improves."""
    report["verdict"] = verdict_of(report["findings"], report["verdict"] != FIT or bool(report["open_questions"]))
