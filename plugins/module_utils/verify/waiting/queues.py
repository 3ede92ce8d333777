"""Causes that lie in the queue, or in other jobs that wait in one."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Sequence

from ...base.fields import Object, dig
from ...base.text import name_list
from ...jobs.amounts import Amounts, add_to, amounts_in, is_npu, number_of, told_amount
from ...jobs.events import why_not_admitted
from .evidence import Cause, Evidence, Outlook
from .needs import Need, total_of

_UID_SUFFIX = re.compile(r"-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
_NOTHING = Decimal(0)


def too_small(queue: Object | None, needed: Amounts) -> str | None:
    for resource, limit in _limits(queue).items():
        if needed.get(resource, _NOTHING) > limit:
            return (
                f"Queue {dig(queue, 'metadata', 'name')} allows {told_amount(resource, limit)}, and "
                f"{number_of(resource, needed[resource])} are needed. Raise its capability, or choose another queue."
            )
    return None


def never_admitted(evidence: Evidence, needs: Sequence[Need]) -> Cause | None:
    name, state = evidence.queue_name, dig(evidence.queue, "status", "state")
    if evidence.view.pods and not evidence.pod_group and "podgroups" not in evidence.unread:
        return None  # its pods are scheduled one by one, in no queue
    if evidence.queue is None and "queues" not in evidence.unread and not evidence.group_phase:
        return Cause(f"Queue {name} does not exist. Create it, or choose another.", Outlook.NEVER)
    if state in ("Closed", "Closing") and evidence.group_phase in (None, "Pending") and not evidence.view.pods:
        return Cause(f"Queue {name} is {state.lower()} and admits no jobs. Open it, or choose another.", Outlook.NEVER)
    told = too_small(evidence.queue, total_of(needs, [need.least for need in needs]))
    return Cause(told, Outlook.NEVER) if told else None


def queue_is_full(evidence: Evidence, needs: Sequence[Need]) -> Cause | None:
    # The gang fits, so the pods beyond it may still run after the others.
    told = too_small(evidence.queue, total_of(needs, [need.pods for need in needs]))
    if told and any(need.nodes for need in needs):
        return Cause(told)
    due = total_of(needs, [need.due for need in needs])
    allocated = amounts_in(dig(evidence.queue, "status", "allocated"))
    ahead = [group for group in evidence.other_groups if dig(group, "spec", "queue") == evidence.queue_name]
    for resource, limit in _limits(evidence.queue).items():
        used = allocated.get(resource, _NOTHING)
        names, reserved = _reserving(ahead, resource)
        if resource in due and used + reserved + due[resource] > limit:
            held = f", {number_of(resource, reserved)} reserved by the queued {_jobs(names)}" if names else ""
            return Cause(
                f"Queue {evidence.queue_name} is full: {number_of(resource, used)} of {told_amount(resource, limit)} "
                f"in use{held}, and {number_of(resource, due[resource])} more needed."
            )
    return None


def reserved_by_others(evidence: Evidence, needs: Sequence[Need]) -> Cause | None:
    """Upstream Volcano sets aside what an admitted job needs, even if no node will ever take it."""
    is_overused = "overused" in why_not_admitted(evidence.pod_group_events) or "events" in evidence.unread
    if evidence.group_phase != "Pending" or not is_overused:
        return None
    due = total_of(needs, [need.due for need in needs])
    for resource in sorted(due, key=is_npu, reverse=True):
        names, reserved = _reserving(evidence.other_groups, resource)
        free = sum((host.free(resource) for host in evidence.hosts), _NOTHING)
        if names and reserved + due[resource] > free:
            is_counted = evidence.hosts and "pods" not in evidence.unread
            of_free = f", with {number_of(resource, free)} free" if is_counted else ""
            verb, them = ("reserves", "it") if len(names) == 1 else ("reserve", "them")
            return Cause(
                f"The queued {_jobs(names)} {verb} {told_amount(resource, reserved)}{of_free}, so Volcano does not "
                f"admit {number_of(resource, due[resource])} more. Delete {them} if no node will take {them}."
            )
    return None


def own_reservation(evidence: Evidence) -> str | None:
    if evidence.group_phase != "Inqueue" or evidence.view.placement[1]:
        return None
    for resource, amount in amounts_in(dig(evidence.pod_group, "spec", "minResources")).items():
        if is_npu(resource):
            return (
                f"Until it is deleted, Volcano may reserve {told_amount(resource, amount)} for it and block other jobs."
            )
    return None


def _limits(queue: Object | None) -> Amounts:
    """To Volcano a limit of 0 on CPU or memory is no limit."""
    limits = amounts_in(dig(queue, "spec", "capability"))
    return {resource: limit for resource, limit in limits.items() if limit or resource not in ("cpu", "memory")}


def _reserving(groups: Sequence[Object], resource: str) -> tuple[list[str], Decimal]:
    names: list[str] = []
    total: Amounts = {}
    for group in groups:
        least = amounts_in(dig(group, "spec", "minResources"))
        if dig(group, "status", "phase") == "Inqueue" and least.get(resource):
            metadata = group["metadata"]
            owners = [owner["name"] for owner in metadata.get("ownerReferences") or []]
            names.append(f"{metadata['namespace']}/{owners[0] if owners else _UID_SUFFIX.sub('', metadata['name'])}")
            add_to(total, least)
    return names, total.get(resource, _NOTHING)


def _jobs(names: Sequence[str]) -> str:
    return f"{'job' if len(names) == 1 else 'jobs'} {name_list(names, 4)}"
