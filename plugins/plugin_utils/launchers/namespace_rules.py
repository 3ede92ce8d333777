"""Asks what a namespace would do to a job's pods. Volcano creates them later, so the job itself is never refused."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from ...module_utils.base.errors import InputError
from ...module_utils.base.fields import dig
from ...module_utils.jobs.amounts import add_to, amount_of, amounts_in, number_of
from ...module_utils.kube.client import ApiError, Client, Object
from ...module_utils.kube.permissions import if_allowed
from ...module_utils.kube.resources import PODS, Resource

SECURITY_LABEL = "pod-security.kubernetes.io/enforce"
_NAMESPACES = Resource("v1", "namespaces", namespaced=False)
_QUOTAS = Resource("v1", "resourcequotas")
_LIMIT_RANGES = Resource("v1", "limitranges")
_SIDES = ("requests", "limits")


def parse_resources(given: Mapping[str, Any] | None, option: str) -> dict[str, dict[str, str]]:
    example = "{requests: {cpu: 8, memory: 64Gi}, limits: {cpu: 32, memory: 64Gi}}"
    resources: dict[str, dict[str, str]] = {}
    for side, amounts in (given or {}).items():
        if side not in _SIDES or not isinstance(amounts, Mapping):
            raise InputError(f"{option} has the keys requests and limits, each a mapping. Write it as {example}.")
        for name, quantity in amounts.items():
            if amount_of(quantity) is None:
                raise InputError(f"{option}.{side}.{name} is {quantity!r}. Give a quantity, such as 64Gi.")
        resources[side] = {str(name): str(quantity) for name, quantity in amounts.items()}
    return resources


def try_pod(client: Client, namespace: str, pod: Object) -> tuple[Object | None, str]:
    """The pod as the server would store it, or the server's refusal. Neither, without the right to ask."""
    try:
        return client.create(PODS, namespace, pod, dry_run=True), ""
    except ApiError as error:
        if error.status not in (400, 403, 422):
            raise
        said = str(error)
    if " cannot create resource " in said or "does not support dry run" in said:
        return None, ""
    return None, said.partition(" is forbidden: ")[2] or said


def enforced_level(client: Client, namespace: str) -> str | None:
    """Pod Security's level, for a user who may not try a pod."""
    found = if_allowed(lambda: client.get(_NAMESPACES, None, namespace))
    return dig(found, "metadata", "labels", SECURITY_LABEL)


def with_default_limits(client: Client, namespace: str, pod: Object) -> Object:
    """What the namespace's LimitRanges would add, for a user who may not try a pod."""
    pod = copy.deepcopy(pod)
    resources = pod["spec"]["containers"][0]["resources"]
    resources["requests"] = {**resources["limits"], **resources["requests"]}
    for limit_range in if_allowed(lambda: client.list(_LIMIT_RANGES, namespace), []):
        for rule in dig(limit_range, "spec", "limits") or []:
            if rule.get("type") == "Container":
                resources["limits"] = {**(rule.get("default") or {}), **resources["limits"]}
                resources["requests"] = {**(rule.get("defaultRequest") or {}), **resources["requests"]}
    return pod


def usage_of(pod: Object, count: int) -> dict[str, Decimal]:
    """What so many such pods take of a quota, under each name that a quota may have for it."""
    usage = {"pods": Decimal(count), "count/pods": Decimal(count)}
    for container in pod["spec"]["containers"]:
        for side in _SIDES:
            for name, amount in amounts_in(dig(container, "resources", side)).items():
                keys = [f"{side}.{name}", name] if side == "requests" and "/" not in name else [f"{side}.{name}"]
                add_to(usage, dict.fromkeys(keys, amount), count)
    return usage


def quota_obstacle(client: Client, namespace: str, usage: Mapping[str, Decimal]) -> str | None:
    """A trial of one pod says nothing of a whole gang, so its needs are added up here."""
    for quota in if_allowed(lambda: client.list(_QUOTAS, namespace), []):
        spec, name = quota.get("spec") or {}, quota["metadata"]["name"]
        if spec.get("scopes") or spec.get("scopeSelector"):
            continue  # it may not count these pods
        in_use = amounts_in(dig(quota, "status", "used"))
        for key, hard in amounts_in(spec.get("hard")).items():
            resource, used = key.rpartition(".")[2], in_use.get(key, Decimal(0))
            if key not in usage and resource in ("cpu", "memory"):
                return f"the ResourceQuota {name} limits {key}, and refuses pods that state none"
            if key in usage and used + usage[key] > hard:
                allowed, taken, needed = (number_of(resource, amount) for amount in (hard, used, usage[key]))
                return (
                    f"the ResourceQuota {name} allows {allowed} of {key}, {taken} are in use, and {needed} are needed"
                )
    return None
