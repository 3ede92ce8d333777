"""Waits for the benchmark's gangs, going on without the nodes whose pod cannot start."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Callable, Sequence

from ..jobs import kind as states
from ..jobs.gang import Gang
from ..jobs.health import JobView
from ..jobs.pods import is_leaving, is_ready, phase_of, scheduler_message, trouble_with
from ..jobs.volcano import VOLCANO_JOB
from .client import Client, Object
from .job_wait import explain, view_in, why_never_placed, why_pod_waits, with_last_lines
from .resources import VOLCANO_JOBS
from .watch import Watch

STALL_SECONDS = 10  # several cycles of Volcano's scheduler
_PROGRESS_SECONDS = 10
_MOST_PODS_EXPLAINED = 20


@dataclass
class Arrival:
    """One gang on its way."""

    gang: Gang
    job: Object
    pods: dict[str, Object] = field(default_factory=dict)  # the ready ones, by node
    absent: dict[str, str] = field(default_factory=dict)  # why the other nodes have none
    given_up: str | None = None
    relaxed: bool = False
    placement: tuple[int, int] = (0, 0)
    moved_at: float = 0.0


def wait_for_gangs(
    client: Client, watch: Watch, arrivals: Sequence[Arrival], timeout: float, progress: Callable[[str], None]
) -> None:
    next_progress = _PROGRESS_SECONDS
    for waited in watch.looks(timeout):
        views = [view_in(watch, VOLCANO_JOB, arrival.job) for arrival in arrivals]
        waiting = [view for one, view in zip(arrivals, views) if view and not _has_settled(client, one, view, waited)]
        if not waiting:
            break
        if waited >= next_progress:
            progress(f"Waiting for the pods ({waited:.0f} s): {waiting[0].progress()}")
            next_progress += _PROGRESS_SECONDS
    for arrival, view in zip(arrivals, views):
        _take_stock(client, arrival, view, timeout)


def why_pod_is_gone(client: Client, pod: Object | None) -> str | None:
    if pod is None or is_leaving(pod):
        return "Its pod was deleted or evicted."
    trouble = trouble_with(pod)
    if trouble:
        return with_last_lines(client, pod["metadata"]["namespace"], trouble)
    return "Its pod ended at the run's deadline. Is the node's clock right?" if phase_of(pod) == "Succeeded" else None


def _has_settled(client: Client, arrival: Arrival, view: JobView, waited: float) -> bool:
    if view.state in states.ENDED:
        return True
    placed = [pod for pod in view.pods if pod["spec"].get("nodeName")]
    if view.placement != arrival.placement:
        arrival.placement, arrival.moved_at = view.placement, waited
    if view.unplaced and not arrival.given_up and waited - arrival.moved_at >= STALL_SECONDS:
        arrival.moved_at = waited
        _unstall(client, arrival, view, waited)
    all_started = all(is_ready(pod) or trouble_with(pod) or phase_of(pod) == "Succeeded" for pod in placed)
    return all_started and bool(arrival.given_up or not view.unplaced)


def _unstall(client: Client, arrival: Arrival, view: JobView, waited: float) -> None:
    """One node that takes no pod holds up the whole gang. Ask for less, and then do without what still does not fit."""
    arrival.given_up = why_never_placed(client, view, waited, wait_for_npus=True)
    if arrival.given_up:
        return
    if arrival.relaxed:
        preempting = VOLCANO_JOB.priority_class(view.job) and waited < 6 * STALL_SECONDS
        if not preempting and (scheduler_message(view.pods) or waited >= 6 * STALL_SECONDS):
            arrival.given_up = scheduler_message(view.pods) or explain(client, view)
        return
    paths = ("/spec/minAvailable", "/spec/tasks/0/minAvailable")
    metadata = view.job["metadata"]
    client.patch(
        VOLCANO_JOBS, metadata["namespace"], metadata["name"], [{"op": "add", "path": p, "value": 1} for p in paths]
    )
    arrival.relaxed = True


def _take_stock(client: Client, arrival: Arrival, view: JobView | None, timeout: float) -> None:
    placed = {pod["spec"].get("nodeName"): pod for pod in view.pods} if view else {}
    no_pod = None
    for node in arrival.gang.nodes:
        pod = placed.get(node.name)
        if pod and is_ready(pod):
            arrival.pods[node.name] = pod
        elif pod is None:
            no_pod = no_pod or arrival.given_up or (explain(client, view) if view else "its job was deleted.")
            arrival.absent[node.name] = f"It got no pod: {no_pod}"
        elif len(arrival.absent) < _MOST_PODS_EXPLAINED:
            late = f"Its pod did not start within {timeout:g} s."
            arrival.absent[node.name] = why_pod_is_gone(client, pod) or f"{late} {why_pod_waits(client, pod)}".strip()
        else:
            trouble = trouble_with(pod)
            arrival.absent[node.name] = trouble.cause if trouble else "Its pod did not start."
