"""Checks of a job's pods, their logs and their cards."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Mapping, Pattern, Sequence

from ..base.errors import InputError
from ..base.fields import Object
from ..base.text import clean, counted, name_list
from ..jobs import states
from ..jobs.health import JobView
from ..jobs.pod_template import npu_count, npus_of
from ..jobs.pods import phase_of
from ..jobs.rank_table import configured_devices
from ..jobs.restarts import job_restarts
from ..npu.device_plugin import GIVEN_CARDS, card_ids
from ..npu.resource_names import CCE_RESOURCES
from .checks import FAILED, PASSED, Check, blocked, judged, needless

_KUBELET_CARDS = "huawei.com/kltDev"


@dataclass(frozen=True)
class Findings:
    """What one pod's log holds."""

    expected: bool = False
    forbidden: str | None = None  # the line
    cut: bool = False
    unread: str | None = None


@dataclass(frozen=True)
class LogRules:
    expect: Pattern[str] | None
    forbid: Pattern[str] | None
    lines: int

    @classmethod
    def parse(cls, expect: str | None, forbid: str | None, lines: int) -> LogRules:
        return cls(_compiled(expect, "expect_log"), _compiled(forbid, "forbid_log"), lines)

    def search(self, log: str) -> Findings:
        text = clean(log)
        found = self.forbid.search(text) if self.forbid else None
        line = text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0][:200] if found else None
        return Findings(bool(self.expect and self.expect.search(text)), line, log.count("\n") >= self.lines)


def check_pods(views: Sequence[JobView], causes: Sequence[str], most_restarts: int) -> list[Check]:
    pods = [pod for view in views for pod in view.summaries()]
    restarted = [
        f"{p['name']} restarted {counted(p['restarts'], 'time')}" for p in pods if p["restarts"] > most_restarts
    ]
    for view in views:
        retries = job_restarts(view.job)
        restarted += [f"{view.title} restarted {counted(retries, 'time')}"] if retries > most_restarts else []
    done = all(view.state == states.COMPLETED for view in views)
    return [
        judged("pods", causes, "The job has completed." if done else f"{counted(len(pods), 'pod')} running and ready."),
        judged("restarts", restarted, f"No pod restarted more than {counted(most_restarts, 'time')}.")
        if pods or restarted
        else blocked("restarts", "There is no pod."),
    ]


def check_logs(rules: LogRules, logs: Mapping[str, Findings]) -> list[Check]:
    unread = [f"{name} ({found.unread})" for name, found in logs.items() if found.unread]
    gap = f"Could not read the log of {name_list(unread, 2)}." if unread else None if logs else "There is no pod."
    scope = f"the last {rules.lines} lines of the logs" if any(found.cut for found in logs.values()) else "the logs"
    having = [name for name, found in logs.items() if found.expected]
    offending = [f"{name} logged: {found.forbidden}" for name, found in logs.items() if found.forbidden is not None]
    if not rules.expect:
        expected = needless("expect_log", "No pattern was given.")
    elif having:
        expected = Check("expect_log", PASSED, f"Found in the log of {name_list(having, 3)}.")
    else:
        missing = Check("expect_log", FAILED, f"`{rules.expect.pattern}` is not in {scope}.")
        expected = blocked("expect_log", gap) if gap else missing
    if not rules.forbid:
        return [expected, needless("forbid_log", "No pattern was given.")]
    if gap and not offending:
        return [expected, blocked("forbid_log", gap)]
    return [expected, judged("forbid_log", offending, f"`{rules.forbid.pattern}` is not in {scope}.")]


def cards_of(pod: Object) -> list[int] | None:
    """What the device plugin really gave, or else what the scheduler chose."""
    notes = pod["metadata"].get("annotations") or {}
    listed = next((notes[key] for key in (GIVEN_CARDS, *npus_of(pod["spec"])) if key in notes), None)
    return None if listed is None else card_ids(listed)


def holding_of(pod: Object) -> tuple[str, str, list[int]]:
    """Its node, its name and the cards that it holds now."""
    cards = cards_of(pod) if phase_of(pod) in ("Pending", "Running") else None
    return pod["spec"].get("nodeName"), f"{pod['metadata']['namespace']}/{pod['metadata']['name']}", cards or []


def check_cards(views: Sequence[JobView], holdings: Sequence[tuple[str, str, list[int]]], unread: str) -> list[Check]:
    """`holdings` are those of the whole cluster, unless `unread` says why not."""
    names = ("card_count", "card_annotations", "cards_unique")
    if not any(map(_asks_for_npus, views)):
        return [needless(name, "The job asks for no whole NPU under a name that we know.") for name in names]
    asking = [pod for view in views for pod in view.pods if npus_of(pod["spec"])]
    if asking and all(set(npus_of(pod["spec"])) <= set(CCE_RESOURCES) for pod in asking):
        return [needless(name, "No source says how CCE's device plugin notes a pod's cards.") for name in names]
    pods = [pod for pod in asking if cards_of(pod) is not None or phase_of(pod) in ("Running", "Succeeded")]
    if not pods:
        return [blocked(name, "No pod has been given cards.") for name in names]
    disagreements = [told for told in map(_disagreement, pods) if told]
    return [
        _check_card_count(pods),
        judged("card_annotations", disagreements, "The annotations name the same cards."),
        _check_cards_unique(pods, holdings, unread),
    ]


def _asks_for_npus(view: JobView) -> bool:
    return any(npus_of(role.template.get("spec") or {}) for role in view.kind.roles(view.job))


def _check_card_count(pods: Sequence[Object]) -> Check:
    miscounted = []
    for pod in pods:
        asked, got = npu_count(pod["spec"]), len(set(cards_of(pod) or []))
        if got != asked:
            miscounted.append(f"{pod['metadata']['name']} asked for {asked} and got {got}")
    return judged("card_count", miscounted, f"{counted(len(pods), 'pod')} got as many cards as asked for.")


def _check_cards_unique(pods: Sequence[Object], holdings: Sequence[tuple[str, str, list[int]]], unread: str) -> Check:
    own = [holding for holding in map(holding_of, pods) if holding[2]]
    if not own:
        return needless("cards_unique", "No pod is known to hold a card now.")
    twice = _given_twice(own, holdings)
    if unread and not twice:
        return blocked("cards_unique", unread)
    return judged("cards_unique", twice, "No card has two pods.")


def _disagreement(pod: Object) -> str | None:
    name, notes = pod["metadata"]["name"], pod["metadata"].get("annotations") or {}
    lists = {key: card_ids(notes[key]) for key in (GIVEN_CARDS, *npus_of(pod["spec"])) if key in notes}
    devices = configured_devices(pod)
    if devices is not None:
        ids = [str(device.get("device_id")) for device in devices]
        lists["its configuration"] = sorted(int(card) for card in ids if card.isdecimal())
    if not lists:
        return f"{name} has no annotation of its cards"
    # The kubelet keeps its own books: under Volcano it may hold other ids, but never another number of them.
    kubelet = card_ids(notes[_KUBELET_CARDS]) if _KUBELET_CARDS in notes else None
    if kubelet is not None and len(kubelet) != len(next(iter(lists.values()))):
        lists[_KUBELET_CARDS] = kubelet
    if len({tuple(cards) for cards in lists.values()}) == 1:
        return None
    return f"{name} has " + " but ".join(f"{cards} in {key}" for key, cards in lists.items())


def _given_twice(own: Sequence[tuple[str, str, list[int]]], others: Sequence[tuple[str, str, list[int]]]) -> list[str]:
    holders = defaultdict(set)
    for node, name, cards in (*own, *others):
        for card in cards:
            holders[node, card].add(name)
    ours = sorted({(node, card) for node, _name, cards in own for card in cards})
    return [
        f"NPU {at[1]} of {at[0]} is given to {name_list(sorted(holders[at]))}" for at in ours if len(holders[at]) > 1
    ]


def _compiled(pattern: str | None, option: str) -> Pattern[str] | None:
    try:
        return re.compile(pattern, re.MULTILINE) if pattern else None
    except (re.error, RecursionError, OverflowError) as error:
        raise InputError(f"{option} is not a regular expression: {error}. Escape special characters.") from None
