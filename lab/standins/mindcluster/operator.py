"""The Ascend Operator: runs AscendJobs, and fills in the rank tables of both kinds of job."""

from __future__ import annotations

import json
from collections import Counter

from lab.base.host import Json
from lab.base.resources import added_up, is_leaving, npus_of, requests_of
from lab.infra.cluster import API_VERSIONS, ApiError, all_of, by_owner, key_of, now, owner_reference
from lab.infra.world import World
from lab.standins.mindcluster.pods import PREFIX, RANK, fault_of, places, pod_of
from lab.standins.volcano.plugins import group_name

_RING = "ring-controller.atlas"
_DEVICES = "ascend.kubectl.kubernetes.io/ascend-910-configuration"
_INITIALIZING = {"status": "initializing"}


class AscendOperator:
    def __init__(self, world: World) -> None:
        self._cluster = world.cluster
        self._tables: dict[str, Json | None] = {}  # last written, by job; None: its ConfigMap was missing
        self._retries: Counter[str] = Counter()
        world.cluster.control(self._sync, ["ascendjobs", "jobs", "pods", "podgroups", "configmaps", "queues"])

    async def _sync(self) -> None:
        jobs = [job for job in self._cluster.all("ascendjobs") if not is_leaving(job)]
        ringed = [job for job in jobs + self._cluster.all("jobs") if _RING in job["metadata"].get("labels", {})]
        if jobs or ringed:
            owned = by_owner(self._cluster.all("pods"))
            await all_of(
                [self._run(job, owned[job["metadata"]["uid"]]) for job in jobs]
                + [self._write_table(job, owned[job["metadata"]["uid"]]) for job in ringed]
            )

    async def _run(self, job: Json, pods: list[Json]) -> None:
        cluster, (namespace, name), policy = self._cluster, key_of(job), job["spec"].get("runPolicy", {})
        if cluster.get("jobs", namespace, name):
            return
        fault = fault_of(job)
        if "schedulingPolicy" in policy and not cluster.get("queues", None, policy["schedulingPolicy"].get("queue")):
            fault = fault or ("QueueGetFailed", "check the queue exists")
        if fault:
            await cluster.event(job, "AscendJob", *fault)
            return
        group = cluster.get("podgroups", namespace, group_name(job))
        if _state(job) in ("Failed", "Succeeded"):
            clean = policy.get("cleanPodPolicy", "None")
            ending = {"All": ("Pending", "Running", "Failed", "Succeeded"), "Running": ("Pending", "Running")}
            doomed = [pod for pod in pods if pod["status"]["phase"] in ending.get(clean, ("Pending",))]
            await all_of(cluster.delete("pods", pod) for pod in doomed if not is_leaving(pod))
            if group:
                await cluster.delete("podgroups", group)
            return
        if not group:
            await cluster.create("podgroups", _group_of(job))
        elif group.get("status", {}).get("phase", "Pending") != "Pending":
            await all_of(self._create(job, role, index) for role, index in places(job))
        await self._report(job, [pod for pod in pods if not is_leaving(pod)])

    async def _create(self, job: Json, role: str, index: int) -> None:
        namespace, name = key_of(job)
        if self._cluster.get("pods", namespace, f"{name}-{role.lower()}-{index}"):
            return
        # ClusterD passes on no table whose ConfigMap lacks this label. The MindIE stand-in learns it this way.
        rings = self._cluster.get("configmaps", namespace, f"rings-config-{name}")
        accepted = rings and "grt-group/deploy-server" in rings["metadata"].get("labels", {})
        try:
            await self._cluster.create(
                "pods", pod_of(job, role, index, {"LAB_CLUSTERD_ACCEPTS": 1} if accepted else {})
            )
        except ApiError as error:
            await self._cluster.event(job, "AscendJob", "FailedCreatePod", f"Error creating: {error}")

    async def _report(self, job: Json, pods: list[Json]) -> None:
        phases, uid = Counter(pod["status"]["phase"] for pod in pods), job["metadata"]["uid"]
        if phases["Failed"] and self._retries[uid] < int(job["metadata"]["labels"].get("fault-retry-times", 0)):
            self._retries[uid] += 1  # really the scheduler's work
            await all_of(self._cluster.delete("pods", pod) for pod in pods)
            state = "Restarting", "JobRestarting"
        elif phases["Failed"]:
            state = "Failed", "JobFailed"
        elif phases["Running"]:
            state = "Running", "JobRunning"
        elif phases["Succeeded"] and not phases["Pending"]:
            state = "Succeeded", "JobRunning"
        else:
            state = "Created", "JobCreated"
        if state[0] == _state(job) or (state[0] == "Created" and _state(job)):
            return
        earlier = [each for each in job.get("status", {}).get("conditions", []) if each["type"] != state[0]]
        conditions = [each | {"status": str(each["type"] == "Created")} for each in earlier]
        conditions.append({"type": state[0], "reason": state[1], "status": "True", "lastTransitionTime": now()})
        counts = {}
        for role in job["spec"]["replicaSpecs"]:
            own = Counter(
                p["status"]["phase"] for p in pods if p["metadata"]["labels"][f"{PREFIX}replica-type"] == role.lower()
            )
            counts[role] = {"active": own["Running"], "succeeded": own["Succeeded"], "failed": own["Failed"]}
        status = {"conditions": conditions, "replicaStatuses": counts}
        await self._cluster.patch("ascendjobs", job, {"status": status}, "/status")

    async def _write_table(self, job: Json, pods: list[Json]) -> None:
        (namespace, name), uid = key_of(job), job["metadata"]["uid"]
        if not pods and uid not in self._tables:
            return
        if uid not in self._tables:  # its absence is remembered
            rings = await self._cluster.read("configmaps", namespace, f"rings-config-{name}")
            self._tables[uid] = _INITIALIZING if rings and _RING in rings["metadata"].get("labels", {}) else None
        table = _table_of(job, [pod for pod in pods if not is_leaving(pod)])
        if self._tables[uid] not in (None, table):
            self._tables[uid] = table
            data = {"hccl.json": json.dumps(table, separators=(",", ":")), "version": "1"}
            target = {"metadata": {"namespace": namespace, "name": f"rings-config-{name}"}}
            await self._cluster.patch("configmaps", target, {"data": data})


def _state(job: Json) -> str | None:
    return (job.get("status", {}).get("conditions") or [{}])[-1].get("type")


def _group_of(job: Json) -> Json:
    scheduling, roles = job["spec"].get("runPolicy", {}).get("schedulingPolicy", {}), job["spec"]["replicaSpecs"]
    needed = added_up(requests_of(roles[role]["template"]["spec"]) for role, _ in places(job))
    metadata = {key: job["metadata"][key] for key in ("namespace", "labels", "annotations") if key in job["metadata"]}
    return {
        "apiVersion": API_VERSIONS["podgroups"],
        "kind": "PodGroup",
        "metadata": metadata | {"name": group_name(job), "ownerReferences": [owner_reference(job)]},
        "spec": {
            "minMember": scheduling.get("minAvailable", len(places(job))),
            "queue": scheduling.get("queue", "default"),
            "minResources": {name: str(int(amount)) for name, amount in needed.items()},
        },
    }


def _table_of(job: Json, pods: list[Json]) -> Json:
    expected = sum(task["replicas"] for task in job["spec"].get("tasks", [])) or len(places(job))
    holding = [pod for pod in pods if npus_of(pod["spec"])]
    known = all(_DEVICES in pod["metadata"].get("annotations", {}) and pod["status"].get("podIP") for pod in holding)
    if len(pods) < expected or not known or not holding:
        return _INITIALIZING
    holding.sort(
        key=lambda pod: (int(pod["metadata"]["annotations"].get(RANK, 0)), len(key_of(pod)[1]), key_of(pod)[1])
    )
    servers = []
    for rank, pod in enumerate(holding):
        given = json.loads(pod["metadata"]["annotations"][_DEVICES])
        devices = [
            each | {"rank_id": str(rank * len(given["devices"]) + at)} for at, each in enumerate(given["devices"])
        ]
        addresses = {
            "server_id": given["server_id"],
            "host_ip": given["host_ip"],
            "container_ip": pod["status"]["podIP"],
        }
        servers.append(addresses | {"device": devices})
    table: Json = {"status": "completed", "server_list": servers, "server_count": str(len(servers)), "version": "1.0"}
    if "sp-block" in job["metadata"].get("annotations", {}):
        for device in (device for server in servers for device in server["device"]):
            device["super_device_id"] = device["rank_id"]
        members = [{"server_id": server["server_id"]} for server in servers]
        table |= {"version": "1.2", "super_pod_list": [{"super_pod_id": "0", "server_list": members}]}
    return table
