"""Takes observations, plans each round from what they show, and concludes. It runs nothing, and names no probe.

search = Search(topology, settings)
while trials := search.plan(seconds_left):
    ... run them side by side, and search.observe(each observation)
conclusion = search.conclusion()
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ...module_utils.base.language import tr
from ...module_utils.base.text import counted, name_list
from ..model.findings import FAULTY, HEALTHY, SLOW, UNTESTED, OpenQuestion, verdict_of
from ..model.observations import Observation
from ..model.parts import Part
from ..model.topology import Topology
from ..model.trials import COLLECTIVE, MAIN, PORT_TEST, Trial, is_exact_run
from . import summary
from .coverage import ATTEMPTS, TURNS, Coverage
from .criteria import unused_criteria
from .doubts import KNOWN_GOOD, Priors, is_likely_fluke, is_open, is_settled, odds_of_a_fault
from .evidence import Evidence
from .findings import culprit_of, findings_of, leave_open, tell_of_fluke
from .inference import Belief, infer
from .loads import LOADED_ASPECTS, Loads, spread_of_loads
from .peers import Sample
from .retests import Retests, weights_of
from .round import Neighbours, Round
from .terms import Conclusion, Settings
from .together import Together
from .wording import reason_of, title_of

_SUSPECT = 0.01  # a part with this share of a doubt is kept out of other tests
_MOST_ROUNDS_OF_RETESTS = 150
_ROUNDS_IN_STEP = 2  # in which no fluke is repeated first, so that every port finds a partner
_WORTH_GOING_FIRST = 3.5  # more than one common fluke can say for a fault that comes and goes
_AFRESH_EVERY = 4  # rounds, in a long run. What seemed settled can come into doubt as the usual speeds sharpen


class Search:
    def __init__(
        self, topology: Topology, settings: Settings, port_tested: Iterable[str] = (), rounds: int = 0
    ) -> None:
        """`port_tested` are the nodes that may be able to run the port test. `rounds` have gone before."""
        self.topology, self.settings, self.evidence = topology, settings, Evidence(settings)
        self.rounds = self._first_round = rounds
        self._priors = Priors(topology, {**settings.likelier, **dict.fromkeys(settings.known_good, KNOWN_GOOD)})
        self._neighbours = Neighbours(topology, port_tested, settings.stays_under_leaves)
        self._coverage, self._retests = Coverage(self.evidence, self._neighbours), Retests()
        self._loads = Loads(topology, settings.tolerance)
        self._together = Together(topology, settings)
        self._settled: list[Belief] = []
        self._open: list[Belief] = []
        self._retested: Counter[object] = Counter()  # rounds, by a doubt's first symptom
        self._stuck: set[Sample] = set()
        self._not_run: dict[str, Sample] = {}  # each node's last
        self._left_undone: list[Trial] = []  # the round for which there was no time
        self._exact_rounds = 0

    @property
    def _is_out_of_time(self) -> bool:
        return bool(self._left_undone)

    def observe(self, observation: Observation) -> None:
        trial = observation.trial
        if trial and trial.load:
            self._loads.observe(observation)
            observation = replace(observation, shows=tuple(kind for kind in observation.shows if kind != SLOW))
        sample = self.evidence.add(observation)
        trial = sample.trial
        if trial.kind == PORT_TEST and observation.status != "passed":
            self._neighbours.without_port_test.update((name, npu) for name in trial.nodes for npu in trial.npus)
        if trial.kind != COLLECTIVE:
            return
        self._together.observe(sample)
        if sample.is_void:
            self._not_run.update(dict.fromkeys(trial.nodes, sample))
        elif len(trial.nodes) == 1:
            self._coverage.has_run.add(trial.nodes[0])

    def plan(self, has_time: bool = True) -> list[Trial]:
        """The trials to run side by side next. None are left when all is clear."""
        self._weigh(afresh=self.settings.depth.repeats > 1 and self.rounds % _AFRESH_EVERY == 0)
        round_ = self._next_round()
        if not round_.planned:  # the shortcuts of earlier rounds must not decide the end
            self._weigh(afresh=True)
            round_ = self._next_round()
        if not round_.planned and self.settings.depth.is_thorough:
            self._add_last_tests(round_)
        self._left_undone = [] if has_time else round_.planned
        if self._is_out_of_time or not round_.planned:
            return []
        self.rounds += 1
        self._exact_rounds += all(map(is_exact_run, round_.planned))
        return round_.trials()

    def conclusion(self) -> Conclusion:
        """What the evidence shows now. It may be asked for at any time."""
        beliefs = self._weigh(afresh=True)
        conclusion = Conclusion(findings=findings_of(beliefs, self.evidence, self.topology))
        conclusion.rounds = self.rounds - self._exact_rounds
        faulty = {finding.node for finding in conclusion.findings if finding.node}
        self._add_untested(conclusion, beliefs)
        for belief in beliefs:
            if culprit_of(belief) or not belief.guess.symptoms or belief.guess.part.node in faulty:
                continue
            if any(belief is one for one in self._open) and self._still_matters(belief):
                leave_open(conclusion, belief, is_stuck=belief.guess.symptoms[0] in self._stuck)
            else:
                tell_of_fluke(conclusion, belief)
        if self.settings.depth.is_thorough:
            self._together.conclude(conclusion, self._sound_nodes(beliefs))
        self._add_summary(conclusion)

        reasons = {**conclusion.untested, **self.evidence.dropped}
        untested = reasons.keys() - faulty
        conclusion.untested = {name: reasons[name] for name in self.topology.nodes if name in untested}
        for name in self.topology.nodes:
            conclusion.statuses[name] = FAULTY if name in faulty else UNTESTED if name in reasons else HEALTHY
        doubts = bool(conclusion.open_questions or conclusion.untested) or not self.topology.nodes
        conclusion.verdict = verdict_of(conclusion.findings, doubts)
        return conclusion

    def _weigh(self, afresh: bool) -> list[Belief]:
        """Unless `afresh`, only of the symptoms that are new or still in doubt."""
        for total in self._loads.totals():
            self.evidence.add(total)
        self.evidence.refresh()
        symptoms = [sample for belief in self._open for sample in belief.guess.symptoms] + self.evidence.fresh_symptoms
        self.evidence.fresh_symptoms = []
        if afresh:
            self._settled = []
            self._coverage.reconsider()
        beliefs = infer(self.evidence, self._priors, None if afresh else symptoms, self._settled)
        self._settled += filter(is_settled, beliefs)
        self._open = [
            one for one in beliefs if not is_settled(one) and is_open(one, self.evidence, self.settings.depth)
        ]
        self._priors.learn_of([belief.guess.part for belief in self._settled])
        self.evidence.blamed = {belief.guess.part for belief in self._settled if belief.guess.part.kind != "route"}
        return beliefs

    def _next_round(self) -> Round:
        suspects: set[Part] = set()
        doubts = sorted(self._open, key=odds_of_a_fault, reverse=True)
        flukes = [belief for belief in doubts if is_likely_fluke(belief, self.settings.depth)]
        pressing = [belief for belief in doubts if not is_likely_fluke(belief, self.settings.depth)]
        for belief in filter(self._still_matters, pressing):
            for rival, weight in zip(belief.rivals, weights_of(belief), strict=True):
                if weight >= _SUSPECT:
                    suspects.update(
                        guess.part for guess in rival.guesses if guess.part.kind not in ("cluster", "route")
                    )
        round_ = Round(self.rounds + 1, self.evidence, self._neighbours, suspects)
        unrepeated = [sample for belief in flukes if belief.guess.steady > 0 for sample in belief.guess.symptoms]
        round_.awaited.update(part for sample in unrepeated for part in sample.observation.parts)
        self._retest(round_, pressing)
        self._retest(round_, [belief for belief in flukes if self._goes_first(belief)])
        self._repeat_shortfalls(round_)
        planned = len(round_.planned)
        self._coverage.fill(round_)
        self._retests.add_controls(round_, [trial for trial in round_.planned[planned:] if trial.purpose == "cards"])
        self._retest(round_, [belief for belief in flukes if not self._goes_first(belief)])
        return round_

    def _goes_first(self, fluke: Belief) -> bool:
        """While every test is being repeated anyway, one common fluke needs no repeat of its own."""
        rounds, repeats, guess = self.rounds - self._first_round, self.settings.depth.repeats, fluke.guess
        if rounds < _ROUNDS_IN_STEP:
            return False
        if repeats == 1 or rounds > TURNS * repeats or guess.sometimes > _WORTH_GOING_FIRST:
            return True
        is_crowded = self.evidence.needs_quiet and all(sample.may_be_crowded_out for sample in guess.symptoms)
        return not is_crowded and any(map(self.evidence.is_unusual, guess.symptoms))

    def _retest(self, round_: Round, doubts: list[Belief]) -> None:
        compared = []
        for belief in doubts:
            first, planned = belief.guess.symptoms[0], len(round_.planned)
            is_exhausted = self._retested[first] >= self.settings.depth.most_retests
            is_exhausted |= self.rounds > self._first_round + _MOST_ROUNDS_OF_RETESTS
            if is_exhausted or belief.channel.aspect in LOADED_ASPECTS:
                continue
            is_telling = self._retests.plan(round_, belief)
            self._retested[first] += is_telling
            (self._stuck.discard if is_telling else self._stuck.add)(first)
            compared += round_.planned[planned:] if belief.channel.symptom == SLOW else []
        self._retests.add_controls(round_, [trial for trial in compared if trial.kind in (COLLECTIVE, PORT_TEST)])

    def _still_matters(self, belief: Belief) -> bool:
        """After all its retests, a doubt is dropped if a fault has become unlikely."""
        is_exhausted = self._retested[belief.guess.symptoms[0]] >= self.settings.depth.most_retests
        return not is_exhausted or sum(belief.chances) > 0.02 or belief.guess.steady > 0

    def _repeat_shortfalls(self, round_: Round) -> None:
        for like, samples in summary.under_mark(self.evidence):
            if 0 < len(samples) < summary.RUNS_UNDER_MARK and len(like.samples) < summary.RUNS_UNDER_MARK + ATTEMPTS:
                trial = samples[0].trial
                round_.add(replace(trial, sweep=False, purpose="all" if trial.purpose == "all" else "retest"))

    def _add_last_tests(self, round_: Round) -> None:
        if self.settings.depth.loads_uplinks and self.settings.max_cross_leaf_tests != 0:
            self._loads.fill(round_, any(belief.channel.aspect in LOADED_ASPECTS for belief in self._open))
        if not round_.planned:
            self._together.fill(round_, self._coverage, self._sound_nodes([*self._settled, *self._open]))

    def _sound_nodes(self, beliefs: list[Belief]) -> list[str]:
        """Those that passed all their tests, and that no bad switch cuts off from the others."""
        scratch = Conclusion()
        self._add_untested(scratch, beliefs, first_passes_only=True)
        unsound = set(scratch.untested) | set(self.evidence.dropped)
        for belief in beliefs:
            is_doubt = any(belief is one for one in self._open) and self._still_matters(belief)
            if culprit_of(belief) or is_doubt:
                best = max(belief.chances)
                for rival, chance in zip(belief.rivals, belief.chances, strict=True):
                    for guess in rival.guesses if chance > best / 20 else ():
                        unsound.update(self.topology.nodes_behind(guess.part))
        return [name for name in self.topology.nodes if name not in unsound]

    def _add_untested(self, conclusion: Conclusion, beliefs: list[Belief], first_passes_only: bool = False) -> None:
        culprits = dict.fromkeys(culprit[0] for culprit in map(culprit_of, beliefs) if culprit)
        causes = {}
        for part in culprits:
            if part.kind in ("leaf", "super_pod", "cluster"):
                reason = tr("{title} is at fault, so it cannot be judged.", title=title_of(part))
                causes.update(dict.fromkeys(self.topology.nodes_behind(part), reason))
        conclusion.untested.update(causes)
        unrepeated, switches, excused = set(), [], {*causes, *self.settings.known_good}
        for need in self._coverage.needs:
            for part in need.parts:
                passes = self._coverage.passes(need, part)
                if passes >= need.times or part in culprits:
                    continue
                if passes:
                    unrepeated.add(part)
                elif not part.node:
                    switches.append(part.name)
                elif not need.is_repeat and (part.kind == "node" or part.name not in excused):
                    conclusion.untested.setdefault(part.name, self._why_untested(part))
        if self.evidence.crowding.is_congested and conclusion.untested:
            text = tr("Most neighbours in the inventory slow each other, so no port could be judged slow.")
            conclusion.open_questions.append(OpenQuestion(text, tr("Give npu_leaf for every node, and test again.")))
        if first_passes_only or conclusion.findings:
            return
        if switches:
            text = tr("The uplink of {switches} was not tested.", switches=name_list(dict.fromkeys(switches)))
            conclusion.open_questions.append(OpenQuestion(text, tr("Test its nodes again, with those of a good leaf.")))
        if self._is_out_of_time and (text := self._what_the_depth_lacks(len(unrepeated))):
            conclusion.open_questions.append(OpenQuestion(text, tr("Run it again with a larger time_budget.")))

    def _what_the_depth_lacks(self, unrepeated: int) -> str:
        depth = self.settings.depth
        if depth.repeats > 1 and unrepeated:
            parts = counted(unrepeated, "part")
            return tr("Depth {name} was not completed: {parts} lack repeats.", name=depth.name, parts=parts)
        if depth.loads_uplinks and (not self._loads.is_complete or any(trial.load for trial in self._left_undone)):
            return tr("Depth {name} was not completed: the uplinks lack tests under load.", name=depth.name)
        return ""

    def _why_untested(self, part: Part) -> str:
        if self.evidence.crowding.is_congested and part.kind in ("port", "ports"):
            return tr("Its ports were slow, but may only have shared an uplink with other tests.")
        if part.name in self._not_run:
            return tr("Its test did not run: {reason}", reason=reason_of(self._not_run[part.name]))
        if part.kind in ("node", "link") or self._is_out_of_time:
            return tr("Its tests were not completed.")
        return tr("It has not passed a test with a sound partner.")

    def _add_summary(self, conclusion: Conclusion) -> None:
        evidence = self.evidence
        summary.add_levels(conclusion, evidence)
        summary.add_shortfalls(conclusion, evidence)
        summary.add_pass_marks(conclusion, evidence)
        summary.add_ports(conclusion, evidence)
        conclusion.exercised = summary.count_exercised(evidence, self.topology)
        conclusion.open_questions += unused_criteria(self.settings, conclusion.levels, conclusion.other_levels)
        conclusion.not_covered[:0] = summary.describe_gaps(evidence, self.topology)
        if self._loads.skipped:
            conclusion.not_covered.append(
                tr("Too few sound ports to load the uplink of {skipped}.", skipped=name_list(self._loads.skipped))
            )
        if self._loads.excused:
            conclusion.warnings.append(
                tr(
                    "Under load, the uplink of {leaves} is slower than the others. It has fewer nodes, so check that "
                    "its uplink was built smaller.",
                    leaves=name_list(sorted(self._loads.excused)),
                )
            )
        if (spread := spread_of_loads(evidence)) > self.settings.tolerance / 3:
            conclusion.not_covered.append(
                tr(
                    "Under load, uplinks differ by {spread:.0%}, so a loss of less than {other_spread:.0%} may be "
                    "missed.",
                    spread=spread,
                    other_spread=3 * spread,
                )
            )
        if self._is_out_of_time:
            note = tr(
                "The time budget ran out after {rounds}, with tests still to run.", rounds=counted(self.rounds, "round")
            )
            conclusion.not_covered.insert(0, note)
        for like in evidence.likes.values():
            for sample in like.samples if like.first.aspect not in LOADED_ASPECTS else ():
                if sample.trial.kind == COLLECTIVE and (sample.trial.collective == MAIN or sample.speed is None):
                    conclusion.judgements[sample.trial.id] = summary.judgement_of(sample)
