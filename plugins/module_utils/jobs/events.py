"""The events about a job and its pods, without the noise and in plain words."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Iterable

from ..base.fields import Object
from .amounts import amounts_in, number_of, told_amount

# Warnings after which a controller gives up, or keeps failing in silence.
_FATAL = re.compile(r"FailedCreate(Pod)?|\w+Error|QueueGetFailed|Invalid\w+")
_PASSING = re.compile(r"already exists|has been modified")
# Volcano repeats these for healthy jobs too.
_NOISE = re.compile(r"pod group is not ready|can possibly be assigned")
_IN_GO_DUMP = re.compile(r'StatusError\{.*?Message:"((?:[^"\\]|\\.)*)"')
_QUOTA = re.compile(r"exceeded quota: ([^,\s]+), requested: (\S+), used: (\S+), limited: ([^\s\]]+)")
_NO_PLUGIN = re.compile(r"failed to get plugin (\S+)")


def fatal_event(events: Iterable[Object]) -> str | None:
    """The newest, as a sentence."""
    for event in reversed(_in_order(events)):
        if event.get("type") == "Warning" and _FATAL.fullmatch(event.get("reason") or ""):
            return f"Its controller reports {event['reason']}: {_plain(event).rstrip('.')}."
    return None


def telling_events(events: Iterable[Object]) -> list[str]:
    """The newest warning of each reason."""
    newest = {}
    for event in _in_order(events):
        if event.get("type") == "Warning" and event.get("reason") != "PodGroupPending":
            newest[event.get("reason")] = f"{event.get('reason')}: {_plain(event)}"
    return list(newest.values())


def why_not_admitted(pod_group_events: Iterable[Object]) -> str:
    """Volcano says why it keeps a job out of its queue only in an event, of type Normal."""
    for event in reversed(_in_order(pod_group_events)):
        if (event.get("type"), event.get("reason")) == ("Normal", "Unschedulable"):
            return _plain(event)
    return ""


def _in_order(events: Iterable[Object]) -> list[Object]:
    telling = []
    for event in events:
        message = event.get("message") or ""
        is_a_race = _FATAL.fullmatch(event.get("reason") or "") and _PASSING.search(message)
        if not is_a_race and not _NOISE.search(message):
            telling.append(event)
    return sorted(telling, key=lambda event: event.get("lastTimestamp") or "")


def _plain(event: Object) -> str:
    message = (event.get("message") or "").replace("(combined from similar events): ", "")
    dumped = _IN_GO_DUMP.search(message)
    if dumped:
        message = re.sub(r"\\(.)", r"\1", dumped.group(1))
    quota = _QUOTA.search(message)
    if quota:
        return _exceeded_quota(*quota.groups())
    plugin = _NO_PLUGIN.search(message)
    if plugin:
        return f"this Volcano has no job plugin {plugin.group(1)}. Remove it from plugins"
    return message


def _exceeded_quota(name: str, *lists: str) -> str:
    requested, used, limited = (amounts_in(dict(re.findall(r"([^,=]+)=([^,]+)", listed))) for listed in lists)
    limits = []
    for key, limit in limited.items():
        resource = re.sub(r"^(requests\.|limits\.|count/)", "", key)
        in_use, more = (number_of(resource, amounts.get(key, Decimal(0))) for amounts in (used, requested))
        limits.append(f"{told_amount(resource, limit)}, with {in_use} in use and {more} more asked for")
    return f"exceeded quota: the namespace's quota {name} allows {'; '.join(limits)}. Raise it, or ask for less"
