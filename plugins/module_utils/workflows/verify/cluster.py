"""Reads a cluster's nodes, components and jobs, in a number of requests that does not grow with them."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Sequence

from ...base.errors import NpuOpsError
from ...base.fields import dig
from ...base.parallel import side_by_side
from ...jobs import kind as states
from ...jobs.kinds import KINDS
from ...jobs.log_mounts import log_folder_of
from ...jobs.pod_template import devices_of
from ...kube.client import ApiError, Client, Object
from ...kube.permissions import or_refusal
from ...kube.resources import PODS
from ...nodes.node import NpuNode
from ...npu import device_plugin
from ...verify.checks import as_result, blocked, unless_unread
from ...verify.cluster import COMPONENT_CHECKS, NodeState, check_components, check_nodes, component_pod, describe_node
from ..jobs.prerequisites import resource_of
from ..node_records import NodeRecords, read_node_records
from ..nodes import UNFINISHED, note_holder, read_nodes, require_known


def survey(client: Client, names: Sequence[str] | None, skip: Sequence[str], resource: str | None = None) -> Object:
    readings: list[Callable[[], Any]] = [
        lambda: read_nodes(client, resource),
        lambda: client.list(PODS, keep=_essentials, fieldSelector=UNFINISHED),
        lambda: read_node_records(client),
        lambda: _unfinished_jobs(client),
    ]
    (known, no_nodes), (pods, no_pods), (records, _), (jobs, no_jobs) = side_by_side(or_refusal, readings)
    if no_nodes and no_pods:
        raise NpuOpsError(no_nodes)
    if names and known is not None:
        require_known(names, known, "Use the names that `kubectl get nodes` shows.")
    known, pods = known or {}, pods or []
    for pod in pods:
        note_holder(known.get(pod["node"]), pod["name"], pod["amounts"])
    states_of_nodes = [_state_of(node, records) for node in _chosen(known, names)]
    components = [pod["component"] for pod in pods if pod["component"]]

    if no_pods:
        checks = [blocked(name, no_pods) for name in COMPONENT_CHECKS]
    else:
        checks = check_components(components, [state.node for state in states_of_nodes])
    if no_nodes or no_pods:
        checks += [blocked(name, no_nodes or no_pods) for name in ("node_labels", "npus")]
    else:
        checks += check_nodes(states_of_nodes)
    # Without the nodes nobody knows where a pod is missing, and only the plugin's reports show a card's bad link.
    has_noded = any(pod["component"] == "noded" for pod in components)
    no_faults = records.system_unread or (records.noded_unread if has_noded else "")
    checks = unless_unread(checks, {"device_plugin": no_nodes, "npu_exporter": no_nodes, "npus": no_faults})

    active_jobs = None
    if not (no_pods or no_jobs):
        active_jobs = sorted({*jobs, *(pod["logs"] for pod in pods if pod["logs"])})
    return {
        **as_result(checks, skip),
        "nodes": {} if no_pods else {state.node.name: describe_node(state) for state in states_of_nodes},
        "components": components,
        "active_jobs": active_jobs,
    }


def _chosen(known: Mapping[str, NpuNode], names: Sequence[str] | None) -> list[NpuNode]:
    nodes = [node for node in known.values() if not names or node.name in names]
    # Other resources of Huawei's, such as network cards, matter only where nothing else offers an NPU.
    return [node for node in nodes if node.has_npus] or [node for node in nodes if node.unknown_resources]


def _state_of(node: NpuNode, records: NodeRecords) -> NodeState:
    card_faults = device_plugin.faults_in(records.device_info_of(node.name) or {}, node.resource)
    return NodeState(node, card_faults, records.faults_of(node.name))


def _essentials(pod: Object) -> Object:
    return {
        "name": f"{pod['metadata']['namespace']}/{pod['metadata']['name']}",
        "node": pod["spec"].get("nodeName"),
        "amounts": devices_of(pod["spec"]),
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
