"""Tests all cards of a node side by side with torch_npu: compute, memory, copies to the host, and right results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from ...module_utils.base.language import tr
from ...module_utils.npu.chips import parse_common
from ..model.findings import CORRUPT, DEAD, SLOW
from ..model.observations import CARD_COMPUTE, CARD_MEMORY, CARD_RESULTS, Observation
from ..model.testbed import Testbed
from ..model.trials import Reply, Script, Trial
from .cards.base import CardProbe
from .cards.results import CardResult, Majority, is_fault_of_card, read_results
from .cards.scripts import program_script
from .probe import Stage

# The sizes for which the spread between sound chips is known.
_SIZES = {"matrix_size": 8192, "check_size": 2048, "copy_bytes": 512 * 1024**2, "memory_share": 0.8}
_SPARE_SECONDS = 600  # sixteen processes load PyTorch at once, and old chips compile each operator first
# Step and key in the program's output, then the metric, its unit and the option with its tolerance.
_SPEEDS = (
    ("matmul", "tflops", CARD_COMPUTE, "TFLOPS", "compute_tolerance"),
    ("memory_copy", "gb_s", CARD_MEMORY, "GB/s", "memory_tolerance"),
    ("host_copy", "to_card_gb_s", "host_to_card", "GB/s", "host_tolerance"),
    ("host_copy", "to_host_gb_s", "card_to_host", "GB/s", "host_tolerance"),
)


class CardTestProbe(CardProbe):
    name = "card_test"
    runs_at_deep = 10  # they miss a fault of one run in three less than twice in 100
    in_burn_in = True
    compares_trials = True  # or the first node to answer would be its own majority
    option_spec: ClassVar = {
        "python": {"type": "str", "default": "python3"},
        "seconds": {"type": "int", "default": 30, "range": (1, 3600)},
        "repeats": {"type": "int", "default": 16, "range": (2, 1000)},
        "compute_tolerance": {"type": "float", "default": 0.08, "range": (0.01, 0.9)},
        "memory_tolerance": {"type": "float", "default": 0.05, "range": (0.01, 0.9)},
        "host_tolerance": {"type": "float", "default": 0.4, "range": (0.01, 0.9)},
    }

    def __init__(self, testbed: Testbed, stage: Stage) -> None:
        super().__init__(testbed, stage)
        self._majorities: defaultdict[str, Majority] = defaultdict(Majority)
        self.seconds_needed = self.options["seconds"] + 60
        self.why_not = tr("no {python} with torch_npu was found where the ranks run.", python=self.options["python"])

    def can_test(self, node: str) -> bool:
        return self.has(node, self.options["python"])

    def scripts(self, trial: Trial) -> list[Script]:
        member, options = self.member(trial), self.options
        has_bfloat16 = member.family and "bfp16" in member.family.reduces
        settings = {**_SIZES, "seconds": options["seconds"], "repeats": options["repeats"]}
        settings["dtype"] = "bfloat16" if has_bfloat16 else "float16"
        sensors = {}
        for number, npu in self.logical_ids(trial).items():
            card = member.device_of(npu).get("card")
            sensors[number] = [] if card is None else ["npu-smi", "info", "-t", "common", "-i", str(card)]
        seconds = options["seconds"] + _SPARE_SECONDS
        text = program_script(options["python"], settings, sensors, self.testbed.scratch_folder, seconds)
        return [self.script(trial, text, seconds + 30)]

    def note(self, trial: Trial, replies: Sequence[Reply]) -> None:
        for npu, result in self._results(trial, replies[0]).items():
            self._majorities[self.member(trial).model].count((trial.nodes[0], npu), result)

    def parse(self, trial: Trial, replies: Sequence[Reply]) -> list[Observation]:
        finished = replies[0].finished
        if finished.lost and "npuops-card-ended" not in finished.output:
            return []
        results, majority = self._results(trial, replies[0]), self._majorities[self.member(trial).model]
        observations: list[Observation] = []
        for npu, result in results.items():
            observations += self._speeds(trial, npu, result)
            observations.append(self._rightness(trial, npu, result, list(results.values()), majority, replies[0]))
        observations[0] = replace(observations[0], logs={f"logs/{trial.id}.log": finished.output})
        return observations

    def _results(self, trial: Trial, reply: Reply) -> dict[int, CardResult]:
        npus = self.logical_ids(trial)
        return {npus[number]: result for number, result in read_results(reply.finished.output, list(npus)).items()}

    def _speeds(self, trial: Trial, npu: int, result: CardResult) -> Iterator[Observation]:
        for step, key, metric, unit, tolerance in _SPEEDS:
            if step in result.steps:
                more = {"unit": unit, "tolerance": self.options[tolerance], "shows": (SLOW,)}
                if metric == CARD_COMPUTE:
                    more["detail"] = self._under_load(trial, npu, result.steps[step]["sensor"])
                yield self.about(trial, [npu], metric, "passed", value=result.steps[step][key], **more)

    def _under_load(self, trial: Trial, npu: int, sensed: str) -> dict[str, Any]:
        return {"id": npu, **parse_common(sensed).get(self.member(trial).device_of(npu).get("chip", 0), {})}

    def _rightness(
        self, trial: Trial, npu: int, result: CardResult, on_node: list[CardResult], majority: Majority, reply: Reply
    ) -> Observation:
        passed = self.about(trial, [npu], CARD_RESULTS, "passed", shows=(DEAD, CORRUPT))
        if wrong := majority.wrong_results(result):
            return replace(passed, status="failed", fault=CORRUPT, reason=wrong)
        if not result.is_whole:
            # A stream that broke says nothing about the cards that had not ended by then.
            is_cut_off = reply.finished.lost and reply.seconds < reply.script.seconds
            is_fault = not is_cut_off and is_fault_of_card(result, on_node)
            reason = tr(
                "in the step {next_step}, {value}",
                next_step=result.next_step,
                value=reply.finished.lost if is_cut_off else result.failure,
            )
            return replace(passed, status="failed" if is_fault else "not_run", reason=reason)
        if result.varies or not result.is_exact:
            return replace(
                passed, warning=tr("gave varying or inexact results. So did other cards, so it could not be judged.")
            )
        if majority.rounds_unlike_the_rest(result):
            return replace(
                passed, warning=tr("rounds a seeded product unlike most cards, though within the usual error.")
            )
        return passed
