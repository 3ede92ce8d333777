"""Reads what program.py printed for the cards of a node, and tells wrong results from rounding."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.base.language import Phrase, tr
from ....module_utils.base.text import clean, last_lines
from .program import STEPS

# CANN's codes for memory errors and a lost heartbeat, and torch_npu's words for them.
_HARDWARE = re.compile(r"\b(507010|507053|507054|507055)\b|MULTI BIT ECC|UCE ERROR")
_NOT_THE_CARD = re.compile(r"out of memory|^(ImportError|ModuleNotFoundError|MemoryError|\w*OSError)")
# Rounding to 16 bits moves a result by 2% of a typical value at most.
_GROSS_ERROR = 0.1
_PRODUCTS = {
    "whole_numbers": Phrase("a product of whole numbers"),
    "fractions": Phrase("a seeded product"),
    "matmul": Phrase("the load"),
}


@dataclass
class CardResult:
    steps: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    failure: str = ""  # why it did not finish

    @property
    def is_whole(self) -> bool:
        return all(step in self.steps for step in STEPS)

    @property
    def is_exact(self) -> bool:
        """Whether each product of whole numbers was the host's."""
        told = self.steps["whole_numbers"]
        return not (told["error"] or told["unlike"])

    @property
    def varies(self) -> bool:
        return any(self.steps[step]["unlike"] for step in _PRODUCTS)

    @property
    def next_step(self) -> str:
        return next(step for step in STEPS if step not in self.steps)


def read_results(output: str, numbers: Sequence[int]) -> dict[int, CardResult]:
    """By logical id."""
    text = clean(output)
    results = {number: CardResult() for number in numbers}
    for number, line in re.findall(r"^npuops-card ([0-9]{1,4}) (\{.*\})$", text, re.M):
        told, result = json.loads(line), results[int(number)]
        if "failure" in told:
            result.failure = " ".join(told["failure"].split())[:400]
        else:
            result.steps[told["step"]] = told
    codes = dict(re.findall(r"^npuops-card-ended ([0-9]{1,4}) ([0-9]{1,3})$", text, re.M))
    noise = last_lines(re.sub(r"^npuops-card.*$", "", text, flags=re.M), 1)
    for number, result in results.items():
        if not (result.is_whole or result.failure):
            code = codes.get(str(number))
            result.failure = (
                tr("it hung")
                if code in (None, "124")
                else tr("it ended with exit code {code}. {noise}", code=code, noise=noise).strip()
            )
    return results


def is_fault_of_card(result: CardResult, on_node: Sequence[CardResult]) -> bool:
    """Whether a failure speaks against the card: by its code, or because the same program ran on the card beside it."""
    if _HARDWARE.search(result.failure):
        return True
    # A card that cannot be opened may be someone else's, and 137 is the mark of a memory limit.
    if "open" not in result.steps or _NOT_THE_CARD.search(result.failure) or "exit code 137" in result.failure:
        return False
    return any(other.is_whole for other in on_node)


class Majority:
    """How the cards of one model behave. Each card has one vote, its latest."""

    def __init__(self) -> None:
        self._votes: dict[tuple[str, str], dict[object, object]] = {}
        self._tallies: dict[tuple[str, str], Counter[object]] = {}
        self._is_exactness_possible = False

    def count(self, card: object, result: CardResult) -> None:
        for step in _PRODUCTS.keys() & result.steps.keys():
            told = result.steps[step]
            self._vote(card, (step, "repeats"), not told["unlike"])
            self._vote(card, (step, "digest"), told.get("digest"))
        self._is_exactness_possible |= "whole_numbers" in result.steps and result.is_exact

    def wrong_results(self, result: CardResult) -> str:
        """Why the card's results are wrong, or nothing."""
        steps = result.steps
        if steps.get("memory_pattern", {}).get("wrong_blocks"):
            return tr("{wrong_blocks} of {blocks} blocks of its memory did not keep a pattern.").format_map(
                steps["memory_pattern"]
            )
        if steps.get("host_copy", {}).get("intact") is False:
            return tr("data came back changed from a copy to the card.")
        for step, title in _PRODUCTS.items():
            told = steps.get(step)
            if told is None:
                continue
            if told.get("error", 0) > _GROSS_ERROR:
                return tr("{title} was far from the host's own result.", title=title)
            if told["unlike"] and self._usual((step, "repeats")) is True:
                return tr(
                    "{title} gave another result in {unlike} of {runs} repeats; most cards never do.",
                    title=title,
                    unlike=told["unlike"],
                    runs=told["runs"],
                )
        if "whole_numbers" not in steps or result.is_exact:
            return ""
        usual = self._usual(("whole_numbers", "digest"))
        # One exact card clears the software, however many others are wrong.
        if self._is_exactness_possible or usual not in (None, steps["whole_numbers"]["digest"]):
            return tr("a product of whole numbers differs from that of the host and of other cards.")
        return ""

    def rounds_unlike_the_rest(self, result: CardResult) -> bool:
        """Steady and within rounding. No source says that sound cards agree bit for bit, so it is no fault."""
        told = result.steps.get("fractions")
        return bool(told and self._usual(("fractions", "digest"), 0.7) not in (None, told["digest"]))

    def _vote(self, card: object, question: tuple[str, str], answer: object) -> None:
        votes, tally = self._votes.setdefault(question, {}), self._tallies.setdefault(question, Counter())
        if card in votes:
            tally.subtract([votes[card]])
            if not tally[votes[card]]:
                del tally[votes[card]]
        votes[card] = answer
        tally[answer] += 1

    def _usual(self, question: tuple[str, str], share: float = 0.5) -> object:
        tally, needed = self._tallies[question], share * len(self._votes[question])
        if len(self._votes[question]) - len(tally) + 1 <= needed:
            return None  # too many answers for any to lead, which spares a search through thousands
        answer, count = tally.most_common(1)[0]
        return answer if count > needed else None
