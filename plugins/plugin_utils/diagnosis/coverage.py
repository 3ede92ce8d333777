"""The tests that every part must pass, whether or not anything is suspected."""

from __future__ import annotations

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise, product

from ..model.card_groups import Cards
from ..model.findings import CORRUPT
from ..model.parts import Part
from ..model.topology import Topology, joins_servers
from ..model.trials import COLLECTIVE, MAIN, PORT_TEST, Trial
from .evidence import Evidence
from .peers import Sample
from .round import NEXT_DOOR, Neighbours, Round

ATTEMPTS = 3  # that may be lost on a part before it is left untested
TURNS = 3
_ENDS = 4  # of the nodes under a leaf, those that are looked at for a flow


@dataclass
class Need:
    """That each of these parts passes so many times. They can pair with each other, and are tested alike."""

    parts: list[Part]
    fill: Callable[[Round, Need], None]
    npus: Cards = ()
    times: int = 1
    collective: str = MAIN
    over_roce: bool = False
    is_repeat: bool = False  # an earlier need asks for its first pass
    turn: int | None = None  # repeats take turns to go first, so that a fault of any part shows early
    passed_before: Counter[Part] = field(default_factory=Counter)  # passes that do not count
    tries: Counter[Part] = field(default_factory=Counter)
    pending: list[Part] = field(default_factory=list)


class Coverage:
    def __init__(self, evidence: Evidence, neighbours: Neighbours) -> None:
        self._evidence, self._neighbours, self._topology = evidence, neighbours, neighbours.topology
        self.has_run: set[str] = set()  # alone, whatever the result
        self._unpaired: list[tuple[Need, Part]] = []
        self._tried: defaultdict[str, set[Cards]] = defaultdict(set)  # groups beside a bad card
        self.needs = list(self._needs())
        self.reconsider()

    def reconsider(self) -> None:
        """A pass may have turned out slow since it was counted."""
        for need in self.needs:
            need.pending = need.parts

    def start_over(self, names: Sequence[str], collective: str) -> None:
        """Each of these nodes is to pass alone and in a pair once more."""
        passes = self._evidence.aspects[collective].passes
        for need in (*self._alone(names), *self._pairs(names), *self._pairs(self._in_pods(names), over_roce=True)):
            before = Counter({part: passes[part] for part in need.parts})
            self.needs.append(replace(need, collective=collective, passed_before=before, pending=need.parts))

    def fill(self, round_: Round) -> None:
        """All nodes take the same step at the same time, as far as they can, so that each finds a partner."""
        self._unpaired = []
        self._check_other_ports(round_.blamed)
        needs = [need for need in self.needs if need.pending]
        turns = sorted({need.turn for need in needs if need.turn is not None}) or [0]
        for need in sorted(needs, key=lambda need: _place_of(need, turns[round_.number % len(turns)])):
            need.pending = [part for part in need.pending if self.passes(need, part) < need.times]
            if need.pending and (need.is_repeat or need.collective):
                self._find_partners(round_)
            if need.pending:
                need.fill(round_, need)
        self._find_partners(round_)
        for name in sorted({part.name for part in round_.blamed if part.kind == "card"}):
            self._fill_other_cards(round_, name)

    def _check_other_ports(self, blamed: set[Part]) -> None:
        """The port test checks no data. So where one port spoils it, the node's others each run a collective."""
        aspect = self._evidence.aspects[MAIN]
        for name in sorted(part.name for part in blamed if part.kind == "port" and _has_spoilt(aspect.on[part])):
            for npu in self._topology.nodes[name].npus if self._neighbours.has_port_test(name) else ():
                parts = [Part("port", name, (npu,))]
                self._neighbours.without_port_test.add((name, npu))
                need = Need(parts, self._fill_pairs, (npu,), over_roce=True, is_repeat=True, pending=parts)
                need.passed_before[parts[0]] = aspect.passes[parts[0]]
                self.needs.append(need)

    def passes(self, need: Need, part: Part) -> int:
        aspect = self._evidence.aspects[need.collective]
        if part.kind == "link" and len(self._topology.pool_of(part.name)) == 1:
            # A run with no peer says nothing of speed.
            return sum(sample.is_good and sample.trial.npus == need.npus for sample in aspect.on.get(part, ()))
        passes = aspect.passes.get(part, 0) - need.passed_before.get(part, 0)
        if part.kind == "ports" and not passes and not need.passed_before[part]:
            # Its only partners may be under other leaves. Flows then share paths, so only a mark can fail the run.
            samples = (*aspect.on.get(part, ()), *aspect.touching.get(part, ()))
            crossing = [one for one in samples if one.trial.npus == need.npus and self._topology.crossed_by(one.trial)]
            return sum(
                one.speed is not None and not one.is_under_mark for one in crossing if one.trial.purpose == "pair"
            )
        return passes

    def _needs(self) -> Iterator[Need]:
        settings, depth = self._evidence.settings, self._evidence.settings.depth
        names = list(self._topology.nodes)
        across = [*self._uplinks()] if depth.is_thorough and settings.max_cross_leaf_tests != 0 else []
        yield from (*self._alone(names), *self._ports())
        yield from self._links() if depth.is_thorough else ()
        yield from (need for need in across if not need.over_roce)
        # The operator's minimum is for pairs, and a server's only port is tested by its pair.
        paired = [name for name in names if len(self._topology.nodes[name].npus) == 1]
        yield from self._pairs(names if depth.is_thorough or settings.min_busbw_across else paired)
        yield from (need for need in across if need.over_roce)
        # The port test checks no data, and inside a super-pod no other collective meets a port.
        port_tested = [name for name in self._in_pods(names) if self._neighbours.has_port_test(name)]
        yield from self._pairs(port_tested if depth.is_thorough else (), over_roce=True)
        for collective in settings.collectives:
            yield from (replace(need, collective=collective) for need in (*self._alone(names), *self._pairs(names)))
        if depth.repeats > 1:
            yield from self._repeats(names, paired, [need for need in across if need.over_roce])

    def _repeats(self, names: list[str], paired: list[str], flows: list[Need]) -> Iterator[Need]:
        depth = self._evidence.settings.depth
        for need in flows:
            yield replace(need, times=depth.spine_flows, is_repeat=True, turn=0, tries=Counter())
        for turn, needs in enumerate(([*self._ports(), *self._pairs(paired)], self._alone(names), self._links())):
            yield from (replace(need, times=depth.repeats, is_repeat=True, turn=turn) for need in needs)
        for need in (*self._pairs(names), *self._pairs(self._in_pods(names), over_roce=True)):
            yield replace(need, times=depth.repeats // 3, is_repeat=True)

    def _in_pods(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._topology.pod_of(self._topology.nodes[name])]

    def _alone(self, names: Sequence[str]) -> Iterator[Need]:
        yield Need([Part("node", name) for name in names], self._fill_alone)

    def _links(self) -> Iterator[Need]:
        """Those that a run on all cards would hide, and all those of a server with no peer."""
        for (_model, npus), names in self._topology.pools.items():
            layout = self._topology.layout(names[0])
            if len(names) == 1 or not layout.shows_links(npus):
                for group, links in layout.link_tests.items():
                    yield Need([Part("link", name, links[0]) for name in names], self._fill_links, group)

    def _ports(self) -> Iterator[Need]:
        for (_model, npus), names in self._topology.pools.items():
            for npu in npus if len(npus) > 1 else ():
                for group, times in self._groups(names, (npu,), over_roce=True):
                    parts = [Part("port", name, (npu,)) for name in group]
                    yield Need(parts, self._fill_pairs, (npu,), times, over_roce=True)

    def _pairs(self, chosen: Sequence[str], over_roce: bool = False) -> Iterator[Need]:
        wanted = set(chosen)
        for (_model, npus), names in self._topology.pools.items():
            for group, times in self._groups(names, npus, over_roce):
                is_pod = not over_roce and self._topology.pod_of(self._topology.nodes[group[0]])
                parts = [Part("pod_link" if is_pod else "ports", name) for name in group if name in wanted]
                yield Need(parts, self._fill_pairs, npus, times, over_roce=over_roce)

    def _groups(self, pool: Sequence[str], npus: Cards, over_roce: bool) -> Iterator[tuple[list[str], int]]:
        """Among three, one bad node could be in every pair so far. So each of three meets both the others."""
        found = (self._neighbours.groups.get((name, npus, over_roce)) for name in pool)
        groups = list({id(group): group for group in found if group}.values())
        if self._evidence.settings.stays_under_leaves:
            groups = [group for group in groups if len(group) > 1]
        if sum(map(len, groups)) > 1 and joins_servers(self._topology.nodes[pool[0]]):
            is_triangle = [len(group) for group in groups if len(group) > 1] == [3]
            yield from ((group, 1 + (is_triangle and self._evidence.settings.depth.is_thorough)) for group in groups)

    def _uplinks(self) -> Iterator[Need]:
        topology = self._topology
        for (_model, npus), names in topology.pools.items():
            for npus_of_leaf, leaves in leaves_by_cards(self._neighbours, names).items():
                parts = [Part("uplink", leaf) for leaf in leaves]
                times = 1 + (len(parts) == 3)
                yield Need(parts, self._fill_across(names), npus_of_leaf, times, over_roce=True)
            groups = [group for group, _times in self._groups(names, npus, over_roce=True) if len(group) > 1]
            trunks = [topology.trunk_of(group[0]) for group in groups if topology.nodes[group[0]].leaf_of(npus[0])]
            if len(trunks) > 1 and len(npus) > 1:
                yield Need(trunks[: len(trunks) // 2 * 2], self._fill_across(names), npus)

    def _wanting(self, round_: Round, need: Need) -> list[Part]:
        lost = ATTEMPTS + need.times // 3
        trying = [part for part in need.pending if need.tries[part] < need.times + lost - 1]
        return [part for part in trying if part not in round_.troubled and part not in round_.awaited]

    def _fill_alone(self, round_: Round, need: Need) -> None:
        for part in self._wanting(round_, need):
            npus, is_first = self._topology.nodes[part.name].npus, not self.passes(need, part)
            trial = Trial("", 0, (part.name,), npus, sweep=is_first, collective=need.collective)
            if round_.is_free(part.name, npus) and round_.avoids_trouble(trial):
                need.tries[part] += round_.add(trial)

    def _fill_links(self, round_: Round, need: Need) -> None:
        for part in self._wanting(round_, need):
            trial = Trial("", 0, (part.name,), need.npus, "links")
            if part.name in self.has_run and round_.is_free(part.name, need.npus) and round_.avoids_trouble(trial):
                need.tries[part] += round_.add(trial)

    def _fill_other_cards(self, round_: Round, name: str) -> None:
        """One bad card must not hide a second."""
        passes, cards = self._evidence.aspects[MAIN].passes, self._topology.nodes[name].npus
        wanting = {part for npu in cards if not passes[part := Part("card", name, (npu,))]} - round_.troubled
        tried = self._tried[name]
        for group in self._topology.layout(name).groups if wanting else ():
            trial, parts = Trial("", 0, (name,), group, "cards"), self._topology.inside(name, group).parts
            is_telling = not wanting.isdisjoint(parts) and group not in tried and round_.avoids_trouble(trial)
            if is_telling and len(tried) < 2 * ATTEMPTS and round_.add(trial):
                tried.add(group)
                wanting.difference_update(parts)

    def _fill_pairs(self, round_: Round, need: Need) -> None:
        wanting = [part for part in self._wanting(round_, need) if self._can_pair(round_, part.name, need.npus)]
        free = [part for part in wanting if round_.is_free(part.name, need.npus)]
        if not free:
            return
        if self._topology.nodes[free[0].name].leaf_of(need.npus[0]):  # or neighbours must stay together
            if need.is_repeat:
                # With a new partner each time, the slow runs of a pair soon point at one of the two.
                random.Random(round_.number).shuffle(free)
            free.sort(key=lambda part: self.passes(need, part))
        # After a lost run, a proven partner shows whose fault it was.
        fresh = [part for part in free if self.passes(need, part) or not need.tries[part]]
        self._unpaired += [(need, part) for part in free if need.tries[part] and not self.passes(need, part)]
        for run in self._runs_of_neighbours(need, fresh):
            self._pair_up(round_, need, run)

    def _runs_of_neighbours(self, need: Need, parts: list[Part]) -> list[list[Part]]:
        """Where leaves are unknown, a gap in the inventory may hide an uplink. So may a pair that was crowded."""
        topology, runs = self._topology, [parts[:1]]
        for before, part in pairwise(parts):
            gap = topology.position[part.name] - topology.position[before.name]
            is_unplaced = topology.nodes[part.name].leaf_of(need.npus[0]) is None and part.kind != "pod_link"
            if is_unplaced and (gap > NEXT_DOOR // 2 or (before.name, part.name) in self._evidence.crowding.pairs):
                runs.append([])
            runs[-1].append(part)
        return runs

    def _pair_up(self, round_: Round, need: Need, fresh: list[Part]) -> None:
        is_odd = len(fresh) % 2 and len(fresh) > 2
        if is_odd and not need.is_repeat and self._may_join_three(round_, fresh[-3:], need.npus):
            self._add_pair(round_, need, fresh[-3:])
            del fresh[-3:]
        if not need.over_roce:
            self._change_partners(fresh)
        for pair in zip(fresh[::2], fresh[1::2], strict=False):
            self._add_pair(round_, need, pair)
        if len(fresh) % 2:
            self._unpaired.append((need, fresh[-1]))

    def _change_partners(self, parts: list[Part]) -> None:
        """If each pair of the port tests held one bad node, all were equally slow. Other pairs show that."""
        for at in range(0, len(parts) - 3, 4):
            node = self._topology.nodes[parts[at].name]
            if node.leaf_of(node.npus[0]):  # unknown leaves are crossed as little as can be
                parts[at + 1], parts[at + 2] = parts[at + 2], parts[at + 1]

    def _find_partners(self, round_: Round) -> None:
        """For the odd ones, among the nodes that have nothing else to do."""
        for need, part in self._unpaired:
            npus, group = need.npus, self._neighbours.groups[part.name, need.npus, need.over_roce]
            if round_.is_free(part.name, npus):
                across = not any(other != part.name and self._could_pair(round_, other, npus) for other in group)
                across |= len(group) == 2 and need.tries[part] - self.passes(need, part) >= ATTEMPTS - 1
                partners = round_.partners(part.name, npus, need.over_roce, across)
                if need.is_repeat:
                    partners = [one for one in partners if not round_.were_crowded(part.name, one)]
                any(self._add_pair(round_, need, [part], one) for one in partners if self._can_pair(round_, one, npus))
        self._unpaired = []

    def _add_pair(self, round_: Round, need: Need, parts: Sequence[Part], *partner: str) -> bool:
        names = [*(part.name for part in parts), *partner]
        trial = round_.between(names, need.npus, "port" if need.over_roce else "pair", need.over_roce, need.collective)
        if not need.over_roce and not self.passes(need, parts[0]):
            trial = replace(trial, sweep=True)
        if need.is_repeat:
            trial = replace(trial, kind=COLLECTIVE)  # the port test checks no data
        is_first = all(need.tries[part] <= self.passes(need, part) for part in parts)
        is_added = round_.avoids_trouble(trial) and round_.add(trial, may_crowd=is_first)
        for part in parts if is_added else ():
            need.tries[part] += 1
        return is_added

    def _may_join_three(self, round_: Round, parts: Sequence[Part], npus: Cards) -> bool:
        """A ring of three spares the odd port a round. A collective of three has few peers, so only when hurried."""
        trial = round_.between((part.name for part in parts), npus, "port", True)
        if parts[0].kind != "port" or not self._evidence.settings.depth.is_thorough:
            return parts[0].kind == "port"
        return trial.kind == PORT_TEST and len(self._topology.pool_of(parts[0].name)) > 3

    def _can_pair(self, round_: Round, name: str, npus: Cards) -> bool:
        return name in self.has_run and round_.is_clear(name, npus)

    def _could_pair(self, round_: Round, name: str, npus: Cards) -> bool:
        """Now, or once its doubts are cleared."""
        is_there = name in self.has_run and name not in self._evidence.dropped
        return is_there and round_.is_clear(name, npus, round_.blamed)

    def _fill_across(self, pool: Sequence[str]) -> Callable[[Round, Need], None]:
        members = set(pool)

        def ends(round_: Round, part: Part, npus: Cards, turn: int) -> Iterator[str]:
            leaf = self._topology.leaf_behind(part)
            names, passes = self._topology.under[leaf], self._evidence.aspects[MAIN].passes
            for name in (*names[turn % len(names) :], *names[: turn % len(names)]):
                node = self._topology.nodes[name]
                is_under = node.leaf_of(npus[0]) == leaf and node.has_roce if name in members else False
                is_ready = passes[Part("port", name, npus[:1])] or len(npus) == len(node.npus)
                if is_under and is_ready and round_.is_free(name, npus) and self._can_pair(round_, name, npus):
                    yield name

        def fill(round_: Round, need: Need) -> None:
            wanting = set(self._wanting(round_, need))
            if not wanting:
                return
            turn, is_flow = round_.number, need.parts[0].kind == "uplink"
            npus = (need.npus[turn % len(need.npus)],) if is_flow else need.npus
            usable = [part for part in need.parts if part not in round_.troubled and any(ends(round_, part, npus, 0))]
            usable = usable[turn % max(1, len(usable)) :] + usable[: turn % max(1, len(usable))]
            usable.sort(key=lambda part: (part not in wanting, self.passes(need, part)))
            waiting = None
            for part in (part for part in usable if round_.is_uplink_free(self._topology.leaf_behind(part))):
                if waiting is None:
                    waiting = part if part in wanting else None
                    continue
                # Other ends take other paths.
                choices = product(*(islice(ends(round_, one, npus, turn), _ENDS) for one in (waiting, part)))
                names = min(choices, key=lambda names: round_.times_met(names, npus), default=("", ""))
                pods = {self._topology.nodes[name].super_pod for name in names if name}
                is_forced = is_flow or (len(pods) == 1 and None not in pods)
                trial = round_.between(filter(None, names), npus, "port" if is_forced else "uplink", is_forced)
                if all(names) and round_.avoids_trouble(trial) and round_.add(trial):
                    need.tries.update((waiting, part))
                    waiting = None

        return fill


def leaves_by_cards(neighbours: Neighbours, pool: Sequence[str]) -> dict[Cards, list[str]]:
    """Leaves whose nodes can run a trial together, as they have the same cards on them. On rails, those of one rail."""
    topology: Topology = neighbours.topology
    cards: dict[str, list[int]] = {}
    for npu in topology.nodes[pool[0]].npus:
        for name in pool:
            group, leaf = neighbours.groups.get((name, (npu,), True), ()), topology.nodes[name].leaf_of(npu)
            if leaf and len(group) > 1 and group[0] == name:
                cards.setdefault(leaf, []).append(npu)
    leaves: dict[Cards, list[str]] = {}
    for leaf, npus in cards.items():
        leaves.setdefault(tuple(npus), []).append(leaf)
    return {npus: names for npus, names in leaves.items() if len(names) > 1}


def _has_spoilt(samples: Sequence[Sample]) -> bool:
    return any(sample.failure == CORRUPT for sample in samples)


def _place_of(need: Need, turn: int) -> int:
    """First passes come first. What can wait comes last."""
    if need.turn is None:
        return TURNS + 1 if need.is_repeat or need.collective else -1
    is_flow = need.parts[0].kind == "uplink" if need.parts else False
    place = (need.turn - turn) % TURNS
    return TURNS if is_flow and place else place  # one flow would keep a whole node from its other tests
