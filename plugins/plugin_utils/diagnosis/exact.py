"""Checks results exactly, with whole numbers. hccl_test lets a float pass that is NaN, infinite or a little off.

One run over the nodes that passed is enough. Only if that fails does a search follow, which ignores speed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils.base.text import counted, name_list
from ...module_utils.hccl.result import CHECK_FAILED, HARDWARE_FAILURES, Outcome
from ..model.findings import FAULTY, FIT, HEALTHY, UNTESTED, OpenQuestion, verdict_of
from ..model.topology import Node
from ..model.trials import ALL, EXACT_PREFIX, EXACT_TYPE, Trial
from .search import Search, has_network
from .terms import Conclusion, Settings


class ExactCheck:
    """Is driven like a Search."""

    def __init__(self, nodes: Sequence[Node], first: Conclusion, settings: Settings) -> None:
        self._nodes = [node for node in nodes if first.statuses.get(node.name) == HEALTHY]
        # Where a switch is at fault or in doubt, a run over all nodes would only show that again.
        wide = [
            *(one for one in first.findings if not one.node),
            *(one for one in first.open_questions if not one.nodes),
        ]
        self._together = not wide
        self._settings = Settings(max_cross_leaf_tests=settings.max_cross_leaf_tests, known_good=settings.known_good)
        self._screening: list[Trial] = []
        self._outcomes: dict[str, Outcome] = {}
        self._dropped: dict[str, str] = {}
        self._search: Search | None = None

    def next_round(self, seconds_left: float = float("inf")) -> list[Trial]:
        if not self._screening:
            self._screening = self._first_tests() if seconds_left > 0 else []
            return self._screening
        if self._search is None:
            suspects = {name for test in self._failed() for name in test.nodes}
            if not suspects:
                return []
            self._search = Search([node for node in self._nodes if node.name in suspects], self._settings, EXACT_PREFIX)
        return self._search.next_round(seconds_left)

    def record(self, test: Trial, outcome: Outcome, seconds: float = 0.0) -> None:
        if self._search is None:
            self._outcomes[test.id] = outcome
            return
        # Speed has been judged already, and a slow run must not be blamed a second time.
        rows = tuple(replace(row, busbw=1.0) for row in outcome.rows)
        self._search.record(test, replace(outcome, rows=rows), seconds)

    def drop(self, node: str, reason: str) -> None:
        self._dropped.setdefault(node, reason)
        if self._search:
            self._search.drop(node, reason)

    def add_to(self, conclusion: Conclusion) -> None:
        second = self._search.conclusion() if self._search else Conclusion(FIT)
        conclusion.findings += second.findings
        conclusion.open_questions += second.open_questions
        for name, reason in {**second.untested, **self._dropped}.items():
            conclusion.statuses[name], conclusion.untested[name] = UNTESTED, reason
        for finding in second.findings:
            if finding.node:
                conclusion.statuses[finding.node] = FAULTY
        if not second.findings:
            conclusion.open_questions += self._unexplained()
        conclusion.not_covered += self._gaps(second)
        doubts = conclusion.verdict != FIT or bool(conclusion.open_questions) or bool(self._dropped)
        conclusion.verdict = verdict_of(conclusion.findings, doubts)

    def _first_tests(self) -> list[Trial]:
        groups: dict[object, list[Node]] = {}
        for node in self._nodes:
            together = self._together and has_network(node)
            groups.setdefault((node.model, node.npus) if together else node.name, []).append(node)
        tests = []
        for number, nodes in enumerate(groups.values(), 1):
            names = tuple(node.name for node in nodes)
            alone = Trial(f"{EXACT_PREFIX}00-{number:03}", 0, names, nodes[0].npus)
            tests.append(replace(alone, purpose="all", path=ALL) if len(nodes) > 1 else alone)
        return tests

    def _failed(self) -> list[Trial]:
        """A failure beside a node that has vanished says nothing."""
        ended = [test for test in self._screening if test.id in self._outcomes]
        failed = [test for test in ended if self._outcomes[test.id].status in HARDWARE_FAILURES]
        return [test for test in failed if self._dropped.keys().isdisjoint(test.nodes)]

    def _unexplained(self) -> list[OpenQuestion]:
        questions = []
        for test in self._failed():
            outcome = self._outcomes[test.id]
            if outcome.status == CHECK_FAILED:
                summary = f"An {EXACT_TYPE} run gave wrong results that later runs did not show: {outcome.reason}"
                next_test = f"Run {name_list(test.nodes)} for many iterations with datatype {EXACT_TYPE}."
                questions.append(OpenQuestion(summary, next_test, (), (test.id,)))
        return questions

    def _gaps(self, second: Conclusion) -> list[str]:
        checked = {name for name, status in second.statuses.items() if status != UNTESTED}
        why = "the time budget ran out"
        for test in self._screening:
            outcome = self._outcomes.get(test.id)
            if outcome and outcome.passed and outcome.verified:
                checked.update(test.nodes)
            else:
                why = (outcome and outcome.reason) or "the run did not finish"
        unchecked = [node.name for node in self._nodes if node.name not in checked]
        if not unchecked:
            return []
        return [f"Results were not checked exactly on {counted(len(unchecked), 'node')}: {why.rstrip('.')}."]
