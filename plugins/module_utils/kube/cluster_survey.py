"""Reads a cluster's nodes, components and jobs, in a number of requests that does not grow with them."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ..errors import NpuOpsError
from ..jobs import device_info
from ..jobs import kind as states
from ..jobs.kinds import KINDS
from ..jobs.shape import dig
from ..jobs.template import npus_of
from ..logs.wiring import log_folder_of
from ..parallel import side_by_side
from ..verify.checks import as_result, blocked, unless_unread
from ..verify.cluster import COMPONENT_CHECKS, check_components, check_nodes, component_pod, describe_node
from .client import ApiError, Client, Object
from .job_checks import resource_of
from .nodes import UNFINISHED, read_nodes, require_known
from .resources import CONFIG_MAPS, PODS


def survey(client: Client, names: Sequence[str] | None, skip: Sequence[str]) -> Object:
    readings: list[Callable[[], Any]] = [
        lambda: read_nodes(client),
        lambda: client.list(PODS, keep=_essentials, fieldSelector=UNFINISHED),
        lambda: client.list(CONFIG_MAPS, device_info.NAMESPACE, labelSelector=device_info.SELECTOR),
        lambda: _unfinished_jobs(client),
    ]
    (known, no_nodes), (pods, no_pods), (infos, no_infos), (jobs, no_jobs) = side_by_side(or_refusal, readings)
    if no_nodes and no_pods:
        raise NpuOpsError(no_nodes)
    if names and known is not None:
        require_known(names, known, "Use the names that `kubectl get nodes` shows.")
    known, pods = known or {}, pods or []
    for pod in pods:
        node = known.get(pod["node"])
        if node and node.resource in pod["npus"]:
            node.holders[pod["name"]] = pod["npus"][node.resource]
    chosen = set(names or [])
    nodes = [node for node in known.values() if node.has_npus and (not chosen or node.name in chosen)]
    infos = {info["metadata"]["name"]: info for info in infos or []}
    faults = {
        node.name: device_info.faults_in(infos.get(device_info.NAME_PREFIX + node.name, {}), node.resource)
        for node in nodes
    }
    components = [pod["component"] for pod in pods if pod["component"]]
    checks = [blocked(name, no_pods) for name in COMPONENT_CHECKS] if no_pods else check_components(components, nodes)
    if no_nodes or no_pods:
        checks += [blocked(name, no_nodes or no_pods) for name in ("node_labels", "npus")]
    else:
        checks += check_nodes(nodes, {name: found or [] for name, found in faults.items()})
    # Without the nodes nobody knows where a pod is missing, and only the plugin's reports show a card's bad link.
    checks = unless_unread(checks, {"device_plugin": no_nodes, "npu_exporter": no_nodes, "npus": no_infos})
    return {
        **as_result(checks, skip),
        "nodes": {} if no_pods else {node.name: describe_node(node, faults[node.name]) for node in nodes},
        "components": components,
        "active_jobs": None if no_pods or no_jobs else sorted({*jobs, *filter(None, (p["logs"] for p in pods))}),
    }


def or_refusal(read: Callable[[], Any]) -> tuple[Any, str]:
    """What was read, or else the permission that is missing."""
    try:
        return read(), ""
    except ApiError as error:
        if error.status != 403:
            raise
        return None, str(error)


def _essentials(pod: Object) -> Object:
    return {
        "name": f"{pod['metadata']['namespace']}/{pod['metadata']['name']}",
        "node": pod["spec"].get("nodeName"),
        "npus": npus_of(pod["spec"]),
        "component": component_pod(pod),
        "logs": log_folder_of(pod),
    }


def _unfinished_jobs(client: Client) -> set[str]:
    """Under every name that their log folder may have."""
    names = set()
    for kind in KINDS.values():
        try:
            jobs = client.list(resource_of(kind))
        except ApiError as error:
            if not error.type_missing:
                raise
            continue
        for job in jobs:
            if kind.state(job) not in states.ENDED:
                names |= {job["metadata"]["name"], dig(job, "metadata", "labels", "jobID")}
                names |= {log_folder_of(role.template) for role in kind.roles(job)}
    return set(filter(None, names))
