"""Loads whole uplinks: every port of a leaf sends to a port of another, all at once.

The switches spread flows over their paths by chance, and flows that meet on a path slow each other. So each round
has other flows, and a leaf is judged by its best of three partners.
"""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from statistics import mean, median, median_low

from ..model.findings import SLOW
from ..model.observations import Observation
from ..model.parts import Part
from ..model.topology import Topology
from ..model.trials import COLLECTIVE, Trial
from .best_flows import BestFlows
from .coverage import leaves_by_cards
from .evidence import Evidence
from .round import Round

LOADED, BEST_LOADED = "loaded", "best loaded"
LOADED_ASPECTS = (LOADED, BEST_LOADED)
_ROUNDS_A_PARTNER, _ROUNDS_A_CYCLE = 4, 12
_LEAST_CYCLES, _MOST_CYCLES = 2, 5  # in one, a bad uplink may be lucky
_FEW_FLOWS = 20  # among more, even a sound leaf may need many rounds to show an unhindered one
_STEADY = 0.7  # the share of the rounds in which a flow must be unhindered, for the best flow to be a measure
_MEAN_TOLERANCE = 0.25  # where the best flow is one, the mean has only to show a large loss of capacity
Ports = dict[int, list[str]]  # nodes by card
Uplinks = tuple[Part, ...]
Meeting = dict[int, list[Observation]]  # the flows between two leaves, by round


class Loads:
    """In each turn every leaf meets another. All take part each time, so that a suspect always has peers."""

    def __init__(self, topology: Topology, tolerance: float) -> None:
        self._topology, self._tolerance = topology, tolerance
        self.cycles = 0  # that are complete
        self.skipped: list[str] = []
        self.excused: set[str] = set()  # leaves that are slow under load, but no more than they are small
        self._steps = 0
        self._waiting: list[list[Trial]] = []
        self._seen: defaultdict[object, dict[Uplinks, Meeting]] = defaultdict(dict)  # by conditions
        self._means: defaultdict[object, dict[int, list[float]]] = defaultdict(dict)  # and by the size of the leaf
        self._is_steady: dict[object, bool] = {}
        self._best_flows: defaultdict[object, BestFlows] = defaultdict(lambda: BestFlows(tolerance))

    @property
    def is_complete(self) -> bool:
        is_in_doubt = any(best_flows.is_in_doubt for best_flows in self._best_flows.values())
        return self.cycles >= (_MOST_CYCLES if is_in_doubt else _LEAST_CYCLES)

    def fill(self, round_: Round, is_in_doubt: bool) -> None:
        wants_a_cycle = self.cycles < _MOST_CYCLES if is_in_doubt else not self.is_complete
        if not self._waiting and (self._steps % _ROUNDS_A_CYCLE or wants_a_cycle):
            self._waiting = self._next_step(round_)
            self._steps += bool(self._waiting)
            self.cycles = self.cycles if self._waiting else _MOST_CYCLES
        for trials in list(self._waiting):
            leaves = round_.topology.crossed_by(trials[0])
            if len(trials) <= round_.crossings_left and all(map(round_.is_uplink_free, leaves)):
                self._waiting.remove(trials)
                for trial in trials:
                    round_.add(trial)

    def observe(self, observation: Observation) -> None:
        uplinks = tuple(sorted(part for part in observation.parts if part.kind == "uplink"))
        if uplinks and observation.trial and observation.status == "passed":
            meeting = self._seen[tuple(observation.conditions.items())].setdefault(uplinks, {})
            meeting.setdefault(observation.trial.round, []).append(observation)

    def totals(self) -> list[Observation]:
        """One for each leaf, at the end of a cycle."""
        if self._waiting or self._steps % _ROUNDS_A_CYCLE or self.cycles >= self._steps // _ROUNDS_A_CYCLE:
            return []
        self.cycles += 1
        totals: list[Observation] = []
        for conditions, seen in self._seen.items():
            meetings = {uplinks: meeting for uplinks, meeting in seen.items() if _is_complete(meeting)}
            is_steady = self._is_steady.setdefault(conditions, self._has_steady_best(list(meetings.values())))
            tolerance = max(self._tolerance, _MEAN_TOLERANCE * is_steady)
            means = _by_leaf(list(self._at_full_size(_measured(meetings, mean), self._means[conditions])))
            totals += [replace(one, metric="loaded_busbw", aspect=LOADED, tolerance=tolerance) for one in means]
            bests = _by_leaf(_measured(meetings, max)) if is_steady else self._bests_so_far(conditions, meetings)
            totals += [replace(one, metric="best_loaded_busbw", aspect=BEST_LOADED) for one in bests]
        self._seen.clear()
        return totals

    def _bests_so_far(self, conditions: object, meetings: dict[Uplinks, Meeting]) -> list[Observation]:
        for uplinks, meeting in meetings.items():
            for flows in meeting.values():
                self._best_flows[conditions].add(_total_of(uplinks, flows, max), self._size_of(uplinks))
        return self._best_flows[conditions].totals()

    def _size_of(self, uplinks: Uplinks) -> int:
        return min(len(self._topology.under[part.name]) for part in uplinks)

    def _has_steady_best(self, meetings: Sequence[Meeting]) -> bool:
        """Whether the leaves that ever reach the highest speed do so in most rounds."""
        if any(len(flows) > _FEW_FLOWS for meeting in meetings for flows in meeting.values()):
            return False
        bests = [[max(map(_speed_of, flows)) for flows in meeting.values()] for meeting in meetings]
        high = max((median(speeds) for speeds in bests), default=0.0) * (1 - self._tolerance)
        reaching = [speed >= high for speeds in bests if max(speeds) >= high for speed in speeds]
        is_highest = all(speed * (1 - self._tolerance) ** 2 <= high for speeds in bests for speed in speeds)
        return bool(reaching) and is_highest and sum(reaching) >= _STEADY * len(reaching)

    def _at_full_size(self, totals: Sequence[Observation], so_far: dict[int, list[float]]) -> Iterator[Observation]:
        """All get the same load, but a leaf with fewer nodes may have an uplink that is smaller in proportion."""
        by_size: defaultdict[int, list[Observation]] = defaultdict(list)
        for total in totals:
            by_size[self._size_of(total.parts)].append(total)
        # The better meetings of each size show how much smaller, if at all.
        for size, own in by_size.items():
            so_far.setdefault(size, []).extend(map(_speed_of, own))
        usual = {size: sorted(speeds, reverse=True)[len(speeds) // 6] for size, speeds in so_far.items()}
        largest = max(usual, default=0)
        for size, own in by_size.items():
            allowance = max(1.0, min(usual[largest] / max(usual[size], 1e-9), largest / size))
            if allowance * (1 - self._tolerance) > 1:
                in_all = set.intersection(*({part.name for part in total.parts} for total in own))
                self.excused.update(leaf for leaf in in_all if len(self._topology.under[leaf]) == size)
            yield from (replace(total, value=_speed_of(total) * allowance) for total in own)

    def _next_step(self, round_: Round) -> list[list[Trial]]:
        step, chance = [], random.Random(self._steps)
        cap = round_.evidence.settings.max_cross_leaf_tests
        for pool in self._topology.pools.values():
            for npus, leaves in leaves_by_cards(round_.neighbours, pool).items():
                ports = {leaf: _sound_ports(round_, leaf, set(pool), npus, chance) for leaf in leaves}
                sizes = {leaf: sum(map(len, ports[leaf].values())) for leaf in leaves}
                # Only equal loads compare.
                full = [leaf for leaf in leaves if sizes[leaf] >= max(2, 0.75 * median_low(sizes.values()))]
                self.skipped = list(dict.fromkeys([*self.skipped, *(leaf for leaf in leaves if leaf not in full)]))
                each = {npu: min((len(ports[leaf][npu]) for leaf in full), default=0) for npu in npus}
                places = [(npu, at) for npu in npus for at in range(each[npu])][:cap]
                for one, other in _matching(full, self._steps // _ROUNDS_A_PARTNER) if len(places) > 1 else ():
                    ends = [((ports[one][npu][at], ports[other][npu][at]), npu) for npu, at in places]
                    trials = [round_.between(names, (npu,), "load", True) for names, npu in ends]
                    step.append([replace(trial, kind=COLLECTIVE, load=len(places)) for trial in trials])
        return step


def spread_of_loads(evidence: Evidence) -> float:
    """Of the hardware whose sharpest measure is the least sharp."""
    sharpest: dict[object, float] = {}
    for like in evidence.likes.values():
        if like.first.aspect in LOADED_ASPECTS:
            conditions = tuple(like.first.conditions.items())
            sharpest[conditions] = min(like.noise, sharpest.get(conditions, like.noise))
    return max(sharpest.values(), default=0.0)


def _speed_of(flow: Observation) -> float:
    return flow.value or 0.0


def _is_complete(meeting: Meeting) -> bool:
    flows = [flow for flows in meeting.values() for flow in flows]
    trial = flows[0].trial
    return trial is not None and len(flows) >= 0.9 * _ROUNDS_A_PARTNER * trial.load


def _measured(meetings: dict[Uplinks, Meeting], measure: Callable[[list[float]], float]) -> list[Observation]:
    return [_total_of(uplinks, list(chain(*meeting.values())), measure) for uplinks, meeting in meetings.items()]


def _total_of(uplinks: Uplinks, flows: Sequence[Observation], measure: Callable[[list[float]], float]) -> Observation:
    value = measure([_speed_of(flow) for flow in flows])
    return replace(flows[-1], parts=uplinks, touched=(), logs={}, detail=None, shows=(SLOW,), value=value)


def _by_leaf(totals: Sequence[Observation]) -> list[Observation]:
    """A bad uplink slows both ends. Two leaves that met only each other cannot be told apart."""
    partners = Counter(uplink for total in totals for uplink in total.parts)
    by_parts: defaultdict[Uplinks, list[Observation]] = defaultdict(list)
    for total in totals:
        is_lone_pair = all(partners[uplink] == 1 for uplink in total.parts)
        for parts in [total.parts] if is_lone_pair else [(uplink,) for uplink in total.parts]:
            by_parts[parts].append(total)
    return [replace(max(own, key=_speed_of), parts=parts) for parts, own in by_parts.items()]


def _sound_ports(round_: Round, leaf: str, pool: set[str], npus: tuple[int, ...], chance: random.Random) -> Ports:
    """In a new order each time."""
    nodes = [round_.topology.nodes[name] for name in round_.topology.under[leaf] if name in pool]
    ports: Ports = {}
    for npu in npus:
        under = [node.name for node in nodes if node.leaf_of(npu) == leaf and node.has_roce]
        usable = [
            name for name in under if round_.is_clear(name, (npu,), round_.blamed) and round_.is_free(name, (npu,))
        ]
        ports[npu] = [] if Part("uplink", leaf) in round_.blamed else chance.sample(usable, len(usable))
    return ports


def _matching(leaves: list[str], turn: int) -> list[tuple[str, str]]:
    """A round of a tournament in which all meet all."""
    seats = leaves + [""] * (len(leaves) % 2)
    at = turn % max(1, len(seats) - 1)
    seats = seats[:1] + seats[1 + at :] + seats[1 : 1 + at]
    return [pair for pair in zip(seats[: len(seats) // 2], reversed(seats), strict=False) if all(pair)]
