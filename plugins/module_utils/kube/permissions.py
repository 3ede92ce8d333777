"""Asks for permissions up front, so that a missing one stops a run before it has changed anything."""

from __future__ import annotations

import re
from typing import Any, Callable, Sequence

from ..base.errors import InputError
from ..base.parallel import side_by_side
from .client import CONNECTIONS, ApiError, Client
from .resources import ACCESS_REVIEWS, Resource


def require_permissions(client: Client, namespace: str, needs: Sequence[tuple[Resource, str]], fix: str) -> None:
    """`needs` pairs a resource with its verbs, separated by spaces. A plural may name a subresource: `pods/exec`."""

    def refused(need: tuple[Resource, str]) -> str | None:
        resource, verb = need
        plural, _separator, subresource = resource.plural.partition("/")
        asked = {
            "verb": verb,
            "group": resource.api_version.rpartition("/")[0],
            "resource": plural,
            "subresource": subresource,
            "namespace": namespace if resource.namespaced else "",
        }
        review = {"apiVersion": ACCESS_REVIEWS.api_version, "kind": "SelfSubjectAccessReview"}
        answer = client.create(ACCESS_REVIEWS, None, {**review, "spec": {"resourceAttributes": asked}})
        return None if answer["status"].get("allowed") else f"{verb} {resource.name}"

    pairs = [(resource, verb) for resource, verbs in needs for verb in verbs.split()]
    missing = [need for need in side_by_side(refused, pairs, CONNECTIONS) if need]
    if missing:
        raise InputError(f"Missing permission in namespace {namespace} to: {', '.join(missing)}. {fix}")


def or_refusal(read: Callable[[], Any], if_type_missing: Any = None) -> tuple[Any, str]:
    """What was read, or else the permission that is missing."""
    try:
        return read(), ""
    except ApiError as error:
        if error.type_missing and if_type_missing is not None:
            return if_type_missing, ""
        if error.status != 403:
            raise
        return None, str(error)


def exec_needs_create(client: Client) -> bool:
    """From Kubernetes 1.35, exec over WebSocket needs the verb `create` as well as `get`."""
    answer, _unread = or_refusal(lambda: client.retrying(lambda: client.send("get", "version", "GET", "/version")))
    minor = re.search(rb'"minor": *"(\d+)', answer.data) if answer else None
    return minor is not None and int(minor.group(1)) >= 35


def if_allowed(read: Callable[[], Any], otherwise: Any = None) -> Any:
    """For looks that only explain: a user who is confined to one namespace can still run a job."""
    try:
        return read()
    except ApiError as error:
        if error.status != 403 and not error.type_missing:
            raise
        return otherwise
