"""Judges a job from its object, its pods, its PodGroup and their events."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterable, Sequence

from ..text import some
from . import kind as states
from .kind import JobKind
from .pods import Trouble, first_trouble, is_leaving, is_ready, phase_of, scheduler_message, summary
from .shape import Object, dig

# The Ascend scheduler's refusals of the job itself, which no amount of waiting changes.
_REFUSALS = (
    (r"label \[accelerator-type\] Failed", "Give the pods a nodeSelector with the nodes' accelerator-type."),
    (r"policyHandler is nil", "Give all pods the same, known accelerator-type."),
    (r"label:ring-controller\.atlas|not right\(ascend-", "Set the label ring-controller.atlas for this hardware."),
    (
        r"req npu (num<\d+> )?is invalid|req npu not in|can request single npu|must be 2n|require npu"
        r"|mutiple of node npu|multiple of sp-block",
        "Ask for a number of NPUs that this hardware allows.",
    ),
)
# Warnings after which a controller gives up, or keeps failing in silence.
_FATAL_EVENTS = re.compile(r"FailedCreate(Pod)?|PluginError|PVCError|PodGroupError|\w+Error|QueueGetFailed|Invalid\w+")
_NOISE = ("PodGroupPending",)


@dataclass(frozen=True)
class JobView:
    kind: JobKind
    job: Object
    pods: Sequence[Object]  # its own, in rank order

    @property
    def title(self) -> str:
        return self.kind.title_of(self.job)

    @property
    def state(self) -> str:
        return self.kind.state(self.job)

    @property
    def replicas(self) -> int:
        return sum(role.replicas for role in self.kind.roles(self.job))

    @property
    def ready(self) -> bool:
        """Exactly the wanted pods are ready or done. Volcano's `Running` says neither."""
        if self.state != states.ACTIVE:
            return self.state == states.COMPLETED
        return len(self.pods) == self.replicas and all(is_ready(pod) or _succeeded(pod) for pod in self.pods)

    @property
    def stopped(self) -> bool:
        return self.state == states.SUSPENDED and all(phase_of(pod) in ("Succeeded", "Failed") for pod in self.pods)

    @property
    def placement(self) -> tuple[int, int]:
        """How many pods exist, and how many of them have a node."""
        return len(self.pods), sum(bool(pod["spec"].get("nodeName")) for pod in self.pods)

    @property
    def unplaced(self) -> bool:
        return self.placement[1] < self.replicas

    def summaries(self) -> list[Object]:
        """A pod keeps its rank when the ones before it are gone."""
        first_rank, total = {}, 0
        for role in self.kind.roles(self.job):
            first_rank[role.name.lower()], total = total, total + role.replicas
        places = ((pod, *self.kind.place_of(pod)) for pod in self.pods)
        return [summary(self.kind, pod, first_rank.get(role.lower(), total) + index) for pod, role, index in places]

    def trouble(self) -> Trouble | None:
        """A pod's trouble that dooms the job. A failed pod does not, while the job's policies still deal with it."""
        tolerated = self.state != states.FAILED and self.kind.survives_failed_pods(self.job)
        return first_trouble(pod for pod in self.pods if not (tolerated and phase_of(pod) == "Failed"))

    def progress(self) -> str:
        ready = sum(map(is_ready, self.pods))
        told = f"phase {self.kind.phase(self.job) or 'not set'}, {ready} of {self.replicas} pods ready"
        behind = [_pod_state(pod) for pod in self.pods if not is_ready(pod) and not _succeeded(pod)]
        return f"{told}; {some(behind, 3)}" if behind else told

    def scheduling_messages(self, pod_group: Object | None) -> list[str]:
        messages = [scheduler_message(self.pods)]
        # The condition stays after scheduling has succeeded, so only the phase says whether it still holds.
        if pod_group and dig(pod_group, "status", "phase") != "Running":
            conditions = dig(pod_group, "status", "conditions") or []
            messages += [entry.get("message") for entry in conditions if entry.get("type") == "Unschedulable"]
        return [message for message in messages if message]


def refusal_in(messages: Iterable[str]) -> str | None:
    for message in messages:
        for pattern, advice in _REFUSALS:
            # Where other nodes are merely full, the job may still get those.
            if re.search(pattern, message) and not re.search("Insufficient|resource fit failed", message):
                return f"The scheduler refuses it: {message.rstrip('.')}. {advice}"
    return None


def fatal_event(events: Iterable[Object]) -> str | None:
    for event in events:
        message = event.get("message") or ""
        passing = "already exists" in message or "has been modified" in message
        if event.get("type") == "Warning" and _FATAL_EVENTS.fullmatch(event.get("reason") or "") and not passing:
            return f"{event['reason']}: {message}"
    return None


def telling_events(events: Iterable[Object]) -> list[str]:
    """The newest message of each reason. Why a queue keeps a job out is an event of type Normal."""
    newest = {}
    for event in sorted(events, key=lambda event: event.get("lastTimestamp") or ""):
        reason = event.get("reason")
        if reason not in _NOISE and (event.get("type") == "Warning" or reason == "Unschedulable"):
            newest[reason, event.get("type")] = f"{reason}: {event.get('message')}"
    return list(newest.values())


def _succeeded(pod: Object) -> bool:
    return phase_of(pod) == "Succeeded" and not is_leaving(pod)


def _pod_state(pod: Object) -> str:
    name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
    if is_leaving(pod):
        return f"{name} is terminating"
    if not node:
        return f"{name} has no node"
    return f"{name} on {node} is {'running but not ready' if phase_of(pod) == 'Running' else phase_of(pod).lower()}"
