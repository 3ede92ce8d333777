"""Why a job's pods have no node. The first cause wins, so those that waiting cannot cure come first."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Iterator, Sequence

from ...base.fields import dig
from ...base.text import name_list
from ...jobs import states
from ...jobs.events import fatal_event
from . import hearsay, queues, refusals, room
from .evidence import Cause, Evidence, Outlook
from .messages import current_messages, node_reasons, reasons_in
from .needs import Need, claims_of, needs_of, told_selector
from .room import Fit

_NO_CLAIM = re.compile(r'persistentvolumeclaim "([^"]+)" not found')


def why_waiting(evidence: Evidence) -> Cause | None:
    causes = list(filter(None, _causes(evidence)))
    if not causes or not causes[0].about_nodes:
        return causes[0] if causes else None
    # Nodes may stand in the way for different reasons.
    by_node: dict[str, str] = {}
    for cause in reversed(causes):
        by_node.update(cause.by_node)
    return replace(causes[0], by_node=by_node)


def told_in_full(evidence: Evidence, cause: Cause | None) -> str:
    """With what the job costs others, and with what could not be read if that may hide the real cause."""
    parts = [cause.text if cause else "The scheduler gives no cause."]
    if cause and cause.outlook is Outlook.NEVER:
        parts.append(queues.own_reservation(evidence) or "")
    elif evidence.unread:
        parts.append(f"Permission to read {name_list(evidence.unread)} would tell more.")
    return " ".join(filter(None, parts))


def _causes(evidence: Evidence) -> Iterator[Cause | None]:
    view, needs = evidence.view, needs_of(evidence.view)
    messages = current_messages(evidence.pod_group, view.pods)
    fits = [Fit(need, evidence.hosts) for need in needs] if evidence.hosts else []

    fatal = fatal_event(evidence.job_events) if len(view.pods) < view.replicas else None
    yield Cause(fatal, Outlook.NEVER) if fatal else None
    yield refusals.job_refusal(messages)
    yield queues.never_admitted(evidence, needs)
    yield _missing_claim(evidence, messages)
    # Before the plugin's refusal of nodes: the plugin also judges nodes that the selector rules out.
    yield room.never_fits(fits, evidence.hosts) if fits else hearsay.no_node_selected(needs, node_reasons(messages))
    yield _refused_nodes(needs, fits, messages)
    yield _no_scheduler(evidence)
    yield _no_controller(evidence) if "podgroups" not in evidence.unread else None

    shortage, full_queue = room.too_few_npus(evidence, fits), queues.queue_is_full(evidence, needs)
    yield shortage if shortage and shortage.outlook is Outlook.TOO_FEW_NPUS else full_queue or shortage
    yield queues.reserved_by_others(evidence, needs)
    yield room.no_room_now(fits)
    yield hearsay.as_the_scheduler_says(evidence, needs, fits, messages)
    yield _no_controller(evidence)


def _missing_claim(evidence: Evidence, messages: Sequence[str]) -> Cause | None:
    looked_up = [] if "persistentvolumeclaims" in evidence.unread else claims_of(evidence.view)
    reported = [name for name in _NO_CLAIM.findall(" ".join(messages)) if name not in looked_up]
    names = [*evidence.missing_claims, *reported]
    if not names:
        return None
    namespace = evidence.view.job["metadata"]["namespace"]
    told = f"The claim {names[0]} does not exist in namespace {namespace}. Create it, or correct the volume."
    return Cause(told, Outlook.NEVER)


def _refused_nodes(needs: Sequence[Need], fits: Sequence[Fit], messages: Sequence[str]) -> Cause | None:
    """Only if too few other nodes are left: those may merely be full."""
    for reasons in map(reasons_in, messages):
        by_rule = list(filter(refusals.is_by_rule, reasons))
        if not by_rule:
            continue
        if not fits and not any(hearsay.may_pass(reason) for reason in reasons if reason not in by_rule):
            return _with_unchecked_selector(refusals.nodes_refusal(by_rule), needs)
        for fit in fits:
            left = [host for host in fit.able if not refusals.is_barred(host, by_rule)]
            if fit.asks_for_npus and sum(map(fit.room_when_empty, left)) < fit.need.least:
                return refusals.nodes_refusal(by_rule)
    return None


def _with_unchecked_selector(cause: Cause, needs: Sequence[Need]) -> Cause:
    """A selector that matches no node gets the same refusal, and only the list of nodes tells the two apart."""
    selector = next(filter(None, (told_selector(need.spec) for need in needs)), None)
    return replace(cause, text=f"{cause.text} First check that a node has {selector}.") if selector else cause


def _no_scheduler(evidence: Evidence) -> Cause | None:
    if not evidence.pod_group or evidence.group_phase or dig(evidence.pod_group, "status", "conditions"):
        return None
    told = "Its PodGroup has no status, so Volcano's scheduler is not running. Check the pod volcano-scheduler."
    return Cause(told, Outlook.NEVER_IF_IT_LASTS)


def _no_controller(evidence: Evidence) -> Cause | None:
    view = evidence.view
    if view.state != states.UNSEEN or view.pods or evidence.pod_group:
        return None
    told = f"Nothing has picked it up. Check that {view.kind.controller}'s controller is running."
    return Cause(told, Outlook.NEVER_IF_IT_LASTS)
