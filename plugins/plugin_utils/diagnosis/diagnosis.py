"""Takes observations, plans the next trials, and concludes. It runs nothing, and names no probe."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..model.findings import FIT, blamed_leaves, verdict_of
from ..model.members import Member
from ..model.observations import BUS_BANDWIDTH, NODE_FACTS, PORT_COUNTERS, Counters, Observation, Run, counters_of
from ..model.topology import Topology
from ..model.trials import Trial
from .definite import add_definite
from .exact import ExactCheck
from .preflight import Preflight, leaf_from_lldp, run_preflight
from .search import Search
from .terms import Conclusion, Settings


class Diagnosis:
    def __init__(self, members: Mapping[str, Member], settings: Settings, check_exactly: bool) -> None:
        self._members, self._settings, self._check_exactly = members, settings, check_exactly
        self._search = Search([], settings)
        self._exact: ExactCheck | None = None
        self.preflight: Preflight | None = None
        self.runs: list[Run] = []
        self.definite: list[Observation] = []
        self.counters_after: dict[str, Counters] = {}

    def screen(self) -> Mapping[str, str]:
        """Judges the nodes' facts as they are known now. Returns why some must stay out of the trials."""
        facts = {name: {**member.facts, "super_pod": member.super_pod} for name, member in self._members.items()}
        self.preflight = run_preflight(facts)
        for member in self._members.values():
            member.leaf = member.leaf or leaf_from_lldp(member.facts.get("ports"))
        return self.preflight.excluded

    def require_criteria_apply(self, topology: Topology) -> None:
        Search(topology.with_super_pods_as_leaves(), self._settings)

    def begin(self, topology: Topology) -> None:
        self._nodes = topology.with_super_pods_as_leaves()
        self._search = Search(self._nodes, self._settings)

    def plan(self, seconds_left: float) -> list[Trial]:
        """The bandwidth trials to run side by side next. None are left when all is clear, or time is too short."""
        if self._exact is None:
            trials = self._search.next_round(seconds_left)
            if trials or not self._check_exactly:
                return trials
            self._exact = ExactCheck(self._nodes, self._search.conclusion(), self._settings)
        return self._exact.next_round(seconds_left)

    def observe(self, observation: Observation) -> None:
        if observation.metric == BUS_BANDWIDTH:
            run: Run = observation.detail
            self.runs.append(run)
            (self._exact or self._search).record(run.test, run.outcome, run.seconds)
        elif observation.metric == NODE_FACTS:
            _add_facts(self._members[observation.nodes[0]], observation.detail)
        elif observation.metric == PORT_COUNTERS:
            counters = counters_of(observation.detail)
            if counters:
                self.counters_after[observation.nodes[0]] = counters
        else:
            self.definite.append(replace(observation, logs=dict.fromkeys(observation.logs, "")))

    def drop(self, node: str, reason: str) -> None:
        """A node vanished. No failure that it took part in counts against anyone."""
        (self._exact or self._search).drop(node, reason)

    def nodes_in_doubt(self) -> set[str]:
        conclusion = self._search.conclusion()
        leaves = blamed_leaves(conclusion.findings)
        named = {finding.node for finding in conclusion.findings if finding.node}
        under_blamed_leaves = {name for name, member in self._members.items() if member.leaf in leaves}
        return named | set(conclusion.untested) | under_blamed_leaves

    def conclusion(self) -> Conclusion:
        conclusion = self._search.conclusion()
        if self._exact:
            self._exact.add_to(conclusion)
        add_definite(conclusion, self.definite)
        doubts = conclusion.verdict != FIT or bool(conclusion.open_questions)
        conclusion.verdict = verdict_of(conclusion.findings, doubts)
        return conclusion


def _add_facts(member: Member, seen: Mapping[str, Any]) -> None:
    """What the tools could read where the ranks run. Without the Ascend runtime a pod has no npu-smi, for one."""
    for key in ("driver_version", "firmware_version", "cann_version"):
        if key in seen:
            member.facts[key] = seen[key]
    if "devices" not in seen:
        return
    ports = {port["id"]: port for port in member.facts.get("ports") or []}
    for port in seen["ports"] or []:
        read = {key: value for key, value in port.items() if value is not None}
        ports[port["id"]] = {**ports.get(port["id"], {}), **read}
    member.facts.update(
        devices=seen["devices"] or None, expected_npus=len(member.npus), ports=list(ports.values()) or None
    )
