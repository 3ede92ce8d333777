"""Reads what may explain why a job's pods have no node. Every read is optional."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ...base.fields import dig
from ...jobs.amounts import Amounts, requests_of
from ...jobs.events import why_not_admitted
from ...jobs.health import JobView
from ...jobs.pods import is_leaving
from ...kube.client import Client, Object
from ...kube.permissions import if_allowed
from ...kube.resources import CONFIG_MAPS, EVENTS, NODES, POD_GROUPS, PODS, QUEUES, Resource
from ...npu.resource_names import MINDCLUSTER_RESOURCES
from ...verify.waiting.evidence import Evidence
from ...verify.waiting.hearsay import hints_at_faults
from ...verify.waiting.hosts import Host
from ...verify.waiting.messages import current_messages
from ...verify.waiting.needs import claims_of
from ..node_records import NodeRecords, read_node_records
from ..nodes import UNFINISHED

_CLAIMS = Resource("v1", "persistentvolumeclaims")
_REFUSED = object()


class EvidenceReader:
    """One look at the cluster. What is not about a single job is read once, however many jobs are asked about."""

    def __init__(self, client: Client, count_holders: bool = True) -> None:
        """Counting holders lists every pod of the cluster, and maybe ConfigMaps. No cause beyond cure needs them."""
        self._client, self._count_holders = client, count_holders
        self._unread: list[str] = []
        self._known: dict[str, Any] = {}

    def evidence_on(self, view: JobView) -> Evidence:
        client, metadata = self._client, view.job["metadata"]
        namespace, queue = metadata["namespace"], view.kind.queue(view.job) or "default"
        group = self._read(
            POD_GROUPS, lambda: client.get(POD_GROUPS, namespace, f"{metadata['name']}-{metadata['uid']}")
        )
        is_kept_out = dig(group, "status", "phase") == "Pending"
        group_events = self._events_of(group) if is_kept_out else []
        # The Ascend scheduler keeps a job out without an event, and upstream Volcano with one.
        is_kept_out_in_silence = is_kept_out and not why_not_admitted(group_events)
        return Evidence(
            view,
            job_events=self._events_of(view.job) if len(view.pods) < view.replicas else [],
            pod_group=group,
            pod_group_events=group_events,
            queue=self._once(f"queue {queue}", lambda: self._read(QUEUES, lambda: client.get(QUEUES, None, queue))),
            hosts=self._once("hosts", self._hosts),
            other_groups=self._once("groups", lambda: self._admitted_groups(namespace)) if is_kept_out else [],
            missing_claims=[name for name in claims_of(view) if self._is_missing(namespace, name)],
            faults=self._faults() if hints_at_faults(current_messages(group, view.pods)) else {},
            unlisted=self._unlisted() if is_kept_out_in_silence else [],
            unread=tuple(self._unread),
        )

    def _once(self, key: str, read: Callable[[], Any]) -> Any:
        if key not in self._known:
            self._known[key] = read()
        return self._known[key]

    def _read(self, resource: Resource, read: Callable[[], Any], otherwise: Any = None) -> Any:
        found = _REFUSED if resource.plural in self._unread else if_allowed(read, _REFUSED)
        if found is not _REFUSED:
            return found
        if resource.plural not in self._unread:
            self._unread.append(resource.plural)
        return otherwise

    def _events_of(self, found: Object) -> list[Object]:
        return self._read(EVENTS, lambda: list_events(self._client, found), [])

    def _is_missing(self, namespace: str, claim: str) -> bool:
        return self._read(_CLAIMS, lambda: self._client.get(_CLAIMS, namespace, claim), {}) is None

    def _hosts(self) -> list[Host]:
        client = self._client
        hosts = {host.name: host for host in self._read(NODES, lambda: client.list(NODES, keep=Host.from_object), [])}
        if hosts and self._count_holders:
            holdings = self._read(PODS, lambda: client.list(PODS, keep=_holding, fieldSelector=UNFINISHED), [])
            for node, pod, requests in filter(None, holdings):
                if node in hosts:
                    hosts[node].hold(pod, requests)
        return list(hosts.values())

    def _admitted_groups(self, namespace: str) -> Sequence[Object]:
        """Those of the whole cluster, or else of the job's namespace."""

        def listed(where: str | None) -> list[Object]:
            return self._client.list(POD_GROUPS, where, keep=_if_admitted)

        groups = if_allowed(lambda: listed(None))
        if groups is None:
            groups = if_allowed(lambda: listed(namespace), [])
        return list(filter(None, groups))

    def _records(self) -> NodeRecords:
        if not self._count_holders:
            return NodeRecords()
        records = self._once("records", lambda: read_node_records(self._client))
        if (records.system_unread or records.noded_unread) and CONFIG_MAPS.plural not in self._unread:
            self._unread.append(CONFIG_MAPS.plural)
        return records

    def _faults(self) -> dict[str, str]:
        records, faults = self._records(), {}
        for host in self._once("hosts", self._hosts):
            for fault in records.faults_of(host.name):
                if fault.stops_node:
                    faults[host.name] = fault.told_of(host.name)
        return faults

    def _unlisted(self) -> list[str]:
        """Empty where no node has a list: such a cluster does without them."""
        records, names = self._records(), []
        for host in self._once("hosts", self._hosts):
            if host.node.capacity and host.node.resource in MINDCLUSTER_RESOURCES:
                names.append(host.name)
        unlisted = [name for name in names if not records.device_info_of(name)]
        return unlisted if len(unlisted) < len(names) else []


def list_events(client: Client, found: Object) -> list[Object]:
    metadata = found["metadata"]
    return client.list(EVENTS, metadata.get("namespace"), fieldSelector=f"involvedObject.uid={metadata['uid']}")


def _holding(pod: Object) -> tuple[str, str, Amounts] | None:
    """A pod on its way out is about to make room."""
    if is_leaving(pod) or not pod["spec"].get("nodeName"):
        return None
    metadata = pod["metadata"]
    return pod["spec"]["nodeName"], f"{metadata['namespace']}/{metadata['name']}", requests_of(pod["spec"])


def _if_admitted(group: Object) -> Object | None:
    return group if dig(group, "status", "phase") == "Inqueue" else None
