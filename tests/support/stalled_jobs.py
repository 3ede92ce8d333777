"""A cluster with a stalled job, served from memory."""

import copy

from ansible_collections.npuops.ascend.plugins.module_utils.jobs.health import JobView
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.pods import in_rank_order
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.volcano import VOLCANO_JOB
from ansible_collections.npuops.ascend.plugins.module_utils.kube.client import ApiError
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.jobs.evidence import EvidenceReader
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.jobs.wait import why_never_placed
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.verify.job import _cause

NPU = "huawei.com/Ascend910"
GANG = "2/2 tasks in gang unschedulable: pod group is not ready, 2 Pending, 2 minAvailable; Pending: 2 Unschedulable"


class Cluster:
    """Answers like kube.client.Client. `forbidden` holds plurals."""

    def __init__(self, job, kind=VOLCANO_JOB, forbidden=(), **objects):
        self.job, self.kind, self.forbidden, self.objects = job, kind, forbidden, objects
        self.requests = []

    def get(self, resource, namespace, name):
        return next((one for one in self.list(resource, namespace) if one["metadata"]["name"] == name), None)

    def list(self, resource, namespace=None, metadata_only=False, keep=None, **selectors):
        self.requests.append(resource.plural)
        if resource.plural in self.forbidden:
            raise ApiError("forbidden", 403)
        found = copy.deepcopy(self.objects.get(resource.plural, []))
        field, _, uid = selectors.get("fieldSelector", "").partition("=")
        if field == "involvedObject.uid":
            found = [one for one in found if one["involvedObject"]["uid"] == uid]
        return [keep(one) for one in found] if keep else found

    def logs(self, *_where, **_query):
        return ""

    def patch(self, _resource, _namespace, _name, patch):
        self.requests.append("patch")
        spec = self.job["spec"]
        spec["minAvailable"] = spec["tasks"][0]["minAvailable"] = patch[0]["value"]

    @property
    def view(self):
        return JobView(self.kind, self.job, in_rank_order(self.kind, self.job, self.objects.get("pods", [])))

    def explained(self):
        """As npu_job_info says it."""
        return _cause(self, EvidenceReader(self), self.view, named=False)

    def stops(self, wait_for_npus=True, waited=3):
        """Why volcano_job stops waiting, if it does."""
        return why_never_placed(EvidenceReader(self, count_holders=not wait_for_npus), self.view, waited, wait_for_npus)


def node(name, npus=8, labels=None, spec=None, **allocatable):
    amounts = {"cpu": "192", "memory": "1536Gi", "pods": "110", **({NPU: str(npus)} if npus else {})}
    status = {"capacity": amounts, "allocatable": {**amounts, **allocatable}}
    status["conditions"] = [{"type": "Ready", "status": "True"}]
    return {"metadata": {"name": name, "labels": labels or {}}, "spec": spec or {}, "status": status}


def holder(name, node_name, requests):
    spec = {"nodeName": node_name, "containers": [{"name": "main", "resources": {"requests": requests}}]}
    return {"metadata": {"name": name, "namespace": "default"}, "spec": spec, "status": {"phase": "Running"}}


def condition(message, reason="NotEnoughResources", session="now", second=30, kind="Unschedulable"):
    stamp = {"transitionID": session, "lastTransitionTime": f"2026-01-01T00:00:{second:02}Z"}
    return {"type": kind, "status": "True", "reason": reason, "message": message, **stamp}


def event(uid, reason, message, kind="Warning"):
    return {"involvedObject": {"uid": uid}, "type": kind, "reason": reason, "message": message}


def admitted(name, npus, queue="default"):
    metadata = {"name": f"{name}-0a1b2c3d-0000-4000-8000-0a1b2c3d4e5f", "namespace": "default", "uid": name}
    spec = {"queue": queue, "minResources": {NPU: str(npus)}}
    return {"metadata": metadata, "spec": spec, "status": {"phase": "Inqueue"}}


def stalled(
    replicas=2,
    asks=None,
    pod=None,
    least=None,
    phase="Inqueue",
    says=(),
    pod_says=GANG,
    placed=(),
    queue=None,
    holders=(),
    groups=(),
    **cluster,
):
    """The job `sft` on two nodes of 8 NPUs. `phase` is its PodGroup's, and `placed` the nodes of its first pods."""
    asks, least = {NPU: 8} if asks is None else asks, least or replicas
    spec = {"containers": [{"name": "main", "resources": {"limits": asks}}], **(pod or {})}
    task = {"name": "worker", "replicas": replicas, "minAvailable": least, "template": {"spec": spec}}
    job = {
        "metadata": {"name": "sft", "namespace": "default", "uid": "job"},
        "spec": {"queue": "team", "minAvailable": least, "tasks": [task]},
        "status": {"state": {"phase": "Pending"}},
    }
    pods = []
    for index in range(0 if phase in (None, "Pending") else replicas):
        notes = {"volcano.sh/task-spec": "worker"}
        metadata = {"name": f"sft-worker-{index}", "namespace": "default", "uid": str(index), "annotations": notes}
        metadata["ownerReferences"] = [{"uid": "job"}]
        if index < len(placed):
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            pods.append({"metadata": metadata, "spec": {**spec, "nodeName": placed[index]}, "status": status})
        else:
            refused = [{"type": "PodScheduled", "status": "False", "message": pod_says}] if pod_says else []
            pods.append({"metadata": metadata, "spec": spec, "status": {"phase": "Pending", "conditions": refused}})
    group = {"metadata": {"name": "sft-job", "namespace": "default", "uid": "group"}}
    group["spec"] = {"queue": "team", "minResources": {NPU: str(least * asks[NPU])} if NPU in asks else {}}
    if phase:
        group["status"] = {"phase": phase, "conditions": [condition(GANG), *says]}
    objects = {
        "nodes": [node("a"), node("b")],
        "pods": [*pods, *holders],
        "podgroups": [group, *groups],
        "queues": [{"metadata": {"name": "team"}, "status": {"state": "Open"}, **(queue or {})}],
    }
    return Cluster(job, **{**objects, **cluster})
