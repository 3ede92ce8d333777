"""Reads what the scheduler wrote on a PodGroup and its pods: which messages still hold, and what they say of nodes."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Sequence

from ...base.fields import Object, dig

# Every waiting gang gets these, whatever the cause.
_BOILERPLATE = re.compile(
    r"pod group is not ready|can possibly be assigned|Not enough valid (tasks|pods)|^NotEnoughPod|less than replicas"
)
_ORIGIN = re.compile(r"Origin reason is:? (?:\S+: )?(.+)", re.DOTALL)
_UNAVAILABLE = re.compile(r"(?:all|0/\d+) nodes are unavailable: ")
# A comma inside the Ascend plugin's <...> does not end a reason, but no count follows such a comma.
_COUNTED = re.compile(r"(\d+) (.+?)(?=, \d+ [A-Za-z]|\.?\s*$)", re.DOTALL)
_LISTED = re.compile(r"Reason: (.+?), such as: \[([^\]]*)\]")
_WRAPPED = re.compile(r"node check failed\. for details,log by search keywords <(.*)>", re.DOTALL)
_PREFIXES = re.compile(r"^(plugin \w+ predicates failed |checkNodeNPUByTask ?:? )+")
_NAMED_NODE = re.compile(r"check Node (\S+) label|^node (\S+) is not super-pod")


@dataclass(frozen=True)
class Reason:
    """Why some nodes take no pod."""

    text: str
    count: int
    nodes: tuple[str, ...] = ()  # as far as the scheduler names them


def current_messages(pod_group: Object | None, pods: Sequence[Object]) -> list[str]:
    """The messages that say something, the PodGroup's first."""
    of_pods = []
    for pod in pods:
        if not pod["spec"].get("nodeName"):
            conditions = dig(pod, "status", "conditions") or []
            of_pods += [each for each in conditions if (each["type"], each.get("status")) == ("PodScheduled", "False")]
    messages = _telling([*_current_conditions(pod_group), *of_pods])
    if not messages and dig(pod_group, "status", "phase") == "Running":
        # Once the gang is met the Ascend plugin writes no more, so its last word on the nodes stands.
        about_nodes = [message for message in _telling(_oldest_first(pod_group)) if reasons_in(message)]
        return about_nodes[-1:]
    return messages


def reasons_in(message: str) -> list[Reason]:
    counted, _mark, listed = message.partition(" Reason: ")
    reasons = {}
    for count, written in _COUNTED.findall("".join(_UNAVAILABLE.split(counted)[1:2])):
        text = _unwrapped(written)
        named = _NAMED_NODE.search(text)
        reasons[text] = Reason(text, int(count), tuple(filter(None, named.groups())) if named else ())
    # From 26.0 the Ascend plugin adds its own reasons, with up to 20 nodes each.
    for written, names in _LISTED.findall(f"Reason: {listed}" if listed else message):
        text, nodes = _unwrapped(written), tuple(names.split())
        reasons[text] = Reason(text, reasons[text].count if text in reasons else len(nodes), nodes)
    return list(reasons.values())


def node_reasons(messages: Sequence[str]) -> list[Reason]:
    """Those of the first message that has any. The others count the same nodes again."""
    return next(filter(None, map(reasons_in, messages)), [])


def _current_conditions(pod_group: Object | None) -> list[Object]:
    """No condition is ever removed. Those that hold were written in the same session as the gang's own, or later."""
    conditions = _oldest_first(pod_group)
    if dig(pod_group, "status", "phase") != "Pending":
        conditions = [each for each in conditions if each.get("reason") != "JobEnqueueFailed"]
    of_gang = [each for each in conditions if each["type"] == "Scheduled" or each.get("reason") == "NotEnoughResources"]
    if not conditions:
        return []
    newest = (of_gang or conditions)[-1]
    current = []
    for condition in conditions:
        if condition.get("transitionID") == newest.get("transitionID") or _time_of(condition) > _time_of(newest):
            current.append(condition)
    return current


def _oldest_first(pod_group: Object | None) -> list[Object]:
    return sorted(dig(pod_group, "status", "conditions") or [], key=_time_of)


def _time_of(condition: Object) -> str:
    return condition.get("lastTransitionTime") or ""


def _telling(conditions: Sequence[Object]) -> list[str]:
    messages = []
    for condition in conditions:
        message = condition.get("message") or ""
        origin = _ORIGIN.search(message)
        message = origin.group(1) if origin else message
        if message and not _BOILERPLATE.search(message):
            messages.append(message)
    return list(dict.fromkeys(messages))


def _unwrapped(text: str) -> str:
    wrapped = _WRAPPED.search(text)
    return _PREFIXES.sub("", wrapped.group(1) if wrapped else text).strip(". ")
