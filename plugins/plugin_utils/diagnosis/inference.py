"""Which parts explain the slow and the failed runs? It runs nothing, and names no probe.

A run is bad if a bad part takes part in it, or else by a fluke (a noisy OR). A part is bad always, or only sometimes.
Parts are chosen one by one, the likeliest first, and each choice is then weighed against its rivals.
All odds here are natural logarithms.
"""

from __future__ import annotations

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from statistics import median
from typing import NamedTuple

from ..model.findings import SLOW, FaultKind
from ..model.parts import Part
from .crowding import slow_side_by_side
from .evidence import Evidence, aspect_name
from .peers import LEAST_ODDS, Sample, Traffic

SOMETIMES = 1 / 3  # the share of its runs in which a fault that comes and goes is taken to show
_ONE_PATH = 1 / 6  # and for an uplink, which may have many paths
_STEADY_PRIOR, SOMETIMES_PRIOR = math.log(0.7), math.log(0.3)
_OF_A_PASS = math.log(LEAST_ODDS), math.log(SOMETIMES * LEAST_ODDS + 1 - SOMETIMES)
_HALF = math.log(0.5)
_ALWAYS_STEADY = ("trunk", "flow", "cluster")  # or they could not be told from flukes
_SIZES = {"card": 1, "node": 2, "ports": 2, "pod_link": 2, "route": 2}
_SIZES |= dict.fromkeys(("leaf", "uplink", "trunk", "super_pod", "cluster"), 3)
_SAME_FAULT = {"uplink": "flow", "flow": "uplink"}
_TWIN_PORTS = math.log(100)  # two ports of a node may share a module and a cable, and then fail together
_MANY_PORTS = 3
_MOST_FOR_CROWDING = 6.0  # runs that our own flows may have slowed can start a chase, but not end it
_SAME_LOSS = 0.15
_RIVALS_WITHIN = 12.0  # of the best

Priors = Callable[[Part], float]  # the odds that a part is bad, before any test


class Channel(NamedTuple):
    aspect: str
    symptom: FaultKind


@dataclass
class Guess:
    """That one part is bad, given the parts that are already chosen."""

    part: Part
    odds: float
    steady: float  # how much likelier the samples are if it is always bad than if it is sound
    sometimes: float
    symptoms: list[Sample]  # those that it could explain
    shows_in: Mapping[Traffic, float]  # for the runs that only touch it: the chance that its fault shows there
    may_hide: bool  # in the runs that it paces too

    @property
    def share(self) -> float:
        """The chance that it spoils its next run."""
        steady = _logistic(_STEADY_PRIOR + self.steady - SOMETIMES_PRIOR - self.sometimes)
        return steady + (1 - steady) * SOMETIMES


class Rival(NamedTuple):
    guesses: tuple[Guess, ...]  # that all these are bad
    odds: float


@dataclass
class Belief:
    """The likeliest cause of some symptoms, and what else could have caused them."""

    channel: Channel
    guess: Guess
    rivals: list[Rival]  # its own guess first. That nothing is bad has the odds 0
    chances: list[float] = field(init=False)

    def __post_init__(self) -> None:
        total = reduce(_either, (rival.odds for rival in self.rivals), 0.0)
        self.chances = [math.exp(rival.odds - total) for rival in self.rivals]

    @property
    def confidence(self) -> float:
        """A bad uplink and its bad paths are the same fault, told in more or less detail."""
        same = _SAME_FAULT.get(self.guess.part.kind)
        rivals = zip(self.rivals[1:], self.chances[1:], strict=True) if same else ()
        return self.chances[0] + sum(
            chance for rival, chance in rivals if all(guess.part.kind == same for guess in rival.guesses)
        )

    @property
    def rounds(self) -> set[int]:
        return {sample.trial.round for sample in self.guess.symptoms}


def infer(
    evidence: Evidence, priors: Priors, symptoms: Iterable[Sample] | None = None, settled: Sequence[Belief] = ()
) -> list[Belief]:
    """Beliefs about all symptoms, or about the given ones where the `settled` beliefs do not explain them."""
    evidence.refresh()
    if symptoms is None:
        symptoms = [sample for aspect in evidence.aspects.values() for sample in aspect.symptoms]
    by_channel: dict[Channel, list[Sample]] = {}
    for sample in dict.fromkeys(symptoms):
        if sample.observation.parts and not (sample.is_good or sample.is_void):
            by_channel.setdefault(Channel(aspect_name(sample.observation), sample.failure or SLOW), []).append(sample)
    beliefs = []
    for channel, samples in by_channel.items():
        known = [belief.guess.part for belief in settled if belief.channel == channel]
        beliefs += _Explanation(evidence, priors, channel, known).beliefs(samples)
    return beliefs


class _Tally(NamedTuple):
    steady: float
    sometimes: float
    symptoms: dict[Sample, tuple[float, float]]  # each with its share of the two


class _Explanation:
    def __init__(self, evidence: Evidence, priors: Priors, channel: Channel, known: Iterable[Part]) -> None:
        self._evidence, self._priors, self._channel = evidence, priors, channel
        self._aspect = evidence.aspects[channel.aspect]
        self._weights: dict[Sample, tuple[float, float]] = {}
        self._tallies: dict[Part, dict[Traffic | None, _Tally]] = {}
        self._own_symptoms: dict[Part, list[Sample]] = {}
        self._guessed: dict[object, Guess] = {}
        self._widespread: dict[Part, bool] = {}
        self._explained: Counter[Sample] = Counter()
        for part in known:
            self._explained.update(self._symptoms_of(part))

    def beliefs(self, symptoms: Sequence[Sample]) -> list[Belief]:
        chosen = {guess.part: guess for guess in self._choose(symptoms)}
        self._explained.update(sample for guess in chosen.values() for sample in guess.symptoms)
        beliefs, waiting, tried = {}, list(chosen), set(chosen)
        while waiting:
            part = waiting.pop()
            if part not in chosen:
                continue
            beside = [guess for guess in chosen.values() if guess.part.name == part.name and guess.part != part]
            belief, other = self._reconsider(chosen[part], beside)
            if other is None or other.odds <= belief.guess.odds or any(one.part in tried for one in other.guesses):
                beliefs[part] = belief
                continue
            for guess in (chosen[part], *beside):
                self._explained.subtract(chosen.pop(guess.part).symptoms)
            for guess in other.guesses:
                self._explained.update(guess.symptoms)
                chosen[guess.part] = guess
                waiting.append(guess.part)
                tried.add(guess.part)
        # A part can lose its case to later choices, which then explain what it had claimed.
        kept = [beliefs[part] for part in chosen if beliefs[part].guess.odds > 0]
        self._explained.subtract(sample for guess in chosen.values() for sample in guess.symptoms)
        self._explained.update(sample for belief in kept for sample in self._symptoms_of(belief.guess.part))
        return [*kept, *self._weak_beliefs(symptoms)]

    def _choose(self, symptoms: Iterable[Sample], allows: Callable[[Part], bool] = bool) -> list[Guess]:
        """The parts that are likelier bad than sound, each given those before it."""
        queue = [
            (-guess.odds, guess.part) for guess in self._guesses(symptoms) if guess.odds > 0 and allows(guess.part)
        ]
        heapq.heapify(queue)
        chosen: list[Guess] = []
        while queue:
            guess = self._weigh(heapq.heappop(queue)[1])
            if guess.odds <= 0:
                continue
            if queue and guess.odds < -queue[0][0]:
                heapq.heappush(queue, (-guess.odds, guess.part))
                continue
            chosen.append(guess)
            self._explained.update(guess.symptoms)
        self._explained.subtract(sample for guess in chosen for sample in guess.symptoms)
        return chosen

    def _reconsider(self, chosen: Guess, beside: Sequence[Guess]) -> tuple[Belief, Rival | None]:
        """Against each other part, and against the best explanation of its node's symptoms that does without it."""
        self._explained.subtract(chosen.symptoms)
        own = self._weigh(chosen.part)
        rivals = [Rival((guess,), guess.odds) for guess in self._guesses(own.symptoms) if guess.part != own.part]
        kept = 0.0
        for guess in beside:
            self._explained.subtract(guess.symptoms)
            kept += self._weigh(guess.part).odds
        symptoms = [sample for guess in (chosen, *beside) for sample in guess.symptoms]
        # One large part can hide several small ones from a choice of one at a time.
        sizes = range(_SIZES.get(own.part.kind, 0), 0, -1)
        choices = [self._choose(symptoms, own.part.__ne__), *(self._choose(symptoms, _smaller(size)) for size in sizes)]
        others = max(choices, key=lambda guesses: sum(guess.odds for guess in guesses))
        self._explained.update(sample for guess in (chosen, *beside) for sample in guess.symptoms)

        is_twin = len(others) == 2 and {guess.part[:2] for guess in others} == {("port", own.part.name)}
        together = _TWIN_PORTS * (is_twin and own.part.kind != "port" and not beside)
        other = Rival(tuple(others), sum(guess.odds for guess in others) - kept + together) if others else None
        parts, same = {guess.part for guess in others}, {guess.part for guess in beside}
        if other and (len(parts - same) > 1 or not parts >= same):
            rivals.append(Rival(tuple(guess for guess in others if guess.part not in same), other.odds))
        return self._belief(own, rivals), other

    def _weak_beliefs(self, symptoms: Iterable[Sample]) -> list[Belief]:
        """About what is likelier a fluke so far."""
        beliefs, claimed = [], set()
        guessed = ((sample, self._guesses([sample])) for sample in symptoms)
        likeliest = {sample: max(guesses, key=lambda guess: guess.odds) for sample, guesses in guessed if guesses}
        # The likeliest go first, or a large part that is all but cleared would claim their symptoms.
        for sample, best in sorted(likeliest.items(), key=lambda one: -one[1].odds):
            if sample not in claimed:
                own = [symptom for symptom in best.symptoms if symptom not in claimed]
                rivals = [Rival((one,), one.odds) for one in self._guesses(own) if one.part != best.part]
                beliefs.append(self._belief(best, rivals))
                claimed.update(own)
        return beliefs

    def _belief(self, own: Guess, rivals: Iterable[Rival]) -> Belief:
        near = [rival for rival in rivals if rival.odds > own.odds - _RIVALS_WITHIN]
        return Belief(self._channel, own, [Rival((own,), own.odds), *sorted(near, key=lambda rival: -rival.odds)])

    def _guesses(self, symptoms: Iterable[Sample]) -> list[Guess]:
        # Speed is relative, so the cluster as a whole cannot be slow. And no route excuses a failure.
        unfit = "cluster" if self._channel.symptom == SLOW else "route"
        parts: dict[Part, None] = {}
        touched: Counter[Part] = Counter()
        for sample in symptoms:
            if self._explained[sample] <= 0:
                parts.update(dict.fromkeys(sample.observation.parts))
                # A bad link shows inside its node too, so runs between nodes need not suspect it.
                is_inside = len(sample.trial.nodes) == 1
                touched.update(part for part in sample.observation.touched if is_inside or part.kind != "link")
        # One slow run says next to nothing about the parts that it only touched.
        least = 2 if self._channel.symptom == SLOW else 1
        parts.update((part, None) for part, symptoms in touched.items() if symptoms >= least)
        possible = (part for part in parts if part.kind != unfit)
        return [self._weigh(part) for part in possible if part.kind != "cluster" or self._is_widespread(part)]

    def _is_widespread(self, cluster: Part) -> bool:
        """Some tests run only where another has failed. That all of those fail too says nothing of the cluster."""
        if cluster not in self._widespread:
            failures = (one for one in self._aspect.symptoms if one.failure == self._channel.symptom)
            failed = {name for one in failures if cluster in one.observation.touched for name in one.trial.nodes}
            tested: set[str] = set()
            for sample in self._aspect.touching.get(cluster, ()):
                tested.update(sample.trial.nodes)
                if len(tested) > 2 * len(failed):
                    break
            self._widespread[cluster] = len(tested) <= 2 * len(failed)
        return self._widespread[cluster]

    def _weigh(self, part: Part) -> Guess:
        if part not in self._own_symptoms:
            tallies = self._tallies_of(part).values()
            self._own_symptoms[part] = [sample for tally in tallies for sample in tally.symptoms]
        explained = self._explained.get
        key = (part, *[explained(sample, 0) > 0 for sample in self._own_symptoms[part]])
        if key not in self._guessed:
            self._guessed[key] = self._guess(part)
        return self._guessed[key]

    def _guess(self, part: Part) -> Guess:
        steady = sometimes = 0.0
        symptoms, shows_in = [], {}
        for traffic, tally in self._tallies_of(part).items():
            always, now_and_then = tally.steady, tally.sometimes
            for sample, weights in tally.symptoms.items():
                if self._explained[sample] > 0:
                    always, now_and_then = always - weights[0], now_and_then - weights[1]
                else:
                    symptoms.append(sample)
            if traffic is not None:
                shows_in[traffic] = _logistic(max(always, now_and_then))
                always, now_and_then = _HALF + _either(0.0, always), _HALF + _either(0.0, now_and_then)
            steady, sometimes = steady + always, sometimes + now_and_then
        if part.kind in _ALWAYS_STEADY or any(sample.trial.load for sample in symptoms):
            sometimes = -math.inf
        odds = self._priors(part) + _either(_STEADY_PRIOR + steady, SOMETIMES_PRIOR + sometimes)
        return Guess(part, odds, steady, sometimes, symptoms, shows_in, None not in self._tallies_of(part))

    def _symptoms_of(self, part: Part) -> list[Sample]:
        samples = (*self._aspect.on.get(part, ()), *self._aspect.touching.get(part, ()))
        return [sample for sample in samples if sample in self._aspect.symptoms]

    def _tallies_of(self, part: Part) -> dict[Traffic | None, _Tally]:
        """None stands for the runs that it paces."""
        if part not in self._tallies:
            by_traffic: dict[Traffic | None, list[Sample]] = {None: self._without_flukes(self._aspect.on.get(part, []))}
            touching = self._aspect.touching.get(part, [])
            if part.kind == "ports" and self._are_many_slow(touching):
                # A pair of whole nodes can hide what its ports show one by one.
                touching = [*by_traffic.pop(None), *touching]
            for sample in touching:
                by_traffic.setdefault(sample.like.traffic, []).append(sample)
            self._tallies[part] = {traffic: self._tally(part, samples) for traffic, samples in by_traffic.items()}
        return self._tallies[part]

    def _without_flukes(self, samples: list[Sample]) -> list[Sample]:
        """A fault that comes and goes loses about as much each time. Another, common loss is not its doing."""
        slow = [one for one in samples if one in self._aspect.symptoms and not one.failure]
        if self._channel.symptom != SLOW or len(slow) <= 2 or not any(one.is_good for one in samples):
            return samples
        unusual = [one for one in slow if self._evidence.is_unusual(one)]
        if 2 * len(unusual) < len(slow):
            return samples
        loss = median(one.against_usual for one in unusual)
        flukes = {one for one in slow if abs(one.against_usual - loss) > _SAME_LOSS}.difference(unusual)
        return [one for one in samples if one not in flukes]

    def _are_many_slow(self, samples: Iterable[Sample]) -> bool:
        cards = {sample.trial.npus for sample in samples if sample in self._aspect.symptoms}
        return self._channel.symptom == SLOW and len(cards) > _MANY_PORTS

    def _do_flows_keep_to_their_results(self, samples: Sequence[Sample]) -> bool:
        """Whether a bad path fits an uplink's bad runs better than a fault that comes and goes."""
        passed = {sample.observation.parts for sample in samples if sample.is_good and not sample.trial.load}
        bad = [sample.observation.parts in passed for sample in samples if sample in self._aspect.symptoms]
        return 2 * sum(bad) < len(bad)

    def _tally(self, part: Part, samples: Sequence[Sample]) -> _Tally:
        steady = sometimes = 0.0
        symptoms, bad_flows = {}, set()
        has_bad_path = part.kind == "uplink" and self._do_flows_keep_to_their_results(samples)
        self._weights.update((sample, self._weights_of(sample)) for sample in samples if sample not in self._weights)
        trust = self._trust_in_crowded(part, samples)
        for sample in samples:
            always, now_and_then = self._weights[sample]
            if has_bad_path:
                now_and_then = math.log(_ONE_PATH * math.expm1(always) + 1)
            if sample in self._aspect.symptoms and (sample.failure or SLOW) == self._channel.symptom:
                if has_bad_path:
                    # A flow keeps its path. So with one bad path, a flow that was bad once is bad again.
                    now_and_then = always if sample.observation.parts in bad_flows else now_and_then
                    bad_flows.add(sample.observation.parts)
                if sample.may_be_crowded_out and part.kind != "route":
                    always, now_and_then = always * trust[0], now_and_then * trust[1]
                symptoms[sample] = always, now_and_then
            steady, sometimes = steady + always, sometimes + now_and_then
        return _Tally(steady, sometimes, symptoms)

    def _trust_in_crowded(self, part: Part, samples: Sequence[Sample]) -> tuple[float, float]:
        """How far the runs that our own flows may have slowed count for a steady fault, and for a passing one."""
        if not self._evidence.needs_quiet:
            return 1.0, float(part.kind not in ("ports", "node"))
        slow = sum(self._weights[sample][1] for sample in samples if sample.may_be_crowded_out)
        passed = sum(self._weights[sample][1] for sample in samples if sample.is_good and not sample.trial.is_quiet)
        share = min(1.0, (_MOST_FOR_CROWDING - passed) / slow) if slow > 0 else 1.0
        return share, share

    def _weights_of(self, sample: Sample) -> tuple[float, float]:
        """What it says for a part that is always bad, and for one that is bad sometimes."""
        symptom = self._channel.symptom
        if sample.failure == symptom and not sample.is_void:
            ratio = 1 / self._evidence.fluke_rate(sample)
        elif sample.is_void or sample.failure or symptom not in sample.observation.shows:
            return 0.0, 0.0
        elif symptom != SLOW or sample.odds == LEAST_ODDS:
            ratio = LEAST_ODDS
            if not sample.is_under_mark:
                return _OF_A_PASS
        else:
            flukes = self._evidence.fluke_rate(sample)
            ratio = 1 / ((1 - flukes) / sample.odds + flukes)
        steady = ratio
        if symptom == SLOW and sample.is_under_mark:
            steady = max(ratio, 2.5, 1 / (sample.like.chance_under_floor() + self._evidence.fluke_rate(sample)))
        if symptom == SLOW and ratio > 1 and sample.shares_paths and not sample.is_stall:
            ratio = 1.0
        # Flows that were slow side by side may have slowed each other, and so tell no more than one.
        together = max(1, self._crowds[sample.trial.round, sample.trial.nodes]) if sample.may_be_crowded_out else 1
        return math.log(steady) / together, math.log(SOMETIMES * ratio + 1 - SOMETIMES) / together

    @cached_property
    def _crowds(self) -> Counter[tuple[int, tuple[str, ...]]]:
        return slow_side_by_side(self._aspect.symptoms)


def _smaller(size: int) -> Callable[[Part], bool]:
    return lambda part: _SIZES.get(part.kind, 0) < size


def _either(one: float, other: float) -> float:
    return max(one, other) + math.log1p(math.exp(-abs(one - other)))


def _logistic(odds: float) -> float:
    return 1 / (1 + math.exp(min(700.0, -odds)))
