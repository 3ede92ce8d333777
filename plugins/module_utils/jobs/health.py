"""Judges a job from its object and its pods."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Sequence

from ..base.fields import Object, dig
from ..base.text import name_list
from . import states
from .kind import JobKind
from .pods import Trouble, first_trouble, is_leaving, is_ready, phase_of, summary
from .restarts import ignored_action, restart_note

# The Ascend scheduler orders the rank table by this. Without the env plugin it is not the pod's index.
_RANK = "hccl/rankIndex"


@dataclass(frozen=True)
class JobView:
    kind: JobKind
    job: Object
    pods: Sequence[Object]  # its own, in rank order

    @property
    def title(self) -> str:
        return self.kind.title_of(self.job)

    @property
    def state(self) -> states.JobState:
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
        given = [dig(pod, "metadata", "annotations", _RANK) or "" for pod in self.pods]
        if all(rank.isdecimal() for rank in given) and len(set(given)) == len(given):
            return [summary(self.kind, pod, int(rank)) for pod, rank in zip(self.pods, given)]
        first_rank, total = {}, 0
        for role in self.kind.roles(self.job):
            first_rank[role.name.lower()], total = total, total + role.replicas
        places = ((pod, *self.kind.place_of(pod)) for pod in self.pods)
        return [summary(self.kind, pod, first_rank.get(role.lower(), total) + index) for pod, role, index in places]

    def trouble(self) -> Trouble | None:
        """A pod's trouble that dooms the job. A failed pod does not, while the job's policies still deal with it."""
        tolerated = self.state != states.FAILED and self.kind.survives_failed_pods(self.job)
        tolerated = tolerated and not ignored_action(self.job, self.pods)
        return self.noted(first_trouble(pod for pod in self.pods if not (tolerated and phase_of(pod) == "Failed")))

    def noted(self, trouble: Trouble | None) -> Trouble | None:
        """With what the job's policies did about it."""
        note = restart_note(self.job, self.pods)
        return replace(trouble, cause=f"{trouble.cause} {note}") if trouble and note else trouble

    def progress(self) -> str:
        ready = sum(map(is_ready, self.pods))
        told = f"phase {self.kind.phase(self.job) or 'not set'}, {ready} of {self.replicas} pods ready"
        behind = [_pod_state(pod) for pod in self.pods if not is_ready(pod) and not _succeeded(pod)]
        return f"{told}; {name_list(behind, 3)}" if behind else told


def _succeeded(pod: Object) -> bool:
    return phase_of(pod) == "Succeeded" and not is_leaving(pod)


def _pod_state(pod: Object) -> str:
    name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
    if is_leaving(pod):
        return f"{name} is terminating"
    if not node:
        return f"{name} has no node"
    return f"{name} on {node} is {'running but not ready' if phase_of(pod) == 'Running' else phase_of(pod).lower()}"
