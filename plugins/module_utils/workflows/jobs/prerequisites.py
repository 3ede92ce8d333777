"""What a job needs of the cluster, looked up before it is created. Without a webhook, nothing else would say."""

from __future__ import annotations

from typing import Sequence

from ...base.errors import InputError, NpuOpsError
from ...base.fields import dig
from ...base.text import name_list
from ...jobs.amounts import Amounts, add_to, requests_of
from ...jobs.kind import JobKind
from ...kube.client import ApiError, Client, Object
from ...kube.permissions import if_allowed
from ...kube.resources import PRIORITY_CLASSES, QUEUES, Resource
from ...verify.waiting.queues import too_small


def resource_of(kind: JobKind) -> Resource:
    return Resource(kind.api_version, kind.plural)


def read_job(client: Client, kind: JobKind, namespace: str, name: str) -> Object | None:
    try:
        return client.get(resource_of(kind), namespace, name)
    except ApiError as error:
        if not error.type_missing:
            raise
        raise NpuOpsError(
            f"{kind.controller} is not installed: {client.host} does not serve {resource_of(kind).name}. "
            f"Install {kind.controller}, or choose another cluster with kubeconfig and context."
        ) from None


def require_queue_and_priority(client: Client, kind: JobKind, job: Object) -> None:
    name = kind.queue(job)
    queue = if_allowed(lambda: client.get(QUEUES, None, name), {}) if name else {}
    if queue is None:
        raise InputError(f"The queue {name!r} does not exist. Create it, or choose from: {_names(client, QUEUES)}.")
    state = dig(queue, "status", "state")
    if state not in (None, "", "Open"):
        raise InputError(f"The queue {name!r} is {state.lower()} and takes no jobs. Open it, or choose another.")

    named = [dig(role.template, "spec", "priorityClassName") for role in kind.roles(job)]
    for priority in filter(None, dict.fromkeys([kind.priority_class(job), *named])):
        if if_allowed(lambda: client.get(PRIORITY_CLASSES, None, priority), {}) is None:  # noqa: B023
            raise InputError(
                f"The priority class {priority!r} does not exist. Create it, leave it out, "
                f"or choose from: {_names(client, PRIORITY_CLASSES)}."
            )


def require_room_in_queue(client: Client, kind: JobKind, jobs: Sequence[Object]) -> None:
    """For jobs of one queue that are of use only if all their pods run at the same time."""
    needed: Amounts = {}
    for job in jobs:
        for role in kind.roles(job):
            add_to(needed, requests_of(role.template["spec"]), role.replicas)
    name = kind.queue(jobs[0]) if jobs else None
    problem = too_small(if_allowed(lambda: client.get(QUEUES, None, name)), needed) if name else None
    if problem:
        raise InputError(problem)


def require_free_name(client: Client, kind: JobKind, job: Object) -> None:
    name, namespace = job["metadata"]["name"], job["metadata"]["namespace"]
    for resource in (Resource(*rival) for rival in kind.rivals):
        if if_allowed(lambda: client.get(resource, namespace, name)):  # noqa: B023
            raise InputError(
                f"{resource.name} has an object named {namespace}/{name}, and {kind.controller} would silently "
                "ignore a job of the same name. Choose another name."
            )


def _names(client: Client, resource: Resource) -> str:
    listed = if_allowed(lambda: client.list(resource, metadata_only=True), [])
    return name_list(one["metadata"]["name"] for one in listed) or "(none)"
