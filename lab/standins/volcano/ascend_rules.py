"""Which rules of MindCluster's scheduler plugin a job picks, and the jobs that they refuse."""

from __future__ import annotations

from dataclasses import dataclass

from lab.base.host import Json
from lab.base.resources import quantity, requests_of
from lab.infra.cluster import key_of
from lab.standins.volcano.plugins import TASK

ASCEND_910 = "huawei.com/Ascend910"
ASCEND_950 = "huawei.com/npu"
RESOURCES = (ASCEND_910, ASCEND_950, "huawei.com/Ascend310", "huawei.com/Ascend310P")
SUPER_POD_NODES = 48


@dataclass(frozen=True)
class Rules:
    node_npus: int  # a node with more free cards than this is refused
    odd_ones_out: tuple[int, ...] = ()  # counts below that which a pod may not ask for
    is_a3: bool = False
    in_super_pods: bool = False


@dataclass(frozen=True)
class Refusal:
    reason: str  # written from 26.0
    message: str


FIRST_GENERATION = Rules(8, (3, 5, 6, 7))
_BY_TYPE = {
    "module": FIRST_GENERATION,
    "half": Rules(4, (3,)),
    "card": Rules(8),
    "module-910b-8": Rules(8),
    "module-910b-16": Rules(16, (9, 11, 13, 15)),
    "module-a3-16": Rules(16, is_a3=True),
    "module-a3-16-super-pod": Rules(16, is_a3=True, in_super_pods=True),
}
_BY_POLICY = {
    "chip4-node8": FIRST_GENERATION,
    "chip4-node4": _BY_TYPE["half"],
    "chip1-node2": _BY_TYPE["card"],
    "chip8-node8": _BY_TYPE["module-910b-8"],
    "chip8-node16": _BY_TYPE["module-910b-16"],
    "chip2-node16": _BY_TYPE["module-a3-16"],
    "chip2-node16-sp": _BY_TYPE["module-a3-16-super-pod"],
}
_NEW_BY_TYPE = {**_BY_TYPE, "module-a3-8-super-pod": Rules(8, is_a3=True, in_super_pods=True)}
_NEW_BY_POLICY = {
    **_BY_POLICY,
    "chip2-node8": _BY_TYPE["module-a3-16"],
    "chip2-node8-sp": _NEW_BY_TYPE["module-a3-8-super-pod"],
    "chip1-node8": Rules(8),
    "chip4-node8": Rules(8),
    "chip1-node16": Rules(16),
    "chip4-node16": Rules(16),
    "chip8-node8-sp": Rules(8, in_super_pods=True),
    "chip8-node8-ra64-sp": Rules(8, in_super_pods=True),
}


class NpuJob:
    """A PodGroup as the plugin sees it. `resource` is None if the job is not the plugin's business."""

    def __init__(self, group: Json, pods: list[Json], is_new: bool) -> None:
        least = group["spec"].get("minResources", {})
        self.name = "/".join(map(str, key_of(group)))
        self.resource = next((name for name in RESOURCES if quantity(least.get(name, 0))), None)
        # The total is that of minResources, so it shrinks with minAvailable. The count of pods does not.
        self.total = int(quantity(least.get(self.resource, 0)))
        self.all_pods = pods
        self.pods = [pod for pod in pods if self.npus_of(pod)]
        # No plugin before 26.0 knows Ascend 950.
        self.is_new = is_new or self.resource == ASCEND_950
        self._annotations = group["metadata"].get("annotations", {})
        self.rules = self._pick_rules()

    def npus_of(self, pod: Json) -> int:
        return int(requests_of(pod["spec"]).get(self.resource or "", 0))

    @property
    def block(self) -> int:
        """NPUs in a logical super-pod."""
        written = self._annotations.get("sp-block", "")
        block = int(written) if written.isdigit() else 0
        return block or (self.total if self.is_new else 0)

    def refusals(self) -> list[Refusal]:
        if self.resource == ASCEND_950 and "huawei.com/schedule_policy" not in self._annotations:
            return [
                Refusal("NotSupportPolicy", f"volcano-npu validNPUJob fail by job<{self.name}> policyHandler is nil")
            ]
        if self.rules is None:
            return []
        if self.rules.in_super_pods:
            refusal = self._block_refusal(self.rules) or self._super_pod_refusal(self.rules)
        elif self.rules.is_a3:
            refusal = self._a3_refusal()
        else:
            return self._count_refusals(self.rules)
        return [refusal] if refusal else []

    def _pick_rules(self) -> Rules | None:
        """None for an unknown accelerator-type: the plugin then checks nothing."""
        if self.resource not in (ASCEND_910, ASCEND_950) or not self.pods:
            return None
        by_policy, by_type = (_NEW_BY_POLICY, _NEW_BY_TYPE) if self.is_new else (_BY_POLICY, _BY_TYPE)
        policy = self._annotations.get("huawei.com/schedule_policy")
        selected = self.pods[0]["spec"].get("nodeSelector", {}).get("accelerator-type", "module")
        if policy in by_policy:
            return by_policy[policy]
        if "sp-block" in self._annotations:
            has_own_rules = selected in by_type and by_type[selected].in_super_pods
            return by_type[selected if has_own_rules else "module-a3-16-super-pod"]
        return by_type.get("card" if "card" in selected else selected)

    def _count_refusals(self, rules: Rules) -> list[Refusal]:
        refusals = []
        for pod in self.pods:
            count = self.npus_of(pod)
            if count <= rules.node_npus and count not in rules.odd_ones_out:
                continue
            if self.is_new:
                banned = " ".join(f"{each}:{{}}" for each in rules.odd_ones_out)
                message = (
                    f"expected: job<{self.name}> req npu num should small than {rules.node_npus}, and not in "
                    f"map[{banned}], actual: task<{pod['metadata']['annotations'][TASK]}> req npu: {count}, "
                )
            else:
                message = f"job<{self.name}>-task<{pod['metadata']['name']}> req npu num<{count}> is invalid"
            refusals.append(_bad_request(message))
        return refusals

    def _a3_refusal(self) -> Refusal | None:
        but_one = "except for single task job can request single npu"
        if self.total == 1:
            return None if len(self.pods) == 1 else _bad_request("only single task job can request single npu")
        if self.total % 2:
            return _bad_request(f"{but_one}, job require npu num [2, 4, 6, 8, 10, 12, 14, 16], instead of {self.total}")
        for count in self._counts_checked():
            if count not in range(2, 17, 2):
                rule = "npu num required by task in a3\u00d716 job must be 2n, and <= 16"
                return _bad_request(f"{but_one}, {rule}, instead of {count}")
        return None

    def _block_refusal(self, rules: Rules) -> Refusal | None:
        block, size = self.block, rules.node_npus
        if not block:
            return Refusal("InvalidArgument", "sp-block(0) is invalid")
        if block % size and not (block < size and block == self.total):
            return Refusal("InvalidArgument", f"sp-block({block}) is not mutiple of node npu ({size})")
        if block // size > SUPER_POD_NODES:
            nodes = f"{block}/{size}={block // size}"
            return _bad_request(f"sp-block({nodes}) is bigger than size of super-pod({SUPER_POD_NODES})")
        return None

    def _super_pod_refusal(self, rules: Rules) -> Refusal | None:
        if len(self.pods) == 1:
            return self._lone_pod_refusal(rules)
        if self.total % self.block:
            return _bad_request(f"distributed super-pod job require npu({self.total}) should be multiple of sp-block")
        for count in self._counts_checked():
            if count != rules.node_npus:
                return _bad_request(f"distributed job require npu {rules.node_npus}, instead of {count}")
        return None

    def _lone_pod_refusal(self, rules: Rules) -> Refusal | None:
        job = "standalone super-pod job" if self.is_new else "single super-pod job"
        if self.total > rules.node_npus or (rules.is_a3 and self.total > 1 and self.total % 2):
            return _bad_request(f"{job} require npu [1, 2*n], instead of {self.total}")
        if self.total == self.block:
            return None
        if self.is_new:
            return _bad_request(
                f"the sp-block<{self.block}> in annotations of {job} should equal to required npu num<{self.total}>"
            )
        return _bad_request(f"{job} sp-block annotation should equal require npu num")

    def _counts_checked(self) -> list[int]:
        """On A3 a pod without NPUs is refused too, unless it is marked."""
        counts = []
        for pod in self.all_pods:
            notes = pod["metadata"].get("annotations", {})
            is_excused = notes.get(TASK) == "scheduler" or notes.get("huawei.com/skip-ascend-plugin") == "enabled"
            if self.npus_of(pod) or not is_excused:
                counts.append(self.npus_of(pod))
        return counts


def _bad_request(message: str) -> Refusal:
    return Refusal("InvalidResourceRequest", message)
