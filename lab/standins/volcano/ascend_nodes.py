"""The nodes that MindCluster's scheduler plugin refuses or prefers, and what it notes on a pod."""

from __future__ import annotations

import functools
import json
from collections import defaultdict

from lab.base.host import Json
from lab.infra.cluster import Cluster
from lab.standins.volcano.ascend_rules import FIRST_GENERATION, NpuJob
from lab.standins.volcano.placement import Board

RANK = "hccl/rankIndex"


class AscendNodes:
    """The nodes with what the device plugin and NodeD say of them, during one pass of the scheduler."""

    def __init__(self, cluster: Cluster, board: Board) -> None:
        self._cluster, self._board = cluster, board

    def free_npus(self, resource: str) -> int:
        listed = [name for name in self._board.nodes if resource in self._device_lists(name)]
        return int(sum(self._board.free[name][resource] for name in listed))

    def refusal(self, job: NpuJob, pod: Json, name: str) -> str | None:
        if self._is_unhealthy(name):
            return "node is unhealthy"
        if not job.resource or not job.npus_of(pod):
            return None
        if job.resource not in self._device_lists(name):
            return f"not has(or not same) {job.resource}"
        refusal = self._refusal_by_rules(job, name)
        return f"checkNodeNPUByTask : {refusal}" if refusal and not job.is_new else refusal

    def super_pod_nodes(self, job: NpuJob, fitting: list[str]) -> tuple[list[str], str | None]:
        """A node for each pod, in whole logical super-pods. Or else why there are not enough."""
        assert job.rules
        if len(fitting) < len(job.pods):
            return [], "select node failed by not enough node"
        size = max(1, job.block // job.rules.node_npus)
        members = defaultdict(list)
        for name in sorted(fitting):
            members[self._super_pod_of(name)].append(name)
        chosen = []
        for names in members.values():
            chosen += names[: len(names) - len(names) % size]
        if len(chosen) < len(job.pods):
            return [], f"select super pod failed, required {len(job.pods) // size}, total {len(chosen) // size}"
        return chosen[: len(job.pods)], None

    def _refusal_by_rules(self, job: NpuJob, name: str) -> str | None:
        if job.rules is None:
            return None
        labelled = self._board.nodes[name]["metadata"].get("labels", {}).get("accelerator-type", "module")
        if job.rules is FIRST_GENERATION and labelled != "module" and not job.is_new:
            return f"check Node {name} label [accelerator-type] Failed, value is {labelled}"
        if job.rules.in_super_pods and self._super_pod_of(name) < 0:
            return f"node {name} is not super-pod node or superPodID is not set"
        free = int(self._board.free[name][job.resource or ""])
        if free > job.rules.node_npus:
            return f"node npu top<[{' '.join(map(str, range(free)))}]> is invalid"
        return None

    def _super_pod_of(self, name: str) -> int:
        written = self._board.nodes[name]["metadata"].get("annotations", {}).get("superPodID")
        return int(written or self._device_info(name, "DeviceInfoCfg").get("SuperPodID", -1))

    def _is_unhealthy(self, name: str) -> bool:
        switch = self._device_info(name, "SwitchInfoCfg").get("NodeStatus")
        server = self._published("mindx-dl", f"mindx-dl-nodeinfo-{name}", "NodeInfo").get("NodeInfo", {})
        return switch == "UnHealthy" or server.get("NodeStatus") in ("UnHealthy", "PreSeparate")

    def _device_lists(self, name: str) -> Json:
        return self._device_info(name, "DeviceInfoCfg").get("DeviceInfo", {}).get("DeviceList") or {}

    def _device_info(self, name: str, key: str) -> Json:
        return self._published("kube-system", f"mindx-dl-deviceinfo-{name}", key)

    def _published(self, namespace: str, name: str, key: str) -> Json:
        config_map = self._cluster.get("configmaps", namespace, name) or {}
        return _parsed(config_map.get("data", {}).get(key, ""))


def annotations_for(job: NpuJob) -> dict[str, dict[str, str]]:
    """By pod name. The rank comes from the env plugin's variable; without it, ranks are given in no useful order."""
    ranks: dict[str, str] = {}
    for pod in job.pods:
        variables = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0].get("env", [])}
        rank = pod["metadata"].get("annotations", {}).get(RANK) or variables.get("VC_TASK_INDEX")
        if rank and rank not in ranks.values():
            ranks[pod["metadata"]["name"]] = rank
    taken = set(ranks.values())
    unused = [rank for rank in map(str, range(len(job.pods))) if rank not in taken]
    notes = {}
    for pod in job.pods:
        name = pod["metadata"]["name"]
        notes[name] = {RANK: ranks.get(name) or unused.pop(), "distributed-job": str(len(job.pods) > 1).lower()}
    return notes


@functools.lru_cache(maxsize=8192)
def _parsed(text: str) -> Json:
    try:
        found = json.loads(text)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
