"""The Ascend Operator's rules for a job, and the pods that it makes of one."""

from __future__ import annotations

import copy

from lab.base.host import Json
from lab.base.resources import NPU_PREFIX
from lab.infra.cluster import owner_reference
from lab.standins.volcano.plugins import GROUP, TASK, group_name

LEADERS = {"pytorch": "Master", "mindspore": "Scheduler", "tensorflow": "Chief"}
RANK = "hccl/rankIndex"
PREFIX = "training.kubeflow.org/"


def places(job: Json) -> list[tuple[str, int]]:
    """Each pod's role and index, the leader first."""
    roles = job["spec"].get("replicaSpecs", {})
    ordered = sorted(roles, key=lambda role: role == "Worker")
    return [(role, index) for role in ordered for index in range(roles[role].get("replicas", 1))]


def requested_npus(job: Json, role: str) -> int:
    """Limits do not count."""
    containers = job["spec"]["replicaSpecs"][role]["template"]["spec"]["containers"]
    requests = [each.get("resources", {}).get("requests", {}) for each in containers if each["name"] == "ascend"]
    return sum(int(count) for asked in requests for name, count in asked.items() if name.startswith(NPU_PREFIX))


def fault_of(job: Json) -> tuple[str, str] | None:
    """The reason and message of the event that is all that an invalid job gets."""
    framework, roles = job["metadata"].get("labels", {}).get("framework"), job["spec"].get("replicaSpecs", {})
    if framework not in LEADERS:
        return "FrameworkLabelError", "framework label is not set or is invalid"
    leader = LEADERS[framework]
    if roles.keys() - {leader, "Worker"}:
        return "ReplicaTypeError", f"replicaType must be one of [{leader} Worker]"
    for role in roles.values():
        containers = role.get("template", {}).get("spec", {}).get("containers", [])
        if not all(each.get("image") for each in containers) or "ascend" not in [each["name"] for each in containers]:
            return "ContainerError", "There is no container named ascend, or one has no image"
    is_lone = framework == "mindspore" and sum(requested_npus(job, role) for role, _ in places(job)) == 1
    if roles[leader].get("replicas", 1) != 1 if leader in roles else not is_lone:
        return "ReplicaTypeError", f"there must be exactly 1 {leader}"
    if job["spec"].get("successPolicy") not in (None, "", "AllWorkers"):
        return "SuccessPolicyError", "success policy is invalid"
    return None


def pod_of(job: Json, role: str, index: int, extra: Json) -> Json:
    """`extra` holds more variables."""
    spec, name = job["spec"]["replicaSpecs"][role], job["metadata"]["name"]
    pod = copy.deepcopy(spec["template"])
    metadata = pod.setdefault("metadata", {})
    own = {"job-name": name, "replica-type": role.lower(), "replica-index": str(index)}
    labels = (
        own | {PREFIX + key: value for key, value in own.items()} | {f"{PREFIX}operator-name": "ascendjob-controller"}
    )
    if role != "Worker":
        labels[f"{PREFIX}job-role"] = "master"
    with_npus = [place for place in places(job) if requested_npus(job, place[0])]
    rank = with_npus.index((role, index)) if (role, index) in with_npus else 0
    metadata |= {
        "name": f"{name}-{role.lower()}-{index}",
        "namespace": job["metadata"]["namespace"],
        "labels": metadata.get("labels", {}) | labels,
        "annotations": metadata.get("annotations", {}) | {GROUP: group_name(job), TASK: role.lower(), RANK: str(rank)},
        "ownerReferences": [owner_reference(job)],
    }
    policy = spec.get("restartPolicy", "Never")
    pod["spec"]["restartPolicy"] = "Never" if policy == "ExitCode" else policy
    pod["spec"].setdefault("schedulerName", job["spec"].get("schedulerName", "volcano"))
    variables = _variables(job, role, rank, sum(requested_npus(job, each) for each, _ in with_npus)) | extra
    for container in pod["spec"]["containers"]:
        if container["name"] == "ascend":
            container.setdefault("env", []).extend({"name": key, "value": str(v)} for key, v in variables.items())
    return pod


def _variables(job: Json, role: str, rank: int, total: int) -> Json:
    labels, npus = job["metadata"]["labels"], requested_npus(job, role)
    if "app" in labels and "jobID" in labels:
        return {"MINDX_TASK_ID": labels["jobID"], "APP_TYPE": labels["app"]}
    common, leader = {"MINDX_TASK_ID": job["metadata"]["uid"]}, "192.0.2.1"  # the lab has no Services
    if labels["framework"] == "mindspore":
        return common | {
            "MS_SCHED_HOST": leader,
            "MS_SCHED_PORT": 2222,
            "MS_ROLE": "MS_WORKER" if role == "Worker" else "MS_SCHED",
            "MS_NODE_RANK": rank,
            "MS_WORKER_NUM": total,
            "MS_LOCAL_WORKER": npus,
        }
    if not npus:
        return common
    if labels["framework"] == "tensorflow":
        chief = {"CM_CHIEF_IP": leader, "CM_CHIEF_PORT": 2222, "CM_CHIEF_DEVICE": 0}
        return common | chief | {"CM_RANK": rank, "CM_WORKER_SIZE": total, "CM_LOCAL_WORKER": npus}
    local = {"LOCAL_WORLD_SIZE": npus, "LOCAL_RANK": ",".join(map(str, range(npus)))}
    return common | local | {"MASTER_ADDR": leader, "MASTER_PORT": 2222, "RANK": rank, "WORLD_SIZE": total}
