"""How often a Volcano Job really started again, and the policies that an old Volcano ignores."""

from __future__ import annotations

from typing import Sequence

from ..base.fields import Object, dig
from ..base.text import counted
from .pods import phase_of

_SINCE_1_11 = ("RestartTask", "RestartPod")


def job_restarts(job: Object) -> int:
    """Volcano's retryCount also counts each resume, and the last restart, which it refuses."""
    return max(0, (dig(job, "status", "retryCount") or 0) - _resumes(job) - _ran_out_of_retries(job))


def ignored_action(job: Object, pods: Sequence[Object]) -> str | None:
    """The action of a policy that should have restarted a failed pod, and never will."""
    if 0 < (job["spec"].get("minSuccess") or job["spec"].get("minAvailable") or 0) < len(pods) and not _has_failed(job):
        return None  # it can do without that pod
    for pod in pods:
        notes = pod["metadata"].get("annotations") or {}
        # Volcano writes the second of these from 1.10.
        is_old = "volcano.sh/job-version" in notes and "volcano.sh/job-retry-count" not in notes
        has_ended_untried = _has_failed(job) and not dig(job, "status", "retryCount")
        if phase_of(pod) == "Failed" and (is_old or has_ended_untried):
            action = _action_on_failure(job, pod, notes.get("volcano.sh/task-spec"))
            if action in _SINCE_1_11:
                return action
    return None


def restart_note(job: Object, pods: Sequence[Object]) -> str | None:
    """What the job's policies did about a failure, where that is not plain to see."""
    action = ignored_action(job, pods)
    if action:
        return f"Its policy {action} restarted nothing: Volcano before 1.11 ignores that action. Use RestartJob."
    if _ran_out_of_retries(job):
        restarts = job_restarts(job)
        return f"The job failed after {counted(restarts + 1, 'start')}, so {counted(restarts, 'restart')}."
    return None


def _has_failed(job: Object) -> bool:
    return dig(job, "status", "state", "phase") == "Failed"


def _history(job: Object) -> list[str]:
    return [entry.get("status") for entry in dig(job, "status", "conditions") or []]


def _resumes(job: Object) -> int:
    history = _history(job)
    return sum(step in (("Aborted", "Restarting"), ("Aborting", "Restarting")) for step in zip(history, history[1:]))


def _ran_out_of_retries(job: Object) -> bool:
    history = _history(job)
    return history[-2:] == ["Restarting", "Failed"] and history[-3:-2] not in (["Aborted"], ["Aborting"])


def _action_on_failure(job: Object, pod: Object, task_name: str | None) -> str | None:
    """The task's policies come before the job's, and the first match wins."""
    first_container = (dig(pod, "status", "containerStatuses") or [{}])[0]
    exit_code = dig(first_container, "state", "terminated", "exitCode")
    tasks = [task for task in dig(job, "spec", "tasks") or [] if task.get("name") == task_name]
    for holder in (*tasks, job["spec"]):
        for policy in holder.get("policies") or []:
            events = {policy.get("event"), *(policy.get("events") or [])}
            if events & {"*", "PodFailed"} or (exit_code and policy.get("exitCode") == exit_code):
                return policy.get("action")
    return None
