"""Every observation that is weighed against others, found by the parts that it speaks of."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from ..model.findings import CORRUPT, SLOW
from ..model.observations import Observation
from ..model.parts import Part
from ..model.trials import AIMED, COLLECTIVE, CROSS_LEAF, LEAF, PORT_TEST, Trial
from .criteria import mark_for
from .crowding import Crowding
from .peers import Like, Sample, noise_of
from .terms import Settings

# How often sound hardware gives a slow run, or a failed one, until the run itself shows more.
_SLOW_FLUKES, RARE_FLUKES, _MOST_FLUKES = 0.02, 0.002, 0.15
_WRONG_FLUKES, _FLUKES_OF_ONE_LOSS = 2e-4, 1e-3
_BAND = 0.08  # losses this near each other count as alike
_SHAPE = ("model", "nodes", "npus", "path", "over", "halves", "lone")
Source = tuple[str, str]  # a probe and a metric


class Aspect:
    """Samples in which the same faults show."""

    def __init__(self) -> None:
        self.on: defaultdict[Part, list[Sample]] = defaultdict(list)
        self.touching: defaultdict[Part, list[Sample]] = defaultdict(list)
        self.passes: Counter[Part] = Counter()
        self.symptoms: dict[Sample, None] = {}  # those that were slow or failed


class Evidence:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.aspects: defaultdict[str, Aspect] = defaultdict(Aspect)
        self.likes: dict[object, Like] = {}
        self.by_shape: dict[object, Like] = {}
        self.dropped: dict[str, str] = {}
        self.blamed: set[Part] = set()  # their runs say nothing of how often sound hardware is slow
        self.crowding = Crowding()
        self.fresh_symptoms: list[Sample] = []  # whoever has weighed them empties it
        self._flukes: dict[tuple[Source, bool], float] = {}
        self._first_samples: Counter[Source] = Counter()
        self._losses: Counter[tuple[int, str | None]] = Counter()  # flukes by band, in all and on each node
        self._unaimed = 0
        self._unjudged: dict[Like, int] = {}  # from which sample on
        self._scales: dict[Like, object] = {}

    def add(self, observation: Observation) -> Sample:
        trial = observation.trial or Trial("", 0, observation.nodes, ())
        key = (observation.source, observation.metric, *observation.conditions.items())
        if key not in self.likes:
            tolerance = observation.tolerance or self.settings.tolerance
            self.likes[key] = Like(observation, tolerance, *mark_for(observation, self.settings))
            if observation.conditions.get("path") == CROSS_LEAF:
                self.likes[key].nearer = self.by_shape.get(shape_of(trial, {**observation.conditions, "path": LEAF}))
            self.by_shape[shape_of(trial, observation.conditions)] = self.likes[key]
        like, value = self.likes[key], observation.value if observation.status == "passed" else None
        speed = None if value is None or SLOW not in observation.shows else math.log(max(value, 1e-9))
        failure = observation.fault if observation.status == "failed" else None
        is_void = observation.status == "not_run" or not self.dropped.keys().isdisjoint(trial.nodes)
        sample = Sample(observation, trial, like, speed, failure, is_void)
        self._unjudged.setdefault(like, len(like.samples))
        like.add(sample)
        self._first_samples[source_of(observation)] += sample.is_first or bool(failure)
        self._unaimed += speed is not None and trial.purpose not in AIMED and trial.kind in (COLLECTIVE, PORT_TEST)
        self.crowding.add(sample)
        aspect = self.aspect_of(sample)
        for part in observation.parts:
            aspect.on[part].append(sample)
        for part in observation.touched:
            aspect.touching[part].append(sample)
        return sample

    def drop(self, node: str, reason: str) -> None:
        """A node vanished. No failure that it took part in counts against anyone."""
        self.refresh()
        self.dropped.setdefault(node, reason)
        for aspect in self.aspects.values():
            for sample in [sample for sample in aspect.symptoms if node in sample.trial.nodes]:
                sample.is_void = True
                del aspect.symptoms[sample]

    def aspect_of(self, sample: Sample) -> Aspect:
        return self.aspects[aspect_name(sample.observation)]

    @property
    def needs_quiet(self) -> bool:
        """Crowding comes and goes, like the faults that a run with repeats looks for."""
        return self.settings.depth.repeats > 1 and self.crowding.was_seen

    def fluke_rate(self, sample: Sample) -> float:
        """How often sound hardware gives a result as bad as a failed or slow run of this kind."""
        if sample.failure == CORRUPT:
            return _WRONG_FLUKES
        is_rare = bool(sample.failure) or sample.is_stall
        rate = self._flukes.get((source_of(sample.observation), is_rare), RARE_FLUKES if is_rare else _SLOW_FLUKES)
        return rate if is_rare else min(rate, self._rate_of_loss(sample))

    def is_unusual(self, sample: Sample) -> bool:
        """Whether sound hardware hardly ever does this."""
        return bool(sample.failure) or sample.is_stall or self._rate_of_loss(sample) < _SLOW_FLUKES / 2

    def _rate_of_loss(self, sample: Sample) -> float:
        """From the flukes on other nodes that lost about as much."""
        band = _band_of(sample)
        everywhere, *on_own_nodes = (self._losses_near(band, name) for name in (None, *sample.trial.nodes))
        return max(_FLUKES_OF_ONE_LOSS, 2 * (everywhere - max(on_own_nodes) + 1) / (self._unaimed + 1))

    def _losses_near(self, band: int, name: str | None) -> int:
        count = self._losses.get
        return count((band - 1, name), 0) + count((band, name), 0) + count((band + 1, name), 0)

    def refresh(self) -> None:
        """New samples can change what counts as usual. Then all their like are judged afresh."""
        if not self._unjudged:
            return
        for source in dict.fromkeys(source_of(like.first) for like in self._unjudged):
            likes = [like for like in self.likes.values() if source_of(like.first) == source]
            noise = noise_of(likes)
            for like in likes:
                self._judge(like, noise)
        self._unjudged.clear()
        self._find_crowding()
        self._count_flukes()

    def _find_crowding(self) -> None:
        slow = [one for aspect in self.aspects.values() for one in aspect.symptoms if one.may_be_crowded_out]
        self.crowding.find_in(slow)
        for sample in slow if self.crowding.is_congested else ():
            sample.is_void = True
            del self.aspect_of(sample).symptoms[sample]

    def _judge(self, like: Like, noise: float) -> None:
        new_from = self._unjudged.get(like, len(like.samples))
        like.find_level(noise)
        # Coarse, so that thousands of samples are not judged again for a change that moves none of them.
        coarse = (round((like.level or 0) * 200), round(math.log(like.noise) * 10), like.floor, like.is_compared)
        scale = (*coarse, bool(like.in_every_run))
        start = new_from if self._scales.get(like) == scale else 0
        self._scales[like] = scale
        for at in range(start, len(like.samples)):
            sample = like.samples[at]
            was_good = at < new_from and sample.is_good
            like.judge(sample)
            if at >= new_from or was_good != sample.is_good:
                self._record(sample, was_good)

    def _record(self, sample: Sample, was_good: bool) -> None:
        aspect = self.aspect_of(sample)
        if sample.is_good:
            aspect.passes.update(sample.observation.parts)
            aspect.symptoms.pop(sample, None)
            return
        aspect.passes.subtract(sample.observation.parts if was_good else ())
        if not sample.is_void:
            aspect.symptoms[sample] = None
            self.fresh_symptoms.append(sample)

    def _count_flukes(self) -> None:
        """A fluke is a group's first run, slow or failed, whose parts have all passed since."""
        flukes: Counter[tuple[Source, bool]] = Counter()
        losses: list[tuple[int, str | None]] = []
        for aspect in self.aspects.values():
            nodes: set[str] = set()
            for sample in aspect.symptoms:
                is_rare = bool(sample.failure) or sample.is_stall
                # One bad node can fail in many groups.
                is_counted = nodes.isdisjoint(sample.trial.nodes) if is_rare else sample.is_first
                if is_counted and all(map(aspect.passes.get, sample.observation.parts)):
                    flukes[source_of(sample.observation), is_rare] += 1
                    nodes.update(sample.trial.nodes if is_rare else ())
                if not is_rare and sample.trial.purpose not in AIMED and not self._is_explained(sample.observation):
                    band = _band_of(sample)
                    losses += [(band, name) for name in (None, *sample.trial.nodes)]
        self._losses, self._flukes = Counter(losses), {}
        for (source, is_rare), count in flukes.items():
            rate = (count - 1 if is_rare else count + 1) / (self._first_samples[source] + 50)
            self._flukes[source, is_rare] = min(_MOST_FLUKES, max(RARE_FLUKES if is_rare else _SLOW_FLUKES, rate))

    def _is_explained(self, observation: Observation) -> bool:
        return not (self.blamed.isdisjoint(observation.parts) and self.blamed.isdisjoint(observation.touched))


def _band_of(sample: Sample) -> int:
    return round(((sample.like.level or 0.0) - (sample.speed or 0.0)) / _BAND)


def source_of(observation: Observation) -> Source:
    return observation.source, observation.metric


def aspect_name(observation: Observation) -> str:
    return f"{observation.source} {observation.metric}" if observation.aspect is None else observation.aspect


def shape_of(trial: Trial, conditions: Mapping[str, Any]) -> tuple[object, ...]:
    """What is known of a trial's like before it runs."""
    return trial.kind, trial.collective, *map(conditions.get, _SHAPE)
