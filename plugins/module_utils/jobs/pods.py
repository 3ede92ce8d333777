"""A pod's state, in the words that a person needs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Iterable, Mapping

from ..base.fields import Object, dig
from .kind import JobKind
from .pod_template import main_container_in

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_START_FAILURES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
# The kubelet tries again after these, and a busy registry usually answers then.
_PASSING_PULL_FAILURE = re.compile(r"pull QPS exceeded|toomanyrequests|too many requests", re.IGNORECASE)


@dataclass(frozen=True)
class Trouble:
    pod: str
    cause: str
    container: str | None = None  # whose log tells more
    previous: bool = False  # the log of the run before the current one
    ended: str | None = None  # when it exited, if it did


def in_rank_order(kind: JobKind, job: Object, pods: Iterable[Object]) -> list[Object]:
    """The job's own pods: an earlier job of the same name may have left some."""
    order = {role.name.lower(): position for position, role in enumerate(kind.roles(job))}

    def rank(pod: Object) -> tuple[int, int]:
        role, index = kind.place_of(pod)
        return order.get(role.lower(), len(order)), index

    return sorted((pod for pod in pods if is_owned(pod, job)), key=rank)


def is_owned(found: Object, owner: Object) -> bool:
    return any(entry["uid"] == owner["metadata"]["uid"] for entry in found["metadata"].get("ownerReferences") or [])


def is_leaving(found: Mapping[str, Any]) -> bool:
    return bool(found["metadata"].get("deletionTimestamp"))


def phase_of(pod: Mapping[str, Any]) -> str:
    return dig(pod, "status", "phase") or "Pending"


def condition(pod: Mapping[str, Any], name: str) -> Object:
    return next((entry for entry in dig(pod, "status", "conditions") or [] if entry["type"] == name), {})


def is_ready(pod: Mapping[str, Any]) -> bool:
    return phase_of(pod) == "Running" and not is_leaving(pod) and condition(pod, "Ready").get("status") == "True"


def main_container(pod: Mapping[str, Any]) -> str:
    return main_container_in(pod["spec"])["name"]


def container_statuses(pod: Mapping[str, Any]) -> list[Object]:
    status = pod.get("status") or {}
    return (status.get("initContainerStatuses") or []) + (status.get("containerStatuses") or [])


def restarts_of(pod: Mapping[str, Any]) -> int:
    return sum(status.get("restartCount", 0) for status in container_statuses(pod))


def summary(kind: JobKind, pod: Object, rank: int) -> Object:
    spec, name = pod["spec"], pod["metadata"]["name"]
    role, index = kind.place_of(pod)
    return {
        "name": name,
        "rank": rank,
        "role": role,
        "index": index,
        "node": spec.get("nodeName"),
        "address": dig(pod, "status", "podIP"),
        "hostname": ".".join(part for part in (spec.get("hostname") or name, spec.get("subdomain")) if part),
        "phase": phase_of(pod),
        "ready": is_ready(pod),
        "restarts": restarts_of(pod),
    }


def trouble_with(pod: Object) -> Trouble | None:
    """What is wrong with a pod that waiting will not mend."""
    name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
    who = f"Pod {name} on {node}" if node else f"Pod {name}"
    if is_leaving(pod):
        return None
    for status in container_statuses(pod):
        trouble = _trouble_starting(name, who, status) or _trouble_running(pod, who, status)
        if trouble:
            return trouble
    if phase_of(pod) == "Failed":
        told = ": ".join(part for part in (pod["status"].get("reason"), pod["status"].get("message")) if part)
        return Trouble(name, f"{who} failed: {told or 'no reason given'}.", ended="~")
    return None


def _trouble_starting(pod_name: str, who: str, status: Object) -> Trouble | None:
    waiting = dig(status, "state", "waiting") or {}
    reason, detail = waiting.get("reason"), waiting.get("message") or "no detail given"
    if reason in _PULL_FAILURES and not _PASSING_PULL_FAILURE.search(detail):
        return Trouble(
            pod_name,
            f"{who} cannot pull the image {status.get('image')} ({reason}): {detail}. "
            "Check its name, the registry and the pull secret.",
        )
    if reason in _START_FAILURES:
        return Trouble(pod_name, f"{who} cannot start container {status['name']} ({reason}): {detail}.")
    return None


def _trouble_running(pod: Object, who: str, status: Object) -> Trouble | None:
    looping = dig(status, "state", "waiting", "reason") == "CrashLoopBackOff"
    ended = dig(status, "lastState" if looping else "state", "terminated") or {}
    crashed = ended.get("exitCode") and (phase_of(pod) == "Failed" or status.get("restartCount"))
    if not (looping or crashed):
        return None
    how = ": ".join(str(part) for part in (ended.get("reason"), ended.get("message")) if part)
    cause = f"{who}: container {status['name']} exited with code {ended.get('exitCode')} ({how or 'Error'})"
    if looping:
        cause += " and keeps crashing (CrashLoopBackOff)"
    return Trouble(pod["metadata"]["name"], f"{cause}.", status["name"], looping, ended.get("finishedAt") or "")


def first_trouble(pods: Iterable[Object]) -> Trouble | None:
    """Of pods that exited, the earliest: the others usually only lost their peer."""
    troubles = [trouble for trouble in map(trouble_with, pods) if trouble]
    return min(troubles, key=lambda trouble: trouble.ended or "", default=None)
