"""Reads a cluster's nodes, components and jobs, in a number of requests that does not grow with them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Mapping, Sequence

from ...base.errors import NpuOpsError
from ...base.fields import dig
from ...base.parallel import side_by_side
from ...jobs import states
from ...jobs.kinds import KINDS
from ...jobs.log_mounts import log_folder_of
from ...jobs.pod_template import devices_of
from ...kube.client import ApiError, Client, Object
from ...kube.permissions import or_refusal
from ...kube.resources import PODS
from ...nodes.node import NpuNode
from ...npu import device_plugin
from ...verify.checks import Check, as_result, blocked, unless_unread
from ...verify.cluster import COMPONENT_CHECKS, NodeState, check_components, check_nodes, component_pod, describe_node
from ..jobs.prerequisites import resource_of
from ..node_records import NodeRecords, read_node_records
from ..nodes import UNFINISHED, note_holder, read_nodes, require_known


@dataclass(frozen=True)
class _Cluster:
    """What we may not read is empty, and the field after it says why."""

    nodes: Mapping[str, NpuNode]
    nodes_unread: str
    pods: Sequence[Object]
    pods_unread: str
    jobs: set[str]
    jobs_unread: str
    records: NodeRecords


def survey(client: Client, names: Sequence[str] | None, skip: Sequence[str], resource: str | None = None) -> Object:
    cluster = _read(client, resource)
    if cluster.nodes_unread and cluster.pods_unread:
        raise NpuOpsError(cluster.nodes_unread)
    if names and not cluster.nodes_unread:
        require_known(names, cluster.nodes, "Use the names that `kubectl get nodes` shows.")
    for pod in cluster.pods:
        note_holder(cluster.nodes.get(pod["node"]), pod["name"], pod["amounts"])
    node_states = [_state_of(node, cluster.records) for node in _chosen(cluster.nodes, names)]
    components = [pod["component"] for pod in cluster.pods if pod["component"]]

    result = as_result(_checks(cluster, node_states, components), skip)
    described = {}
    if not cluster.pods_unread:
        described = {state.node.name: describe_node(state) for state in node_states}
    return {**result, "nodes": described, "components": components, "active_jobs": _active_jobs(cluster)}


def _read(client: Client, resource: str | None) -> _Cluster:
    readings: list[Callable[[], Any]] = [
        lambda: read_nodes(client, resource),
        lambda: client.list(PODS, keep=_essentials, fieldSelector=UNFINISHED),
        lambda: read_node_records(client),
        lambda: _unfinished_jobs(client),
    ]
    answers = side_by_side(or_refusal, readings)
    nodes, nodes_unread = answers[0]
    pods, pods_unread = answers[1]
    records, _unread = answers[2]  # they note their own gaps
    jobs, jobs_unread = answers[3]
    return _Cluster(nodes or {}, nodes_unread, pods or [], pods_unread, jobs or set(), jobs_unread, records)


def _checks(cluster: _Cluster, node_states: Sequence[NodeState], components: Sequence[Object]) -> list[Check]:
    if cluster.pods_unread:
        checks = [blocked(name, cluster.pods_unread) for name in COMPONENT_CHECKS]
    else:
        checks = check_components(components, [state.node for state in node_states])

    unread = cluster.nodes_unread or cluster.pods_unread
    if unread:
        checks += [blocked("node_labels", unread), blocked("npus", unread)]
    else:
        checks += check_nodes(node_states)

    # Without the nodes nobody knows where a pod is missing, and only the plugin's reports show a card's bad link.
    faults_unread = cluster.records.system_unread
    if not faults_unread and any(pod["component"] == "noded" for pod in components):
        faults_unread = cluster.records.noded_unread
    gaps = {"device_plugin": cluster.nodes_unread, "npu_exporter": cluster.nodes_unread, "npus": faults_unread}
    return unless_unread(checks, gaps)


def _active_jobs(cluster: _Cluster) -> list[str] | None:
    if cluster.pods_unread or cluster.jobs_unread:
        return None
    log_folders = {pod["logs"] for pod in cluster.pods if pod["logs"]}
    return sorted(cluster.jobs | log_folders)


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
