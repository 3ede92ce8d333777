"""One round of trials, filled first come, first served, and the choice of partners for them."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

from ..model.card_groups import Cards
from ..model.parts import Part
from ..model.topology import Topology
from ..model.trials import AIMED, COLLECTIVE, MAIN, NEAR, PORT_TEST, Purpose, Trial, is_exact_run
from .evidence import Evidence

_NEAREST = 6  # of the possible partners, those that are looked at
_STRETCH = 8
_QUIET = 2  # flows, which one path to the spine can carry
NEXT_DOOR = 4  # where leaves are unknown, so many neighbours in the inventory are likely to share a node's


class Neighbours:
    """Who can pair with whom without crossing the spine, and what has been tried."""

    def __init__(self, topology: Topology, port_tested: Iterable[str], trusts_only_known: bool = False) -> None:
        self.topology = topology
        self._place_of = topology.place_of if trusts_only_known else topology.leaves_of
        self.met: Counter[object] = Counter()
        self.without_port_test = {(name, npu) for name, node in topology.nodes.items() for npu in node.npus}
        self.without_port_test -= {(name, npu) for name in port_tested for npu in topology.nodes[name].npus}
        self.groups: dict[tuple[str, Cards, bool], list[str]] = {}  # by node, cards, and whether RoCE is forced
        for (_model, npus), names in topology.pools.items():
            cabled = [name for name in names if topology.nodes[name].has_roce]
            for cards in (npus, *((npu,) for npu in npus)):
                self._group(cabled, cards, over_roce=True)
                if cards == npus or topology.layout(names[0]).is_switched:
                    self._group(names, cards, over_roce=False)

    def has_port_test(self, name: str) -> bool:
        return any((name, npu) not in self.without_port_test for npu in self.topology.nodes[name].npus)

    def _group(self, names: Sequence[str], npus: Cards, over_roce: bool) -> None:
        by_place: dict[object, list[str]] = {}
        for name in names:
            pod = None if over_roce else self.topology.pod_of(self.topology.nodes[name])
            group = by_place.setdefault(pod or self._place_of(name, npus), [])
            group.append(name)
            self.groups[name, npus, over_roce] = group


class Round:
    """Keeps a card to one trial, and an uplink too: our own load must never look like a slow leaf."""

    def __init__(self, number: int, evidence: Evidence, neighbours: Neighbours, suspects: set[Part]) -> None:
        self.number, self.evidence, self.neighbours, self.topology = number, evidence, neighbours, neighbours.topology
        self.blamed = evidence.blamed
        self.troubled = self.blamed | suspects
        self._troubled_nodes = {part.node for part in self.troubled}
        self._near_trouble = {name for part in self.troubled for name in self.topology.nodes_behind(part)}
        self.awaited: set[Part] = set()  # their last run is about to be repeated
        # By stretch of the inventory, for trials between nodes whose leaves are unknown.
        self._aimed: Counter[int] = Counter()
        self._flows: Counter[int] = Counter()
        self._quiet: Counter[int] = Counter()
        self.planned: list[Trial] = []
        self._busy: dict[str, set[int]] = {}
        self._uplinks: dict[str | None, object] = {}  # who holds each
        cap = evidence.settings.max_cross_leaf_tests
        self.crossings_left = float("inf") if cap is None else cap

    def is_free(self, name: str, npus: Cards) -> bool:
        return name not in self.evidence.dropped and (name not in self._busy or self._busy[name].isdisjoint(npus))

    def is_clear(self, name: str, npus: Cards, of: set[Part] | None = None) -> bool:
        """Whether these cards can reach others without a part that is blamed or suspected."""
        if name not in self._near_trouble:
            return True
        troubled = self.troubled if of is None else of
        if not troubled.isdisjoint(self.topology.leaf_parts(name, npus)):
            return False
        return name not in self._troubled_nodes or troubled.isdisjoint(self.topology.own_parts(name, npus))

    def avoids_trouble(self, trial: Trial) -> bool:
        if self._near_trouble.isdisjoint(trial.nodes):
            return True
        route = self.topology.route(trial)
        return self.troubled.isdisjoint(route.parts) and self.troubled.isdisjoint(route.touched)

    def is_uplink_free(self, leaf: str | None) -> bool:
        return self.crossings_left > 0 and leaf not in self._uplinks

    def add(self, trial: Trial, may_crowd: bool = False) -> bool:
        """Whether it found room. One that did not is asked for again in the next round."""
        if not all(self.is_free(name, trial.npus) for name in trial.nodes):
            return False
        if self.evidence.settings.stays_under_leaves and self._may_reach_uplink(trial):
            return False
        crossed = self.topology.crossed_by(trial) if trial.kind in (COLLECTIVE, PORT_TEST) else set()
        # The ports of a node that is alone under its leaf first go side by side, as they would in a job.
        holder = "load" if trial.load else trial.nodes if may_crowd else trial
        if crossed and (self.crossings_left <= 0 or any(self._uplinks.get(leaf, holder) != holder for leaf in crossed)):
            return False
        if self._is_unplaced(trial) and not self._take_stretches(trial):
            return False
        self._uplinks.update(dict.fromkeys(filter(None, crossed), holder))
        self.crossings_left -= bool(crossed)
        for name in trial.nodes:
            self._busy.setdefault(name, set()).update(trial.npus)
        if len(trial.nodes) == 2:
            self.neighbours.met[trial.nodes, trial.npus] += 1
        self.planned.append(trial)
        return True

    def _is_unplaced(self, trial: Trial) -> bool:
        return self.topology.lacks_leaves and self.topology.path_of(trial) == NEAR

    def _take_stretches(self, trial: Trial) -> bool:
        """Its uplinks are unknown, so a stretch of the inventory stands in for a leaf."""
        stretches = {self.topology.position[name] // _STRETCH for name in trial.nodes}
        if trial.purpose in AIMED and any(self._aimed[stretch] >= _QUIET for stretch in stretches):
            return False
        if self.evidence.needs_quiet:
            flows = self._flows_near(trial)
            if flows + len(trial.npus) > _QUIET and any(self._quiet[stretch] for stretch in self._around(trial)):
                return False
            if trial.purpose in AIMED and flows + len(trial.npus) <= _QUIET:
                self._quiet.update(stretches)
        self._aimed.update(stretches if trial.purpose in AIMED else ())
        self._flows[min(stretches)] += len(trial.npus)
        return True

    def _around(self, trial: Trial) -> set[int]:
        return {self.topology.position[name] // _STRETCH + side for name in trial.nodes for side in (-1, 0, 1)}

    def _flows_near(self, trial: Trial) -> int:
        return sum(self._flows[stretch] for stretch in self._around(trial))

    def _may_reach_uplink(self, trial: Trial) -> bool:
        places = {self.topology.place_of(name, trial.npus) for name in trial.nodes}
        return len(places) > 1 and not self.topology.is_over_hccs(trial)

    def between(
        self, names: Iterable[str], npus: Cards, purpose: Purpose, over_roce: bool, collective: str = MAIN
    ) -> Trial:
        """A trial of several nodes. Single ports get the port test where all of them can run it."""
        nodes, kind = self._in_order(names), COLLECTIVE
        if over_roce and len(npus) == 1 and collective == MAIN:
            is_refused = any((name, npus[0]) in self.neighbours.without_port_test for name in nodes)
            kind = COLLECTIVE if is_refused else PORT_TEST
        return Trial("", 0, nodes, npus, purpose, kind=kind, collective=collective, over_roce=over_roce)

    def partners(self, name: str, npus: Cards, over_roce: bool, across: bool = False) -> list[str]:
        """Free nodes in its own group, or else outside it. The sound, the unmet and the near come first."""
        topology, passes = self.topology, self.evidence.aspects[MAIN].passes
        group = self.neighbours.groups.get((name, npus, over_roce), [name])

        def is_outside(other: str) -> bool:
            return topology.nodes[other].has_roce and self.neighbours.groups.get((other, npus, over_roce)) is not group

        nearest = self._outwards(topology.pool_of(name), name, is_outside) if across else self._outwards(group, name)
        usable = (other for other in nearest if self.is_clear(other, npus, self.blamed))
        if topology.nodes[name].leaf_of(npus[0]) is None and not across:
            usable = (other for other in islice(usable, NEXT_DOOR))  # a busy neighbour is waited for
        usable = (other for other in usable if self.is_free(other, npus))
        free = list(islice(self._two_of_each_leaf(usable, npus[0]) if across else usable, _NEAREST))

        met = {other: self.times_met((name, other), npus) for other in free}
        # With no known leaf, either side of it in the inventory may lie under another one. So the sides take turns.
        sides = {other: topology.position[other] > topology.position[name] for other in free}
        met_by_side: Counter[bool] = Counter()
        for other in free if topology.nodes[name].leaf_of(npus[0]) is None else ():
            met_by_side[sides[other]] += met[other] * self.is_clear(other, npus)

        def rank(other: str) -> tuple[object, ...]:
            proof = Part("port", other, npus) if len(npus) == 1 else Part("ports", other)
            is_proven = passes[proof] or passes[Part("pod_link", other)]
            is_doubtful = not passes[Part("node", other)], not self.is_clear(other, npus), not is_proven
            return *is_doubtful, met_by_side[sides[other]], met[other]

        return sorted(free, key=rank)

    def _outwards(self, names: list[str], name: str, admits: Callable[[str], bool] = bool) -> Iterator[str]:
        """From either side of it in turn. It reads no further than it is asked to, as a pool may be large."""
        position = self.topology.position
        at = bisect_left(names, position[name], key=position.__getitem__)
        before = filter(admits, map(names.__getitem__, range(at - 1, -1, -1)))
        after = filter(admits, map(names.__getitem__, range(at + 1, len(names))))
        return filter(None, chain.from_iterable(zip_longest(before, after)))

    def times_met(self, names: Iterable[str], npus: Cards) -> int:
        return self.neighbours.met[self._in_order(names), npus]

    def were_crowded(self, name: str, other: str) -> bool:
        return self._in_order((name, other)) in self.evidence.crowding.pairs

    def _two_of_each_leaf(self, names: Iterable[str], npu: int) -> Iterator[str]:
        """Partners under one leaf cannot tell that leaf's uplink from the suspect's."""
        taken: Counter[str | None] = Counter()
        for name in names:
            leaf = self.topology.nodes[name].leaf_of(npu)
            taken[leaf] += 1
            if leaf is None or taken[leaf] <= 2:
                yield name

    def _in_order(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(names, key=self.topology.position.__getitem__))

    def trials(self) -> list[Trial]:
        """With their ids. The port tests of the same nodes become one trial, as they need no process each."""
        merged: dict[object, Trial] = {}
        crossed = [() if trial.load else self.topology.crossed_by(trial) for trial in self.planned]
        flows = Counter(leaf for leaves in crossed for leaf in leaves)
        for trial, leaves in zip(self.planned, crossed, strict=True):
            if trial.is_crowded != any(flows[leaf] > 1 for leaf in leaves if leaf):
                trial = replace(trial, is_crowded=not trial.is_crowded)
            if self._quiet and self._is_unplaced(trial):
                trial = replace(trial, is_quiet=self._flows_near(trial) <= _QUIET)
            key = (trial.nodes, trial.purpose, trial.is_crowded) if trial.kind == PORT_TEST else len(merged)
            merged[key] = replace(trial, npus=(*merged[key].npus, *trial.npus)) if key in merged else trial
        trials = []
        for number, trial in enumerate(merged.values(), 1):
            name = f"{'x' if is_exact_run(trial) else 'r'}{self.number:02}-{number:03}"
            trials.append(replace(trial, id=name, round=self.number, path=self.topology.path_of(trial)))
        return trials
