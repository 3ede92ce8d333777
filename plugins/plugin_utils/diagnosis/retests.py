"""For each doubt, the trials whose result would tell most about it, and the controls that they are compared with."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ..model.card_groups import Cards
from ..model.findings import SLOW
from ..model.observations import PORT_BANDWIDTH
from ..model.parts import Part
from ..model.topology import Route
from ..model.trials import COLLECTIVE, CROSS_LEAF, MAIN, PORT_TEST, Purpose, Trial
from .doubts import is_likely_fluke, suspects_in
from .evidence import shape_of
from .inference import Belief, Guess
from .peers import Sample, traffic_of
from .round import Round

_FLUKES = 0.02
_LEAST_BITS = 2e-4
_MOST_TRIALS = 4  # for one doubt in one round
_MOST_TRIALS_IN_A_CHASE = 16  # of a fault that comes and goes, as most of its runs pass
_MOST_RIVALS = 24  # that are given trials of their own
_CONTROL_ROUNDS, _MOST_CONTROLS = 3, 20
Item = TypeVar("Item")


def weights_of(belief: Belief) -> list[float]:
    """The rivals' chances, for planning. A first symptom is likely a fluke, but must not look certain to be one."""
    best = max(rival.odds for rival in belief.rivals)
    shares = [math.exp(rival.odds - best) for rival in belief.rivals]
    fluke = 0.5 if len(belief.rounds) == 1 else min(0.1, 1 - sum(belief.chances))
    return [share / sum(shares) * (1 - fluke) for share in shares]


class Retests:
    def __init__(self) -> None:
        self._rounds_without_peers: Counter[object] = Counter()  # by shape
        self._repeated: Counter[Trial] = Counter()
        self._aimed_at: Counter[frozenset[Part]] = Counter()

    def plan(self, round_: Round, belief: Belief) -> bool:
        """Whether it added a trial. The first symptoms are only repeated, as one pass then clears all their parts."""
        if len(belief.guess.symptoms) == 1 or is_likely_fluke(belief, round_.evidence.settings.depth):
            usable = list(dict.fromkeys(self._clearing(round_, belief)))
            added = [trial for trial in usable if round_.add(trial)]
            self._repeated.update(added)
            if usable:
                return bool(added)
        scorer, scored = _Scorer(belief), []
        for trial, route in dict(_candidates(round_, belief)).items():
            is_hopeless = self._rounds_without_peers[shape_of(trial, route.conditions)] > _CONTROL_ROUNDS
            if _is_sound(round_, route) and not (is_hopeless and belief.channel.symptom == SLOW):
                suspects = scorer.suspects_on(route)
                # Of two that tell as much, the one that has been tried less.
                scored.append((scorer.bits(route) / (1 + self._aimed_at[suspects] / 50), trial, suspects))
        scored.sort(key=lambda one: -one[0])
        least, count = max(_LEAST_BITS, scored[0][0] / 5 if scored else 0), 0
        most = _MOST_TRIALS if belief.guess.steady > 0 else _MOST_TRIALS_IN_A_CHASE
        for bits, trial, suspects in scored:
            if bits >= least and count < most and round_.add(trial):
                count += 1
                self._aimed_at[suspects] += 1
        return bool(count)

    def _clearing(self, round_: Round, belief: Belief) -> Iterator[Trial]:
        """The repeats that could clear each suspect, the likeliest first. Those are of the runs that it paced."""
        for guess in suspects_in(belief, round_.evidence):
            paced = [sample for sample in guess.symptoms if guess.part in sample.observation.parts]
            repeats = _repeats(belief, (paced or guess.symptoms)[-3:])
            usable = [trial for trial, route in repeats if _is_sound(round_, route)]
            yield from sorted(usable, key=lambda trial: self._repeated[trial])

    def add_controls(self, round_: Round, trials: Sequence[Trial]) -> None:
        """Sound nodes run what the suspects run, until there are enough of them to say what is usual."""
        by_shape = {shape_of(trial, round_.topology.route(trial).conditions): trial for trial in trials}
        for shape, trial in by_shape.items():
            like = round_.evidence.by_shape.get(shape)
            self._rounds_without_peers[shape] = (
                0 if like and like.is_compared else self._rounds_without_peers[shape] + 1
            )
            noise = like.noise if like else max(one.noise for one in round_.evidence.likes.values())
            # The longer a doubt lasts, the more it hangs on what is usual.
            wanted = max(8 if noise > 0.02 else 2, min(_MOST_CONTROLS, len(like.samples) // 3 if like else 0))
            missing = wanted - (len(like.fair_speeds) if like else 0)
            for control in _controls(round_, trial) if missing > 0 else ():
                if shape_of(control, round_.topology.route(control).conditions) == shape:
                    missing -= round_.add(control)
                if missing <= 0:
                    break


def _repeats(belief: Belief, symptoms: Sequence[Sample]) -> Iterator[tuple[Trial, Route]]:
    for sample in symptoms:
        seen, again = (
            sample.observation,
            replace(
                sample.trial, id="", round=0, purpose="retest", sweep=False, load=0, is_crowded=False, is_quiet=False
            ),
        )
        if again.kind == PORT_TEST and belief.channel.symptom != SLOW:
            again = replace(again, kind=COLLECTIVE)
        yield again, Route(seen.parts, seen.touched, seen.conditions)


def _candidates(round_: Round, belief: Belief) -> Iterator[tuple[Trial, Route]]:
    yield from _repeats(belief, belief.guess.symptoms[-3:])
    first = belief.guess.symptoms[0].trial
    if first.kind not in (COLLECTIVE, PORT_TEST):
        return
    # Only a collective shows HCCL's errors and wrong results.
    by_port_test = belief.channel.symptom == SLOW and first.collective == MAIN
    by_port_test &= any(like.first.metric == PORT_BANDWIDTH for like in round_.evidence.likes.values())
    parts = [guess.part for rival in belief.rivals[:_MOST_RIVALS] for guess in rival.guesses[:2]]
    for trial in _trials_of(round_, list(dict.fromkeys(parts)), first):
        if first.collective != MAIN or (trial.kind == PORT_TEST and not by_port_test):
            trial = replace(trial, kind=COLLECTIVE, collective=first.collective)
        yield trial, round_.topology.route(trial)


class _Scorer:
    """How many bits a trial's result would tell about which rival is right."""

    def __init__(self, belief: Belief) -> None:
        self._weights = weights_of(belief)
        guesses = [guess for rival in belief.rivals for guess in rival.guesses]
        self._bad_flows = {guess.part for guess in guesses if guess.part.kind == "flow" and guess.steady > 0}
        self._by_part: dict[Part, list[tuple[int, Guess, float]]] = {}
        for number, rival in enumerate(belief.rivals):
            for guess in rival.guesses:
                self._by_part.setdefault(guess.part, []).append((number, guess, guess.share))

    def suspects_on(self, route: Route) -> frozenset[Part]:
        return frozenset(filter(self._by_part.__contains__, route.parts))

    def bits(self, route: Route) -> float:
        spoils: dict[int, float] = {}
        traffic = traffic_of(route.conditions)
        for parts, is_touched in ((route.touched, True), (route.parts, False)):
            for part in filter(self._by_part.__contains__, parts):
                for number, guess, share in self._by_part[part]:
                    # A flow keeps its path, so its repeat does not tell the path from the uplink.
                    is_known = part.kind == "uplink" and not self._bad_flows.isdisjoint(route.parts)
                    chance = 1.0 if is_known else share
                    if is_touched or (guess.may_hide and traffic in guess.shows_in):
                        chance *= guess.shows_in.get(traffic, 0.5)
                    spoils[number] = max(spoils.get(number, 0.0), chance)
        bad, known = _FLUKES, _entropy(_FLUKES)
        for number, chance in spoils.items():
            chance = _FLUKES + (0.999 - _FLUKES) * chance
            bad += self._weights[number] * (chance - _FLUKES)
            known += self._weights[number] * (_entropy(chance) - _entropy(_FLUKES))
        return _entropy(bad) - known


def _is_sound(round_: Round, route: Route) -> bool:
    return round_.blamed.isdisjoint(route.parts) and round_.blamed.isdisjoint(route.touched)


def _entropy(chance: float) -> float:
    return -chance * math.log2(chance) - (1 - chance) * math.log2(1 - chance)


def _trials_of(round_: Round, parts: Sequence[Part], seen: Trial) -> Iterator[Trial]:
    """Trials that pass through some of these parts, and not through others."""
    topology = round_.topology
    inside = [part for part in parts if part.kind in ("node", "card", "link")]
    for name in dict.fromkeys(part.name for part in inside):
        layout = topology.layout(name)
        cards = {npu for part in inside if part.name == name for npu in part.npus} or set(layout.cards[:2])
        yield Trial("", 0, (name,), layout.cards, "retest")
        yield from (Trial("", 0, (name,), group, "cards") for group in layout.groups if cards.intersection(group))
    for part in parts:
        for name, npus, over_roce, across in _ends_of(round_, part, seen):
            for partner in round_.partners(name, npus, over_roce, across)[: 1 if part.node else 3]:
                purpose: Purpose = "retest" if npus == topology.nodes[name].npus else "cards"
                yield round_.between((name, partner), npus, purpose, over_roce)


def _ends_of(round_: Round, part: Part, seen: Trial) -> Iterator[tuple[str, Cards, bool, bool]]:
    """Where a trial between nodes could start to meet the part: node, cards, over RoCE, across the spine."""
    topology = round_.topology
    if part.kind in ("card", "port"):
        yield from ((part.name, part.npus, True, across) for across in _ways(round_, part.name, part.npus, seen))
        if (
            part.kind == "card"
            and topology.layout(part.name).is_switched
            and topology.pod_of(topology.nodes[part.name])
        ):
            yield part.name, part.npus, False, False
    elif part.kind in ("ports", "pod_link"):
        cards, is_forced = topology.nodes[part.name].npus, part.kind == "ports" and seen.over_roce
        is_forced = is_forced and topology.pod_of(topology.nodes[part.name]) is not None
        for across in _ways(round_, part.name, cards[:1], seen) if part.kind == "ports" else (False,):
            yield part.name, cards, is_forced, across
            if part.kind == "ports":
                yield part.name, (cards[round_.number % len(cards)],), True, across
    elif part.kind in ("leaf", "uplink", "trunk"):
        leaf = topology.leaf_behind(part)
        for name in _in_turn(topology.under.get(leaf, []), round_.number)[:3]:
            node = topology.nodes[name]
            cards = tuple(_in_turn([npu for npu in node.npus if node.leaf_of(npu) == leaf], round_.number)[:1])
            yield name, node.npus if part.kind == "trunk" else cards, part.kind != "trunk" or seen.over_roce, True
            if part.kind == "leaf":
                yield name, cards, True, False
    elif part.kind == "super_pod":
        names = topology.nodes_behind(part)
        yield from ((name, topology.nodes[name].npus, False, False) for name in _in_turn(names, round_.number)[:3])


def _ways(round_: Round, name: str, npus: Cards, seen: Trial) -> tuple[bool, ...]:
    """Across the spine only where its own leaf cannot settle it, as an uplink carries one trial at a time."""
    if not round_.topology.nodes[name].has_roce:
        return ()
    group = round_.neighbours.groups[name, npus, True]
    is_enough = sum(round_.is_clear(other, npus, round_.blamed) for other in group[:8]) > 3
    return (False,) if is_enough and seen.path != CROSS_LEAF else (False, True)


def _in_turn(items: list[Item], turn: int) -> list[Item]:
    at = turn % max(1, len(items))
    return items[at:] + items[:at]


def _controls(round_: Round, trial: Trial) -> Iterator[Trial]:
    topology, passes = round_.topology, round_.evidence.aspects[MAIN].passes
    control = replace(trial, purpose="control")
    pool = _in_turn(topology.pool_of(trial.nodes[0]), 8 * round_.number)
    usable = (name for name in pool if round_.is_free(name, trial.npus) and passes[Part("node", name)])
    for name in (name for name in usable if round_.is_clear(name, trial.npus)):
        if len(trial.nodes) == 1:
            yield replace(control, nodes=(name,))
            continue
        for partner in round_.partners(name, trial.npus, trial.over_roce, bool(topology.crossed_by(trial)))[:1]:
            if round_.is_clear(partner, trial.npus):
                yield replace(control, nodes=round_.between((name, partner), trial.npus, "control", False).nodes)
    # With no sound peer, the node's own other cards will do.
    groups: Mapping[Cards, None] = dict.fromkeys(
        topology.layout(trial.nodes[0]).groups if len(trial.nodes) == 1 else ()
    )
    for group in (group for group in groups if len(group) == len(trial.npus)):
        if round_.blamed.isdisjoint(topology.inside(trial.nodes[0], group).parts):
            yield replace(control, npus=group)
