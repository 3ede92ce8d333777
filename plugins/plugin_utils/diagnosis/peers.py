"""Observations that compare, and what they say is usual. Speeds are handled as logarithms, so a loss is a distance."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist, median, median_high

from ...module_utils.base.language import tr
from ..model.findings import FaultKind
from ..model.observations import Observation
from ..model.trials import AIMED, Trial

LEAST_ODDS = 1e-4  # no single pass is trusted more than this
RATED_SHARE = 0.9  # sound ports reach 98% of their line rate
_SYMPTOM_ODDS = 1.5
_STALL = math.log(1 / 4)  # no passing disturbance slows a run this much
_MOST_CROWDING = math.log(1 / 10)  # nor do our own flows on one uplink
_USUAL_LOSS = 0.35  # beyond the tolerance, a fault's loss is taken to fall off with this scale
_LEAST_NOISE, _ASSUMED_NOISE, _MOST_NOISE = 0.01, 0.02, 0.15
_QUARTILE = 0.4506  # of the difference between two runs, in standard deviations
_MOST_FOR_NOISE, _MOST_GROUPS = 400, 2000
_GAUSS = NormalDist()
Traffic = tuple[object, ...]


@dataclass(eq=False, slots=True)
class Sample:
    observation: Observation
    trial: Trial
    like: Like
    speed: float | None  # the logarithm of its value
    failure: FaultKind | None
    is_void: bool  # it did not run, or its node vanished
    is_first: bool = False  # of its group, and not aimed at a suspect
    odds: float = 1.0  # how much likelier its speed is if one of its parts is slow than if none is
    is_under_mark: bool = False
    has_route: bool = field(init=False)

    def __post_init__(self) -> None:
        self.has_route = any(part.kind == "route" for part in self.observation.parts)

    @property
    def is_slow(self) -> bool:
        return not self.is_void and (self.odds > _SYMPTOM_ODDS or self.is_under_mark)

    @property
    def is_good(self) -> bool:
        return not (self.is_void or self.failure or self.is_slow)

    @property
    def may_cross_spine(self) -> bool:
        return any(part.kind in ("route", "flow") for part in self.observation.parts)

    @property
    def shares_paths(self) -> bool:
        """Its flows may meet on the way to the spine. Then its speed comes and goes with the partner."""
        return self.has_route and len(self.trial.npus) > 1

    @property
    def may_be_crowded_out(self) -> bool:
        """The flows of a node's ports may slow each other on an uplink that is not known to be there."""
        return self.has_route and not self.trial.is_quiet and self.is_slow and self.against_usual > _MOST_CROWDING

    @property
    def against_usual(self) -> float:
        return 0.0 if self.speed is None or self.like.level is None else self.speed - self.like.level

    @property
    def is_stall(self) -> bool:
        return self.against_usual < _STALL


@dataclass(eq=False)
class Like:
    """Samples of one metric under the same conditions. A group is those on the same parts."""

    first: Observation
    tolerance: float
    mark: float = 0.0  # the least value that the operator's minimum or the baseline allows
    mark_source: str = ""
    samples: list[Sample] = field(default_factory=list)
    fair: dict[object, list[float]] = field(default_factory=dict)  # speeds by group
    aimed: dict[object, list[float]] = field(default_factory=dict)
    unplaced: dict[object, list[float]] = field(default_factory=dict)
    crowded: set[object] = field(default_factory=set)  # groups that only ran beside our other flows on an uplink
    fair_speeds: list[float] = field(default_factory=list)
    level: float | None = None
    noise: float = _ASSUMED_NOISE
    groups: int = 0  # behind the level
    nearer: Like | None = None  # the same test inside a leaf, if this one is between leaves
    in_every_run: frozenset[str] | None = None  # nodes
    floor: float = 0.0  # the mark, if single parts are held to it

    @cached_property
    def traffic(self) -> Traffic:
        return traffic_of(self.first.conditions)

    def add(self, sample: Sample) -> None:
        self.samples.append(sample)
        if sample.speed is None:
            return
        nodes = frozenset(sample.trial.nodes)
        self.in_every_run = nodes if self.in_every_run is None else self.in_every_run & nodes
        observation, is_aimed = sample.observation, sample.trial.purpose in AIMED
        groups = self.unplaced if not observation.sets_level else self.aimed if is_aimed else self.fair
        if not is_aimed and len(self.fair_speeds) < _MOST_FOR_NOISE:
            self.fair_speeds.append(sample.speed)
        key = observation.parts or sample.trial.nodes
        sample.is_first = not is_aimed and key not in groups
        if not sample.trial.is_crowded:
            self.crowded.discard(key)
        elif key not in groups:
            self.crowded.add(key)
        if key in groups or len(groups) < _MOST_GROUPS:
            speeds = groups.setdefault(key, [])
            speeds += [sample.speed] * (len(speeds) < 5)

    @property
    def usual(self) -> float:
        return 0.0 if self.level is None else math.exp(self.level)

    @property
    def is_compared(self) -> bool:
        return self.groups > 1

    @property
    def is_under_mark(self) -> bool:
        """When even the best are, no single part is to blame."""
        return self.level is not None and self.usual < self.mark and not self.floor

    @property
    def threshold(self) -> float:
        return max(self.usual * (1 - self.tolerance), self.floor)

    def find_level(self, noise: float) -> None:
        """The middle of the fastest cluster of groups. Faults only slow things down, so most groups may be bad."""
        groups = self.fair or self.unplaced
        if 0 < len(groups) < 3:  # these few may be flukes, until they have been repeated
            repeated = {key: [*own, *self.aimed.get(key, ())] for key, own in groups.items()}
            groups = {**(self.aimed or self.unplaced), **repeated}
        held_back = {key for key in self.crowded if key in groups and self._is_slower_than_nearer(max(groups[key]))}
        speeds = sorted((median_high(own) for key, own in groups.items() if key not in held_back), reverse=True)
        self.groups = len(speeds) + len(self.unplaced) * bool(self.fair)
        if not speeds:
            return
        level, window = speeds[len(speeds) // 6], max(-math.log(1 - self.tolerance), 2.5 * noise)
        for _step in range(3):
            level = median([speed for speed in speeds if speed >= level - window])
        if self.nearer and self.nearer.is_compared and self.nearer.groups > self.groups:
            level = min(level, self.nearer.level or level)  # a few lucky runs must not raise it
        self.level, self.noise = level, noise * math.sqrt(1 + 1.5 / len(speeds))
        is_only_node = len(speeds) == 1 and self.first.conditions.get("nodes") == 1
        self.floor = self.mark if self.usual >= self.mark or is_only_node else 0.0
        # Where peers are clearly faster, a part must also reach most of what it is rated for.
        rated = RATED_SHARE * (self.first.rated or 0.0)
        if not self.mark and self.is_compared and 0 < rated < self.usual * math.exp(-3 * self.noise):
            self.floor, self.mark_source = rated, tr("{rated_share:.0%} of its line rate", rated_share=RATED_SHARE)

    def judge(self, sample: Sample) -> None:
        if sample.speed is None:
            return
        sample.is_under_mark = math.exp(sample.speed) < self.floor * (1 - 1e-9)
        sample.odds = self._odds(sample.speed) if self.is_compared else 1.0
        if self.nearer and self.nearer.is_compared and (self.in_every_run or not self.is_compared):
            # A node is not its own peer. Runs may be slower between leaves, but one that is as fast is a pass.
            near_odds = min(1.0, self.nearer._odds(sample.speed))
            sample.odds = max(sample.odds, near_odds) if self.is_compared else near_odds
        if sample.trial.is_crowded:  # crowded flows can all be slow alike, and so hide a slow port
            sample.is_void |= sample.is_slow or self._is_slower_than_nearer(sample.speed)

    def _is_slower_than_nearer(self, speed: float) -> bool:
        return self.nearer is not None and self.nearer.is_compared and self.nearer._odds(speed) > _SYMPTOM_ODDS

    def chance_under_floor(self) -> float:
        """For a sound part's run. A mark just under the usual speed needs many runs to convict."""
        distance = math.log(self.floor) - (self.level or 0.0)
        return _GAUSS.cdf(distance / self.noise) if self.is_compared else 0.0

    def _odds(self, speed: float) -> float:
        distance = speed - (self.level or 0.0)
        edge, noise = math.log(1 - self.tolerance), self.noise
        if distance > edge + 4.5 * noise:
            return LEAST_ODDS
        beyond_edge = _GAUSS.cdf((edge - distance) / noise)
        if_slow = beyond_edge * math.exp(min(0.0, distance - edge) / _USUAL_LOSS) / _USUAL_LOSS
        # A sound part is usual, or a little slower but within the tolerance. Real noise has wide tails.
        within = (_GAUSS.cdf(-distance / noise) - beyond_edge) / -edge
        if_sound = (0.8 * _GAUSS.pdf(distance / noise) + 0.025 * _GAUSS.pdf(distance / noise / 2)) / noise
        return max(LEAST_ODDS, min(1e6, (if_slow + 1e-30) / (if_sound + 0.15 * within + 1e-36)))


def traffic_of(conditions: Mapping[str, object]) -> Traffic:
    """A fault that shows in one run of a kind that only touches its part shows in the others too."""
    return conditions.get("nodes") == 1, conditions.get("npus") == 1, conditions.get("over")


def noise_of(likes: Iterable[Like]) -> float:
    """From the smallest quarter of the differences between runs, which faults hardly move."""
    differences = [_ASSUMED_NOISE * _QUARTILE] * 4
    for like in likes:
        differences += _differences(like.fair_speeds)
    differences.sort()
    return min(_MOST_NOISE, max(_LEAST_NOISE, differences[len(differences) // 4] / _QUARTILE))


def _differences(speeds: Sequence[float]) -> list[float]:
    return [abs(one - other) for lag in range(1, 9) for one, other in zip(speeds, speeds[lag:], strict=False)]
