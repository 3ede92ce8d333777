"""Brings one job and its related objects to a state: first as a plan, then for real."""

from __future__ import annotations

import re
import secrets
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...base.errors import InputError, NpuOpsError
from ...base.ownership import marks
from ...base.text import name_list
from ...jobs import states
from ...jobs.bundle import Bundle, is_ours
from ...jobs.diff import Change, changes_between
from ...jobs.kind import JobKind
from ...jobs.pods import is_leaving
from ...kube.client import ApiError, Client, Object
from ...kube.resources import COMMANDS
from .prerequisites import require_free_name, require_queue_and_priority, resource_of
from .related_objects import Step, carry_out, plan_fresh_rank_table, plan_removals, plan_step
from .wait import Goal, wait_for, wait_until_gone

if TYPE_CHECKING:  # Python 3.7 has no Literal
    from typing import Literal

    WantedState = Literal["present", "suspended", "restarted"]

SUSPEND, RESUME = "AbortJob", "ResumeJob"


@dataclass
class Plan:
    kind: JobKind
    job: Step | None = None  # None: there is no such job, and none is wanted
    replace: bool = False
    command: str | None = None
    related: list[Step] = field(default_factory=list)
    first: list[Step] = field(default_factory=list)  # before the job is touched
    last: list[Step] = field(default_factory=list)  # once it stands
    name: str | None = None  # of the job that `first` is for

    def diff(self) -> list[Object]:
        steps = [step for step in (*self.first, *self.related, self.job, *self.last) if step and step.needed]
        diffs = [step.diff() for step in steps]
        if self.replace or self.command:
            becomes = "created anew" if self.replace else "suspended" if self.command == SUSPEND else "resumed"
            phase = self.kind.phase(self.job.live or {}) if self.job else None
            diffs.append({"before": {"job": phase}, "after": {"job": becomes}})
        return diffs


def plan_absence(client: Client, kind: JobKind, live: Object | None, bundle: Bundle | None, force: bool) -> Plan:
    if live is None:
        return Plan(kind, related=plan_removals(client, bundle.job) if bundle else [])
    require_ours(kind, live, force)
    return Plan(kind, Step(resource_of(kind), None, live), related=plan_removals(client, live))


def plan_presence(
    client: Client,
    kind: JobKind,
    live: Object | None,
    bundle: Bundle,
    state: WantedState = "present",
    recreate: bool = False,
    force: bool = False,
    namespace_exists: bool = True,
) -> Plan:
    changes = changes_between(live, bundle.job) if live else []
    plan = Plan(kind, Step(resource_of(kind), bundle.job, live, changes))
    if live is None:
        require_free_name(client, kind, bundle.job)
        plan.command = SUSPEND if state == "suspended" else None
    else:
        _plan_for_live_job(plan, live, state, recreate, force)
    starts = live is None or plan.replace
    plan.related = _plan_related(client, live, bundle, starts)

    brings_its_own = any(one["kind"] in ("Queue", "PriorityClass") for one in bundle.related)
    changes_priority = any("priorityClassName" in change.path for change in changes)
    if (starts or changes_priority) and not brings_its_own:
        require_queue_and_priority(client, kind, bundle.job)
    if plan.replace or (starts and bundle.related and namespace_exists):
        _require_acceptable(client, kind, bundle)
    return plan


def _plan_for_live_job(plan: Plan, live: Object, state: WantedState, recreate: bool, force: bool) -> None:
    """Decides whether the job is replaced, resumed or suspended. Whatever ends its pods must be ours to do."""
    kind = plan.kind
    changes = plan.job.changes if plan.job else []
    forbidden = [change.field for change in changes if not re.fullmatch(kind.changeable, change.field)]
    if forbidden and not recreate and state != "restarted":
        raise InputError(
            f"{kind.title_of(live)} exists, and {kind.controller} does not let these fields change: "
            f"{name_list(forbidden, 20)}. Set recreate: true to delete the job and create it anew, "
            "which ends its pods.",
            fields=forbidden,
        )
    resumes = state == "present" and kind.state(live) in (states.SUSPENDING, states.SUSPENDED)
    if forbidden or state == "restarted" or (resumes and not kind.can_resume(live)):
        require_ours(kind, live, force)
        plan.replace = True
    if is_leaving(live):
        plan.replace = True

    if plan.replace:
        plan.command = SUSPEND if state == "suspended" else None
        return
    if any(map(_ends_pods, changes)):
        require_ours(kind, live, force, "shrink")
    if resumes:
        plan.command = RESUME
    elif state == "suspended" and kind.state(live) in (states.UNSEEN, states.ACTIVE):
        require_ours(kind, live, force, "suspend")
        plan.command = SUSPEND


def _ends_pods(change: Change) -> bool:
    return change.path[-1] == "replicas" and (change.after or 0) < (change.before or 0)


def _plan_related(client: Client, live: Object | None, bundle: Bundle, starts: bool) -> list[Step]:
    if not bundle.related:
        return plan_fresh_rank_table(client, bundle.job) if starts else []
    steps = [plan_step(client, one, keep_rank_table=not starts) for one in bundle.related]
    if live:
        steps += plan_removals(client, live, keep=bundle.related)
    return steps


def apply(client: Client, plan: Plan, timeout: float) -> Any:
    """Returns the job as it now is, or None if it was deleted."""
    step = plan.job
    for early in plan.first:
        carry_out(client, early, plan.name)
    if step is None or step.wanted is None:
        for removal in filter(None, (step, *plan.related, *plan.last)):
            carry_out(client, removal)
        return None

    if plan.replace and step.live:
        client.delete(step.resource, step.live)
    try:
        if plan.replace and step.live:
            wait_until_gone(client, plan.kind, step.live, timeout)
            step = Step(step.resource, step.wanted, None)
        # Related objects first: the Ascend Operator remembers a rank table's ConfigMap as missing.
        for related_object in plan.related:
            carry_out(client, related_object, (step.wanted or {})["metadata"]["name"])
        job = carry_out(client, step)
    except NpuOpsError as error:
        if plan.replace:
            raise NpuOpsError(
                f"The old job was deleted, but: {error} Its manifest is in `job`.", job=step.wanted
            ) from None
        raise
    for late in plan.last:
        carry_out(client, late)
    return _command(client, plan.kind, job, plan.command, timeout) if plan.command else job


def _command(client: Client, kind: JobKind, job: Object, action: str, timeout: float) -> Object:
    """Volcano deletes a Command before it acts on it, so only the job's phase tells that it has."""

    def until(description: str, *wanted: str) -> Object:
        goal = Goal(description, lambda view: view.state in wanted, needs_pods=False)
        return wait_for(client, kind, job, goal, timeout, lambda _message: None).job

    if action == SUSPEND:
        until("to be picked up", states.ACTIVE, states.SUSPENDING, states.SUSPENDED)
    else:
        until("to finish suspending", states.SUSPENDED, states.ACTIVE)
    metadata = job["metadata"]
    target = {"apiVersion": kind.api_version, "kind": kind.kind, "name": metadata["name"], "uid": metadata["uid"]}
    command = {
        "apiVersion": COMMANDS.api_version,
        "kind": "Command",
        "metadata": {
            "generateName": f"{metadata['name']}-{action.lower()}-",
            "labels": marks(),
            "ownerReferences": [target],
        },
        "action": action,
        "target": target,
    }
    client.create(COMMANDS, metadata["namespace"], command)
    if action == SUSPEND:
        return until("to be suspended", states.SUSPENDING, states.SUSPENDED)
    return until("to resume", states.ACTIVE, states.COMPLETED)


def require_ours(kind: JobKind, live: Object, force: bool, action: str = "delete") -> None:
    if not force and not is_ours(live):
        raise InputError(
            f"{kind.title_of(live)} was not created by npuops.ascend, so it is left alone. "
            f"Set force: true to {action} it all the same."
        )


def _require_acceptable(client: Client, kind: JobKind, bundle: Bundle) -> None:
    """Ask the server about the new job before the old one is deleted or a related object is made for it."""
    if any(one["kind"] in ("Namespace", "Queue") for one in bundle.related):
        return
    metadata = bundle.job["metadata"]
    other_name = f"t{secrets.token_hex(32)}"[: len(metadata["name"])]
    try:
        client.create(
            resource_of(kind), metadata["namespace"], {**bundle.job, "metadata": {**metadata, "name": other_name}}, True
        )
    except ApiError as error:
        # Old webhooks declare side effects, and the server then refuses every dry run.
        if error.status != 409 and "does not support dry run" not in str(error):
            raise InputError(
                str(error).replace(other_name, metadata["name"]) if len(other_name) > 3 else str(error)
            ) from None
