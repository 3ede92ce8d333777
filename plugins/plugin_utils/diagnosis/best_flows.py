"""Finds the loaded uplink whose best flow is never as fast as the others' often are.

Now and then a flow has a path to itself, however many there are. No luck gives it that speed on a bad uplink.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace

from ..model.observations import Observation
from ..model.parts import Part

# The chance that luck alone holds back any one leaf so long.
_WORTH_MORE_ROUNDS, _BEYOND_LUCK = 0.2, 2e-4


class BestFlows:
    """A meeting's size is the number of nodes under its smaller leaf, whose uplink may be smaller too."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._by_size: defaultdict[int, list[float]] = defaultdict(list)
        self._sizes: defaultdict[Part, list[int]] = defaultdict(list)
        self._best: dict[Part, float] = {}
        self._latest: dict[Part, Observation] = {}
        self._has_laggard = False
        self.is_in_doubt = False

    def add(self, best: Observation, size: int) -> None:
        """The best flow of one meeting in one round."""
        speed = best.value or 0.0
        self._by_size[size].append(speed)
        for uplink in best.parts:
            self._sizes[uplink].append(size)
            self._best[uplink] = max(speed, self._best.get(uplink, 0.0))
            self._latest[uplink] = best

    def totals(self) -> list[Observation]:
        """Each leaf's best so far, where that is a measure of it."""
        for speeds in self._by_size.values():
            speeds.sort()
        chances = {uplink: self._chance_of_luck(uplink) * len(self._best) for uplink in self._best}
        self.is_in_doubt = any(_BEYOND_LUCK < chance < _WORTH_MORE_ROUNDS for chance in chances.values())
        self._has_laggard |= any(chance <= _BEYOND_LUCK for chance in chances.values())
        high = max(self._best.values(), default=0.0) * (1 - self._tolerance)
        return [
            replace(self._latest[uplink], parts=(uplink,), value=speed)
            for uplink, speed in self._best.items()
            if self._has_laggard and (speed >= high or chances[uplink] <= _BEYOND_LUCK)
        ]

    def _chance_of_luck(self, uplink: Part) -> float:
        """That all the clearly faster rounds fell to other leaves, in meetings that were no larger."""
        size = max(self._sizes[uplink])
        peers = [speeds for other, speeds in self._by_size.items() if other <= size]
        clearly_faster = self._best[uplink] / (1 - self._tolerance)
        faster = sum(len(speeds) - bisect_right(speeds, clearly_faster) for speeds in peers)
        return (1 - self._sizes[uplink].count(size) / sum(map(len, peers))) ** faster
