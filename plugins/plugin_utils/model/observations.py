"""What a trial showed."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Literal

from ...module_utils.hccl.result import Outcome
from .findings import DEAD, FaultKind
from .topology import Part
from .trials import Trial

Status = Literal["passed", "failed", "not_run"]
Counters = dict[int, Mapping[str, int]]  # by port

# Metrics that the diagnosis weighs against each other. Any other speaks for itself, by its status.
BUS_BANDWIDTH: Final = "busbw"  # `detail` is a Run
NODE_FACTS: Final = "facts"  # `detail` is what the NPU tools showed
PORT_COUNTERS: Final = "port_counters"  # `detail` is a list of ports


def counters_of(ports: Any) -> Counters:
    return {port["id"]: port["counters"] for port in ports or [] if port.get("counters")}


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


@dataclass(frozen=True)
class Observation:
    source: str  # the probe
    metric: str
    parts: tuple[Part, ...]  # what it speaks of. A failure is laid on a part only if that is the only one
    status: Status
    value: float | None = None
    reason: str = ""  # why it did not pass
    fault: FaultKind = DEAD  # what a failure means
    conditions: Mapping[str, Any] = field(default_factory=dict)  # two compare only if these and the metric match
    logs: Mapping[str, str] = field(default_factory=dict)  # the raw text, by its path in the report's folder
    detail: Any = None
    time: str = field(default_factory=timestamp)

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.node for part in self.parts if part.node))

    def as_entry(self) -> dict[str, Any]:
        """As the report holds it."""
        return {
            "time": self.time,
            "source": self.source,
            "metric": self.metric,
            "conditions": dict(self.conditions),
            "parts": [{"kind": part.kind, "name": part.name, "npus": list(part.npus)} for part in self.parts],
            "status": self.status,
            "value": self.value,
            "reason": self.reason,
            "logs": list(self.logs),
        }


@dataclass(frozen=True)
class Run:
    """A bandwidth trial with its table."""

    test: Trial
    outcome: Outcome
    command: str = ""  # repeats the run by hand
    log: str | None = None  # its raw output, relative to the report's folder
    seconds: float = 0.0
    cann_log: str | None = None  # what CANN logged on its nodes, if it failed
