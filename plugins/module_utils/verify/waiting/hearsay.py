"""The scheduler's own words, made readable. They are the answer where our own count has none."""

from __future__ import annotations

import re
from typing import Sequence

from ...base.text import counted, name_list
from ...jobs.amounts import is_npu, told_amounts
from ...jobs.events import why_not_admitted
from .evidence import Cause, Evidence, Outlook
from .hosts import Host
from .messages import Reason, node_reasons
from .needs import Need, gang_is_met, told_selector, total_of
from .room import Fit

NOT_SELECTED = re.compile(r"didn't match (Pod's )?node (affinity|selector)")
_UNHEALTHY = re.compile(r"node is unhealthy")
_QUEUED = re.compile(r"require npu num is (\d+), but cluster npu num is (\d+)")
_NO_SUPER_POD = re.compile(r"super.pod.*required \D*(\d+), total (\d+)")
_TOO_FEW_NODES = re.compile(r"not enough node")
_NO_ROOM = re.compile(
    r"resource fit failed|^Insufficient|not meet task request|don't have enough|task requires \d+ NPU"
)
_POD_LIMIT = re.compile(r"pod number exceeded|Too many pods")
_KEPT_OFF = re.compile(r"were unschedulable|had (untolerated )?taint")
# What is said of one node, after its name. `\1` is the pattern's group.
_PHRASES = (
    (_POD_LIMIT.pattern, "at its limit of pods"),
    (r"not has\(or not same\) (\S+)", r"without a list of \1 cards from its device plugin"),
    (_UNHEALTHY.pattern, "unhealthy to the scheduler, for a fault of its switch or one that NodeD reports"),
    (r"device-info is (\d+) but k8s is (\d+)", r"listed with \1 free cards by its device plugin, but \2 by Kubernetes"),
    (r"were unschedulable", "cordoned"),
    (r"had (?:untolerated )?taint \{([^:}]*)", r"tainted \1"),
    (NOT_SELECTED.pattern, "not selected by the pods"),
    (r"anti-affinity rules", "ruled out by anti-affinity"),
    (r"didn't have free ports", "already using the pod's host port"),
    (r"^Insufficient (\S+)", r"short of free \1"),
    (_NO_ROOM.pattern, "short of free resources"),
)


def no_node_selected(needs: Sequence[Need], reasons: Sequence[Reason]) -> Cause | None:
    """For a user who may not list nodes."""
    selectors = {told_selector(need.spec) for need in needs if need.due}
    if len(selectors) == 1 and reasons and all(NOT_SELECTED.search(reason.text) for reason in reasons):
        told = f"No node has {selectors.pop()}. Label the nodes, or change the selector."
        return Cause(told, Outlook.NEVER, about_nodes=True)
    return None


def hints_at_faults(messages: Sequence[str]) -> bool:
    """Whether the Ascend scheduler may be keeping pods off nodes with a fault of their switch or server."""
    patterns = (_UNHEALTHY, _TOO_FEW_NODES, _NO_SUPER_POD)
    return any(pattern.search(message) for message in messages for pattern in patterns)


def may_pass(reason: Reason) -> bool:
    return not NOT_SELECTED.search(reason.text)


def as_the_scheduler_says(
    evidence: Evidence, needs: Sequence[Need], fits: Sequence[Fit], messages: Sequence[str]
) -> Cause | None:
    if evidence.unlisted and evidence.group_phase == "Pending":
        told = "The device plugin has published no list of cards for {}, so the scheduler does not count those NPUs."
        by_node = {name: told.format(name) for name in evidence.unlisted}
        return Cause(told.format(name_list(evidence.unlisted, 4)), about_nodes=True, by_node=by_node)
    for message in messages:
        cause = _about_the_gang(evidence, needs, message)
        if cause:
            return cause
    reasons = node_reasons(messages)
    if reasons:
        return _about_nodes(evidence, needs, fits, reasons)
    if "all nodes are unavailable" in messages:
        return Cause(
            "The scheduler objects to no node, which usually means that "
            f"queue {evidence.queue_name} has used up its capability or its share."
        )
    if messages:
        return Cause(f"The scheduler says: {messages[0].rstrip('. ')}.")
    return _not_admitted(evidence, needs) if evidence.group_phase == "Pending" else None


def _about_the_gang(evidence: Evidence, needs: Sequence[Need], message: str) -> Cause | None:
    queued, blocks = _QUEUED.search(message), _NO_SUPER_POD.search(message)
    if queued:
        # Our own count, where there is one, knows better: it leaves out the pods that are on their way out.
        is_counted = evidence.hosts and "pods" not in evidence.unread
        told = f"Too few free NPUs: {queued.group(1)} are needed and the scheduler counts {queued.group(2)} free."
        return Cause(told, Outlook.OPEN if is_counted else Outlook.TOO_FEW_NPUS, about_nodes=True)
    if blocks:
        return Cause(
            f"Too few free nodes lie in one super-pod: it needs {counted(int(blocks.group(1)), 'block')} of sp-block "
            f"NPUs, and the super-pods have room for {blocks.group(2)}. Wait, or lower sp-block.",
            about_nodes=True,
        )
    if _TOO_FEW_NODES.search(message):
        pods = sum(need.pods for need in needs if any(map(is_npu, need.requests)))
        told = f"The super-pod rules need a free node for each of its {pods} pods, and there are not enough."
        return Cause(told, about_nodes=True)
    return None


def _is_usual(reason: Reason) -> bool:
    return any(pattern.search(reason.text) for pattern in (_NO_ROOM, _KEPT_OFF, NOT_SELECTED))


def _about_nodes(evidence: Evidence, needs: Sequence[Need], fits: Sequence[Fit], reasons: Sequence[Reason]) -> Cause:
    unusual = [each for each in reasons if not _is_usual(each)]
    named = _nodes_meant(evidence, fits, unusual)
    parts, by_node = [], {}
    for reason in unusual or reasons:
        names = named.get(reason, [])
        phrase = _phrase(reason.text)
        for name in names:
            by_node[name] = f"{name} is {phrase}."
        if len(names) < reason.count:
            parts.append(f"{counted(reason.count, 'node')} {'is' if reason.count == 1 else 'are each'} {phrase}")
        else:
            parts.append(f"{name_list(names, 4)} {'is' if len(names) == 1 else 'are each'} {phrase}")
    asked = " or ".join(told_amounts(need.requests) for need in needs if need.due and need.requests)
    pod = f"{'another' if gang_is_met(needs) else 'the next'} pod{f' of {asked}' if asked else ''}"
    return Cause(f"No node takes {pod}: {name_list(dict.fromkeys(parts), 4)}.", about_nodes=True, by_node=by_node)


def _hosts_with_room(evidence: Evidence, fits: Sequence[Fit]) -> dict[str, Host]:
    with_room = {}
    for fit in fits:
        if not fit.need.due:
            continue
        for host in fit.selected or evidence.hosts:
            if fit.room_now(host) and not fit.obstacle(host):
                with_room[host.name] = host
    return with_room


def _nodes_meant(evidence: Evidence, fits: Sequence[Fit], reasons: Sequence[Reason]) -> dict[Reason, list[str]]:
    """The scheduler mostly counts nodes and names none. If just as many have room for a pod, it means those."""
    with_room = _hosts_with_room(evidence, fits)
    full_of_pods = [name for name, host in with_room.items() if host.is_full_of_pods]
    meant = {}
    for reason in reasons:
        if reason.nodes:
            meant[reason] = list(reason.nodes)
        elif _POD_LIMIT.search(reason.text) and len(full_of_pods) == reason.count:
            meant[reason] = full_of_pods
    unnamed = [reason for reason in reasons if reason not in meant]
    explained = {name for names in meant.values() for name in names}
    left = [name for name in with_room if name not in explained]
    if len(unnamed) == 1 and len(left) == unnamed[0].count:
        meant[unnamed[0]] = left
    return meant


def _phrase(text: str) -> str:
    for pattern, phrase in _PHRASES:
        match = re.search(pattern, text)
        if match:
            return match.expand(phrase)
    return f"refused ({text})"


def _not_admitted(evidence: Evidence, needs: Sequence[Need]) -> Cause:
    asked = told_amounts(total_of(needs, [need.least for need in needs])) or "its pods"
    said = why_not_admitted(evidence.pod_group_events)
    told = f"Volcano has not admitted it to queue {evidence.queue_name}"
    if "queue resource quota" in said:
        return Cause(f"{told}, whose capability has no room for {asked} ({said}).")
    if "overused" in said:
        return Cause(f"{told}: running and queued jobs leave the cluster no room for {asked} ({said}).")
    return Cause(f"{told}: {said.rstrip('.')}." if said else f"{told}, where it asks for {asked}, and gives no cause.")
