"""A benchmark run holds a Lease while it lives. That tells another operator's run from what a dead one left."""

from __future__ import annotations

import calendar
import contextlib
import threading
import time
from dataclasses import dataclass, field
from typing import Mapping, Sequence

from ...base.errors import NpuOpsError
from ...base.fields import dig
from ...base.liveness import has_ended, own_identity
from ...base.ownership import BENCH_LABEL_PREFIX, DEADLINE, MANAGED_BY, MANAGER, RUN_ID, marks, new_run_id
from ...jobs.volcano import VOLCANO_JOB
from ...kube.client import Client, Object
from ...kube.resources import LEASES, VOLCANO_JOBS
from ...nodes.node import NpuNode
from ...nodes.patch import DesiredNode
from ..jobs.related_objects import create_marked
from ..jobs.wait import wait_until_gone
from ..nodes import change_nodes

_RENEW_SECONDS = 10
SILENT_SECONDS = 180  # a run that has not renewed for this long is dead


class Heartbeat:
    def __init__(self, client: Client, namespace: str, run_id: str) -> None:
        self._client, self._stopped = client, threading.Event()
        self.lease = create_marked(client, LEASES, _lease(namespace, run_id), {})
        threading.Thread(target=self._renew, daemon=True).start()

    @property
    def server_time(self) -> int:
        """When the lease was made, by the cluster's clock: an air-gapped controller's own may be far off."""
        return _unix_time(self.lease["metadata"]["creationTimestamp"])

    def stop(self) -> None:
        self._stopped.set()

    def _renew(self) -> None:
        metadata = self.lease["metadata"]
        while not self._stopped.wait(_RENEW_SECONDS):
            now = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())
            with contextlib.suppress(NpuOpsError):  # the run itself meets the same fault, and reports it
                self._client.patch(LEASES, metadata["namespace"], metadata["name"], {"spec": {"renewTime": now}})


@dataclass
class Remains:
    """What runs have put into the cluster."""

    jobs: list[Object] = field(default_factory=list)
    labels: dict[str, list[str]] = field(default_factory=dict)  # keys by node
    leases: list[Object] = field(default_factory=list)
    run_ids: set[str] = field(default_factory=set)

    def remove(self, client: Client) -> None:
        """The lease goes last, so that an interrupted removal can be finished."""
        for job in self.jobs:
            client.delete(VOLCANO_JOBS, job)
        desired_nodes = {name: DesiredNode(dict.fromkeys(keys)) for name, keys in self.labels.items()}
        if desired_nodes:
            change_nodes(client, desired_nodes, skip_unknown=True)
        for lease in self.leases:
            client.delete(LEASES, lease)

    def wait_until_gone(self, client: Client, timeout: float) -> None:
        for job in self.jobs:
            wait_until_gone(client, VOLCANO_JOB, job, timeout)


def jobs_of_run(client: Client, namespace: str, run_id: str) -> list[Object]:
    return client.list(VOLCANO_JOBS, namespace, labelSelector=f"{RUN_ID}={run_id}")


def left_by_dead_runs(
    client: Client, namespace: str, nodes: Mapping[str, NpuNode], also: Sequence[str] = ()
) -> Remains:
    """`nodes` must have been read before this call: a run makes its lease first, and so is never missed."""
    ours = f"{MANAGED_BY}={MANAGER}"
    jobs = client.list(VOLCANO_JOBS, namespace, labelSelector=ours)
    leases = client.list(LEASES, namespace, keep=lambda lease: lease, labelSelector=ours)
    alive = {_run_of(lease) for lease in leases if _is_alive(client, lease)} - set(also)

    remains = Remains(
        jobs=[job for job in jobs if dig(job, "metadata", "annotations", DEADLINE) and _run_of(job) not in alive],
        leases=[lease for lease in leases if _run_of(lease) not in alive],
    )
    remains.run_ids = {_run_of(found) for found in (*remains.jobs, *remains.leases)}
    for name, node in nodes.items():
        for key, value in node.labels.items():
            run_id = key[len(BENCH_LABEL_PREFIX) :].rpartition("-")[0]
            # The label's value is the namespace that holds its run's lease.
            if key.startswith(BENCH_LABEL_PREFIX) and value == namespace and run_id not in alive:
                remains.labels.setdefault(name, []).append(key)
                remains.run_ids.add(run_id)
    return remains


def _is_alive(client: Client, lease: Object) -> bool:
    if has_ended(dig(lease, "spec", "holderIdentity") or ""):
        return False
    # Both times are the server's: its record of the last write, and its stamp on a lease that it does not store.
    metadata = lease["metadata"]
    written = [entry["time"] for entry in metadata.get("managedFields") or [] if entry.get("time")]
    probe = client.create(LEASES, metadata["namespace"], _lease(metadata["namespace"], new_run_id()), dry_run=True)
    silence = _unix_time(probe["metadata"]["creationTimestamp"]) - _unix_time(
        max([metadata["creationTimestamp"], *written])
    )
    return silence <= (dig(lease, "spec", "leaseDurationSeconds") or SILENT_SECONDS)


def _lease(namespace: str, run_id: str) -> Object:
    return {
        "apiVersion": LEASES.api_version,
        "kind": "Lease",
        "metadata": {"name": f"hccl-{run_id}", "namespace": namespace, "labels": marks(run_id)},
        "spec": {"holderIdentity": own_identity(), "leaseDurationSeconds": SILENT_SECONDS},
    }


def _run_of(found: Object) -> str:
    return dig(found, "metadata", "labels", RUN_ID) or ""


def _unix_time(stamp: str) -> int:
    return calendar.timegm(time.strptime(stamp, "%Y-%m-%dT%H:%M:%SZ"))
