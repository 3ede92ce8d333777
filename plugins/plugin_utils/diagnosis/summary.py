"""What was measured, what was exercised, and what passed with less to compare it with than an operator might assume."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...module_utils.base.language import tr
from ...module_utils.base.text import counted, name_list
from ..model.findings import SLOW, Finding, OpenQuestion
from ..model.parts import Part
from ..model.topology import Topology, joins_servers
from ..model.trials import ALL, CROSS_LEAF, HCCS, INSIDE, MAIN, PATH_TITLES
from .criteria import baseline_for, is_level
from .evidence import Evidence
from .loads import LOADED
from .peers import RATED_SHARE, Like, Sample
from .terms import Conclusion, Judgement, Level, PassMark, Usual
from .wording import ids_of

RUNS_UNDER_MARK = 3  # fewer may be noise


def judgement_of(sample: Sample) -> Judgement:
    like, value = sample.like, sample.observation.value
    if sample.is_void or sample.failure:
        return Judgement("not_run" if sample.is_void else str(sample.failure))
    if sample.speed is None or like.level is None:
        return Judgement("good" if sample.speed is None else "not_compared", value)
    result = SLOW if (value or 0.0) < like.threshold * (1 - 1e-9) else "good"
    return Judgement(result, value, max(like.usual, like.threshold), like.mark or None)


def add_levels(conclusion: Conclusion, evidence: Evidence) -> None:
    levels: dict[object, Level] = {}
    for like in sorted(evidence.likes.values(), key=lambda like: "lone" in like.first.conditions):
        first, conditions = like.first, like.first.conditions
        if like.level is None or all(sample.trial.purpose in ("cards", "control") for sample in like.samples):
            continue
        if is_level(first):
            kind = {key: conditions[key] for key in ("model", "npus", "nodes", "path", "bytes", "over")}
            levels.setdefault(tuple(kind.values()), Level(busbw=like.usual, **kind))
        else:
            conclusion.other_levels.append(Usual(first.metric, dict(conditions), like.usual, first.unit))
    conclusion.levels = list(levels.values())


def under_mark(evidence: Evidence) -> Iterator[tuple[Like, list[Sample]]]:
    """The kinds of test in which even the best are under the minimum or the baseline, with the usual runs."""
    for like in evidence.likes.values():
        if like.is_under_mark:
            yield like, [sample for sample in like.samples if sample.is_good]


def add_shortfalls(conclusion: Conclusion, evidence: Evidence) -> None:
    for like, samples in under_mark(evidence):
        first, path = like.first, like.first.conditions.get("path")
        test = "" if is_level(first) else tr(" in {aspect}", aspect=first.aspect or first.metric)
        summary = tr(
            "Model {model} is slow{test} {where}: {usual:.4g} {unit} at best, under {mark_source}.",
            model=first.conditions.get("model"),
            test=test,
            where=PATH_TITLES.get(str(path), tr("on every node")),
            usual=like.usual,
            unit=first.unit,
            mark_source=like.mark_source,
        )
        if len(samples) < RUNS_UNDER_MARK:
            question = OpenQuestion(
                tr("{summary} That may be noise.", summary=summary), tr("Repeat the run."), (), ids_of(samples)
            )
            conclusion.open_questions.append(question)
            continue
        conclusion.findings.append(Finding("cluster", SLOW, summary, ids_of(samples)[:20], confidence=0.99))
        if path not in (ALL, CROSS_LEAF):
            names = {name for sample in samples for name in sample.trial.nodes}
            conclusion.under_mark |= names
            reason = tr("It is as slow as its peers, which are all under {mark_source}.", mark_source=like.mark_source)
            conclusion.untested.update(dict.fromkeys(names, reason))


def add_pass_marks(conclusion: Conclusion, evidence: Evidence) -> None:
    blamed = {finding.node for finding in conclusion.findings}
    for like in evidence.likes.values():
        if like.mark and like.level is not None:
            first = like.first
            under = [one for one in like.samples if one.speed is not None and math.exp(one.speed) < like.mark]
            names = dict.fromkeys(name for sample in under for name in sample.trial.nodes)
            nodes = [name for name in names if name in blamed or like.usual < like.mark]
            stored = baseline_for(first, evidence.settings) or None
            mark = PassMark(first.metric, dict(first.conditions), first.unit, like.usual, like.mark, stored, nodes)
            conclusion.pass_marks.append(mark)


def add_ports(conclusion: Conclusion, evidence: Evidence) -> None:
    """Each port's middle test with a partner that is not blamed, as a bad one slows both ends."""
    blamed = {(finding.node, finding.npu) for finding in conclusion.findings if finding.node}
    under_rate = []
    for part, samples in evidence.aspects[MAIN].on.items():
        ran = [sample for sample in samples if not (sample.is_void or sample.trial.load)] if part.kind == "port" else []
        if not ran:
            continue
        npu = part.npus[0]
        if blamed.isdisjoint(((part.name, npu), (part.name, None))):
            ran = [sample for sample in ran if sample.is_good] or ran
        shown = sorted(ran, key=lambda sample: sample.observation.value or 0.0)[len(ran) // 2]
        seen = shown.observation
        conclusion.ports.setdefault(part.name, {})[npu] = replace(
            judgement_of(shown), source=seen.source, rated=seen.rated
        )
        best = max(ran, key=lambda sample: sample.observation.value or 0.0).observation
        if shown.is_good and (best.value or 0.0) < RATED_SHARE * (best.rated or 0.0):
            under_rate.append(f"{part.name} NPU {npu} ({(best.value or 0.0) / (best.rated or 1.0):.0%})")
    if under_rate:
        conclusion.warnings.append(
            tr(
                "{ports} reached less than {rated_share:.0%} of the line rate: {under_rate}. Sound ports reach 98%.",
                ports=counted(len(under_rate), "port"),
                rated_share=RATED_SHARE,
                under_rate=name_list(under_rate),
            )
        )


def count_exercised(evidence: Evidence, topology: Topology) -> dict[str, tuple[int, int]]:
    """A part is exercised by a test that ran, and in which its fault would have shown in full."""
    nodes, cabled = topology.nodes.values(), [node for node in topology.nodes.values() if joins_servers(node)]
    crossable = list(topology.under) if len(topology.under) > 1 else []
    parts = {
        "node": [Part("node", node.name) for node in nodes],
        "card": [Part("card", node.name, (npu,)) for node in nodes for npu in node.npus],
        "link": [Part("link", node.name, link) for node in nodes for link in topology.layout(node.name).links],
        "port": [Part("port", node.name, (npu,)) for node in cabled for npu in node.npus],
        "leaf": [Part("leaf", leaf) for leaf in topology.under],
        "uplink": [Part("uplink", leaf) for leaf in crossable],
        "loaded_uplink": [Part("uplink", leaf) for leaf in crossable],
        "super_pod": [Part("super_pod", pod) for pod in filter(None, set(map(topology.pod_of, nodes)))],
    }

    def has_run(part: Part, aspect: str) -> bool:
        return any(not sample.is_void for sample in evidence.aspects[aspect].on.get(part, ()))

    def is_exercised(kind: str, part: Part) -> bool:
        if has_run(part, LOADED if kind == "loaded_uplink" else MAIN):
            return True
        # Parts that the topology leaves out, as they could not be told from another.
        if kind in ("card", "port") and len(topology.nodes[part.name].npus) == 1:
            return has_run(Part("node" if kind == "card" else "ports", part.name), MAIN)
        if kind == "super_pod":
            return any(has_run(Part("pod_link", name), MAIN) for name in topology.nodes_behind(part))
        under = [topology.nodes[name] for name in topology.under[part.name]] if kind == "leaf" else []
        ports = (Part("port", one.name, (npu,)) for one in under for npu in one.npus if one.leaf_of(npu) == part.name)
        return any(has_run(port, MAIN) for port in (*ports, *(Part("ports", one.name) for one in under)))

    return {kind: (sum(is_exercised(kind, part) for part in own), len(own)) for kind, own in parts.items() if own}


def describe_gaps(evidence: Evidence, topology: Topology) -> list[str]:
    likes = [like for like in evidence.likes.values() if is_level(like.first) and like.level is not None]
    notes = list(_unanchored(likes))
    unplaced = [name for name, node in topology.nodes.items() if node.leaf_of(node.npus[0]) is None]
    if unplaced and any(like.first.conditions["path"] != INSIDE for like in likes):
        notes.append(
            tr(
                "Leaf switches and uplinks were not judged for {nodes} with no npu_leaf.",
                nodes=counted(len(unplaced), "node"),
            )
        )
    pods = set(filter(None, map(topology.pod_of, topology.nodes.values())))
    if len(pods) == 1 and not any(like.mark for like in likes if like.first.conditions["over"] == HCCS):
        notes.append(tr("The only super-pod's switch had no peer, so its speed was not judged."))
    for model in dict.fromkeys(node.model for node in topology.nodes.values() if not joins_servers(node)):
        notes.append(tr("Model {model} has no RoCE ports, so its nodes were only tested alone.", model=model))
    if evidence.settings.stays_under_leaves:
        notes += _without_partner(topology)
    depth = evidence.settings.depth
    if not depth.is_thorough:
        notes.append(tr("At depth quick, uplinks, the run over all nodes and the exact check of results are left out."))
        notes.append(tr("At depth quick, the compute and the memory of single cards are tested only on request."))
    if depth.repeats == 1:
        wide = tr(", single paths to the spine and uplinks under load") * (len(topology.under) > 1)
        notes.append(tr("Only depth deep looks for faults that come and go{wide}.", wide=wide))
    return notes


def _without_partner(topology: Topology) -> Iterator[str]:
    yield tr("No test left its leaf, so the uplinks were not tested.")
    cabled = [node for node in topology.nodes.values() if joins_servers(node)]
    places = {node.name: (node.model, node.npus, topology.place_of(node.name, node.npus)) for node in cabled}
    counts = Counter(places.values())
    if lone := [name for name, place in places.items() if counts[place] == 1]:
        yield tr(
            "The ports of {lone} were not tested: no other node of the run is known to be under its leaf.",
            lone=name_list(lone),
        )


def _unanchored(likes: Sequence[Like]) -> Iterator[str]:
    anchored = any(like.mark for like in likes)
    if not anchored:
        yield (
            tr(
                "No minimum or baseline applied, so nodes were judged only against each other: a cluster that "
                "is slow everywhere would pass."
            )
        )
    gaps: dict[str, list[str]] = {}
    for like in likes:
        conditions = like.first.conditions
        if not like.mark and (anchored or not like.is_compared):
            gap = tr("was judged only against peers") if like.is_compared else tr("was not judged")
            gaps.setdefault(tr("The speed of model {model} {gap}", model=conditions["model"], gap=gap), []).append(
                tr(PATH_TITLES[conditions["path"]])
            )
    for gap, paths in gaps.items():
        yield tr(
            "{gap} {paths}: no minimum or baseline applies.", gap=gap, paths=tr(", or ").join(dict.fromkeys(paths))
        )
