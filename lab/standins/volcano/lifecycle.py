"""A Job's phases and policies, as plain functions of the job and its pods."""

from __future__ import annotations

from collections import Counter, defaultdict

from lab.base.host import Json
from lab.base.resources import is_leaving
from lab.infra.cluster import now, seconds_since
from lab.standins.volcano.plugins import TASK

LIVE = ("Pending", "Running")
TERMINAL = ("Completed", "Failed", "Terminated")
# The phase that an action leads to, and the phase that follows once the pods are gone.
STARTED_BY = {
    "AbortJob": "Aborting",
    "RestartJob": "Restarting",
    "TerminateJob": "Terminating",
    "CompleteJob": "Completing",
}
SETTLES_AS = {"Aborting": "Aborted", "Terminating": "Terminated", "Completing": "Completed", "Restarting": "Pending"}


def task_of(pod: Json) -> str:
    return pod["metadata"]["annotations"][TASK]


def counters(pods: list[Json]) -> Json:
    """Zero counters are left out, which a merge patch says with null."""
    counts = Counter("terminating" if is_leaving(pod) else pod["status"]["phase"].lower() for pod in pods)
    by_task: dict[str, Counter[str]] = defaultdict(Counter)
    for pod in pods:
        if not is_leaving(pod):
            by_task[task_of(pod)][pod["status"]["phase"]] += 1
    return {
        **{name: counts[name] or None for name in ("pending", "running", "succeeded", "failed", "terminating")},
        "taskStatusCount": {task: {"phase": dict(phases)} for task, phases in by_task.items()} or None,
    }


def entering(status: Json, phase: str) -> Json:
    """The change of status. `conditions` is a history of phases, and has no `type`."""
    if status.get("state", {}).get("phase") == phase:
        return {}
    history = [*status.get("conditions", []), {"status": phase, "lastTransitionTime": now()}]
    change: Json = {"state": {"phase": phase, "lastTransitionTime": now()}, "conditions": history}
    # Each pass that kills pods counts: on the way into a wind-down, on the way out, and at the end.
    was_winding_down = status.get("state", {}).get("phase") in SETTLES_AS
    if kills := (phase in SETTLES_AS) + was_winding_down + (phase in TERMINAL):
        change["version"] = status.get("version", 0) + kills
    if phase in TERMINAL:
        change["runningDuration"] = f"{seconds_since(history[0]['lastTransitionTime']):.3f}s"
    if phase == "Restarting":
        change["retryCount"] = status.get("retryCount", 0) + 1
    return change


def phase_of_live_job(spec: Json, phase: str, pods: list[Json], is_old: bool) -> str:
    pods = [pod for pod in pods if not is_leaving(pod)]
    counts, tasks = Counter(pod["status"]["phase"] for pod in pods), spec.get("tasks", [])
    replicas, minimum = sum(task.get("replicas", 0) for task in tasks), spec.get("minAvailable", 0)
    succeeded, ended = counts["Succeeded"], counts["Succeeded"] + counts["Failed"]
    if phase == "Pending":
        return "Running" if counts["Running"] + ended >= minimum else phase
    if not replicas:
        return phase
    if "minSuccess" in spec and succeeded >= spec["minSuccess"]:
        return "Completed"
    if ended < replicas:
        return "Pending" if counts["Pending"] > replicas - minimum and not is_old else phase
    successes = Counter(task_of(pod) for pod in pods if pod["status"]["phase"] == "Succeeded")
    tasks_count = minimum >= sum(task.get("minAvailable", 0) for task in tasks)
    short = tasks_count and any(successes[task.get("name")] < task.get("minAvailable", 0) for task in tasks)
    return "Failed" if short or "minSuccess" in spec or succeeded < minimum else "Completed"


def action_for(spec: Json, task_name: str, event: str, exit_code: int | None = None) -> str | None:
    """The task's policies come before the job's, and the first match wins."""
    own = [policy for task in spec["tasks"] if task.get("name") == task_name for policy in task.get("policies", [])]
    for policy in [*own, *spec.get("policies", [])]:
        events = {*policy.get("events", []), policy.get("event")}
        if events & {event, "*"} or (exit_code is not None and policy.get("exitCode") == exit_code):
            return policy.get("action")
    return None


def exit_code_of(pod: Json) -> int | None:
    first = (pod["status"].get("containerStatuses") or [{}])[0]
    return first.get("state", {}).get("terminated", {}).get("exitCode")
