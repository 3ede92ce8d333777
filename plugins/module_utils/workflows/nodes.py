"""Reads nodes with their free NPUs, and changes many nodes at once."""

from __future__ import annotations

import difflib
from typing import Mapping, Sequence

from ..base.errors import InputError, NpuOpsError
from ..base.parallel import side_by_side
from ..base.text import name_list
from ..jobs.pod_template import devices_of
from ..jobs.pods import is_leaving, is_owned
from ..kube.client import CONNECTIONS, ApiError, Client, Object
from ..kube.resources import NODES, PODS
from ..nodes.node import NpuNode
from ..nodes.patch import DesiredNode, NodeChange, change_for

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_CONFLICT_TRIES = 8


def read_nodes(client: Client, resource: str | None = None) -> dict[str, NpuNode]:
    """`resource` is the user's name for cards, at a site that has its own."""
    return {node.name: node for node in client.list(NODES, keep=lambda found: NpuNode.from_object(found, resource))}


def add_holders(
    client: Client, nodes: Mapping[str, NpuNode], apart_from: Sequence[Object] = (), count_leaving: bool = True
) -> None:
    """Note on each node the pods that hold its NPUs, leaving out those of the jobs in `apart_from`."""

    def holding(pod: Object) -> tuple[str, str, dict[str, int]] | None:
        if any(is_owned(pod, job) for job in apart_from) or (is_leaving(pod) and not count_leaving):
            return None
        name = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
        return pod["spec"].get("nodeName"), name, devices_of(pod["spec"])

    for node_name, pod_name, amounts in filter(None, client.list(PODS, keep=holding, fieldSelector=UNFINISHED)):
        note_holder(nodes.get(node_name), pod_name, amounts)


def note_holder(node: NpuNode | None, pod_name: str, amounts: Mapping[str, int]) -> None:
    if node and node.resource in amounts:
        node.holders[pod_name] = amounts[node.resource]


def require_known(names: Sequence[str], known: Mapping[str, object], fix: str) -> None:
    unknown = [name for name in names if name not in known]
    if unknown:
        close = difflib.get_close_matches(unknown[0], list(known), 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"The cluster has no node named {name_list(unknown)}.{hint} {fix}")


def change_nodes(
    client: Client, desired_nodes: Mapping[str, DesiredNode], check_mode: bool = False, skip_unknown: bool = False
) -> dict[str, NodeChange]:
    """Write only what differs, and nothing if a node is unknown."""
    metadata_only = not any(desired.touches_spec for desired in desired_nodes.values())

    def planned(node: Object) -> tuple[str, NodeChange | None]:
        name = node["metadata"]["name"]
        return name, change_for(node, desired_nodes[name]) if name in desired_nodes else None

    found = dict(client.list(NODES, metadata_only=metadata_only, keep=planned))
    if not skip_unknown:
        require_known(list(desired_nodes), found, "Use the names that `kubectl get nodes` shows.")
    changes = {name: found[name] for name in desired_nodes if found.get(name)}
    if check_mode:
        return changes

    failures = side_by_side(lambda name: _write(client, name, desired_nodes[name], changes[name]), changes, CONNECTIONS)
    failed = {name: error for name, error in zip(changes, failures) if error}
    failed = {name: error for name, error in failed.items() if not (skip_unknown and error.status == 404)}
    if failed:
        done = [name for name in changes if name not in failed]
        first = next(iter(failed.values()))
        raise NpuOpsError(f"Could not change {name_list(failed)}: {first}", changed=bool(done), changed_nodes=done)
    return changes


def changes_as_result(changes: Mapping[str, NodeChange]) -> Object:
    before = {name: change.before for name, change in changes.items()}
    after = {name: change.after for name, change in changes.items()}
    return {"changed": bool(changes), "changed_nodes": list(changes), "diff": {"before": before, "after": after}}


def _write(client: Client, name: str, desired: DesiredNode, change: NodeChange | None) -> ApiError | None:
    conflict = None
    for _attempt in range(_CONFLICT_TRIES):
        try:
            if change:
                client.patch(NODES, None, name, change.patch, metadata_only=True)
            return None
        except ApiError as error:
            if error.may_pass:  # retried for a minute already: the other nodes would fare no better
                raise
            node = client.get(NODES, None, name) if error.status == 409 else None
            if node is None:
                return error
            conflict, change = error, change_for(node, desired)
    return conflict
