"""Where leaves are unknown, two nodes whose ports are slow side by side may only have an uplink between them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from ..model.trials import NEAR
from .peers import Like, Sample

_CROWD = 3  # slow flows of one pair, or pairs with such flows
_MOST_CROWDED = 0.45  # of the pairs. In rack order, fewer than half can cross an uplink
Pair = tuple[str, ...]


class Crowding:
    def __init__(self) -> None:
        self.pairs: set[Pair] = set()
        self.is_congested = False  # so many are crowded that a slow run between unplaced nodes proves nothing
        self.was_seen = False  # more than flukes would give
        self._unplaced_pairs: defaultdict[Like, set[Pair]] = defaultdict(set)

    def add(self, sample: Sample) -> None:
        if sample.trial.path == NEAR:
            self._unplaced_pairs[sample.like].add(sample.trial.nodes)

    def find_in(self, slow: Iterable[Sample]) -> None:
        flows = Counter((one.like, one.trial.round, one.trial.nodes) for one in slow if one.trial.purpose == "port")
        crowded = {(like, nodes) for (like, _round, nodes), count in flows.items() if count >= _CROWD}
        self.pairs = {nodes for _like, nodes in crowded}
        self.was_seen |= any(count > _CROWD for count in flows.values()) or len(crowded) > 1
        for like, count in Counter(like for like, _nodes in crowded).items():
            self.is_congested |= count >= _CROWD and count > _MOST_CROWDED * len(self._unplaced_pairs[like])


def slow_side_by_side(symptoms: Iterable[Sample]) -> Counter[tuple[int, Pair]]:
    """The flows that may have slowed each other, by their round and their nodes."""
    return Counter((sample.trial.round, sample.trial.nodes) for sample in symptoms if sample.may_be_crowded_out)
