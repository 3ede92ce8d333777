"""Makes sure, before anything is created, that the namespace will take the gang's pods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from ...module_utils.base.errors import InputError
from ...module_utils.base.fields import Object, dig
from ...module_utils.jobs.amounts import add_to, amounts_in
from ...module_utils.kube.client import Client
from . import namespace_rules
from .gang import Gang, pod_of

_GIVE_RESOURCES = "Give the pods CPU and memory in resources (hccl_bench_resources), or choose another namespace."
_BUFFERS_A_RANK = 3  # hccl_test keeps what it sends, what it expects and what it got in the host's memory


@dataclass
class Admission:
    mount_driver: bool = True
    notes: list[str] = field(default_factory=list)  # for the plan and the report


def admit(
    client: Client,
    gangs: Sequence[Gang],
    manifest_of: Callable[[Gang], Object],
    largest_message: int,
    count_quota: bool,
) -> Admission:
    """Raises with what stands in the way. Without `count_quota`, a dead run still holds part of the quota."""
    result, usage = Admission(), {"count/jobs.batch.volcano.sh": Decimal(len(gangs))}
    namespace = ""
    for gang in gangs:
        namespace = manifest_of(gang)["metadata"]["namespace"]
        written, admitted = _admitted_pod(client, namespace, gang, manifest_of, result, count_quota)
        _check_limits(namespace, written, admitted, _BUFFERS_A_RANK * gang.npus * largest_message, result)
        add_to(usage, namespace_rules.usage_of(admitted, len(gang.nodes)))
    obstacle = namespace_rules.quota_obstacle(client, namespace, usage) if gangs and count_quota else None
    if obstacle:
        raise InputError(
            f"The namespace {namespace} would refuse the gang's pods: {obstacle}. Raise the quota, test fewer nodes "
            "at once, or state the pods' CPU and memory in resources (hccl_bench_resources)."
        )
    result.notes = list(dict.fromkeys(result.notes))
    return result


def _admitted_pod(
    client: Client,
    namespace: str,
    gang: Gang,
    manifest_of: Callable[[Gang], Object],
    result: Admission,
    count_quota: bool,
) -> tuple[Object, Object]:
    """The pod as we write it, and as the server would store it."""
    pod = pod_of(manifest_of(gang))
    admitted, refusal = namespace_rules.try_pod(client, namespace, pod)
    level = None if admitted else namespace_rules.enforced_level(client, namespace)
    if "violates PodSecurity" in refusal or level in ("baseline", "restricted"):
        pod = pod_of(manifest_of(replace(gang, mount_driver=False)))
        admitted, refusal = namespace_rules.try_pod(client, namespace, pod)
        if "violates PodSecurity" in refusal or level == "restricted" or (level and pod["spec"]["hostNetwork"]):
            cause = refusal or f"it enforces Pod Security {level}"
            raise InputError(
                f"The namespace {namespace} would refuse the gang's pods: {cause}. "
                "They run as root, so they can meet the level baseline, and only without host_network. "
                f"Choose another namespace, or lower its label {namespace_rules.SECURITY_LABEL}."
            )
        result.mount_driver = False
        result.notes.append(
            f"Pod Security in {namespace} forbids host paths, so the pods rely on Ascend Docker Runtime for the "
            "driver, and have no hccn_tool to check the ports with."
        )
    if _is_about_resources(refusal) and (count_quota or "exceeded quota" not in refusal):
        raise InputError(f"The namespace {namespace} would refuse the gang's pods: {refusal}. {_GIVE_RESOURCES}")
    # A webhook may treat our user and Volcano's controller differently, so its refusal is not certain to recur.
    if "denied" in refusal:
        result.notes.append(f"A trial pod was refused, and the gang's pods may be too: {refusal}")
    return pod, admitted or namespace_rules.with_default_limits(client, namespace, pod)


def _is_about_resources(refusal: str) -> bool:
    phrases = ("failed quota", "exceeded quota", " usage per ", "limit to request ratio", "resources.requests")
    return any(phrase in refusal for phrase in phrases)


def _check_limits(namespace: str, written: Object, admitted: Object, least_memory: int, result: Admission) -> None:
    """A LimitRange adds its defaults in silence, and they can throttle or kill the ranks."""
    ours, limits = (dig(pod["spec"]["containers"][0], "resources", "limits") for pod in (written, admitted))
    added = [f"{name} {limits[name]}" for name in ("cpu", "memory") if name in limits and name not in ours]
    if "memory" in limits and amounts_in(limits)["memory"] < least_memory:
        source = "resources" if "memory" in ours else f"A LimitRange in {namespace}"
        raise InputError(
            f"{source} limits each pod's memory to {limits['memory']}, but its ranks need over "
            f"{least_memory / 1024**3:.1f}Gi for their buffers alone, and would be killed. {_GIVE_RESOURCES}"
        )
    if added:
        result.notes.append(
            f"A LimitRange in {namespace} limits each pod to {' and '.join(added)}, which can slow or kill its ranks. "
            "Set resources (hccl_bench_resources) to choose the limits."
        )
