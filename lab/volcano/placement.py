"""Which node a pod fits on: Kubernetes' rules, and those of MindCluster's Ascend plugin."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from lab.host import Json
from lab.resources import NPU_PREFIX, npus_of, quantity, requests_of

_TO_8, _EVEN = set(range(1, 9)), set(range(2, 17, 2))
# By accelerator-type, the NPUs that a pod may ask for.
_ALLOWED_COUNTS = {
    "module": {1, 2, 4, 8},
    "half": {1, 2, 4},
    "card": _TO_8,
    "card-910b-2": _TO_8,
    "module-910b-8": _TO_8,
    "module-910b-16": _TO_8 | _EVEN,
    "module-a3-16": _EVEN | {1},
    "module-a3-16-super-pod": _EVEN | {1},
}
_POLICIES = {
    "chip4-node8": "module",
    "chip8-node8": "module-910b-8",
    "chip8-node16": "module-910b-16",
    "chip2-node16": "module-a3-16",
    "chip2-node16-sp": "module-a3-16-super-pod",
}
_ASCEND_910 = f"{NPU_PREFIX}Ascend910"


class Board:
    """The nodes and the pods on them, during one pass of the scheduler."""

    def __init__(self, nodes: Iterable[Json], placed: Iterable[Json]) -> None:
        self.nodes = {node["metadata"]["name"]: node for node in nodes if _is_ready(node)}
        self.free: dict[str, dict[str, float]] = {
            name: defaultdict(
                float, {key: quantity(value) for key, value in node["status"].get("allocatable", {}).items()}
            )
            for name, node in self.nodes.items()
        }
        self.total = self.all_free()
        self._pods: dict[str, list[Json]] = defaultdict(list)
        for pod in placed:
            if pod["spec"]["nodeName"] in self.nodes:
                self.put(pod, pod["spec"]["nodeName"])

    def all_free(self) -> dict[str, float]:
        total: dict[str, float] = defaultdict(float)
        for free in self.free.values():
            for resource, amount in free.items():
                total[resource] += amount
        return total

    def put(self, pod: Json, node: str) -> None:
        self._pods[node].append(pod)
        for resource, amount in requests_of(pod["spec"]).items():
            self.free[node][resource] -= amount

    def take_back(self, pod: Json, node: str) -> None:
        self._pods[node].remove(pod)
        for resource, amount in requests_of(pod["spec"]).items():
            self.free[node][resource] += amount

    def find(self, pod: Json, ascend_type: str | None) -> tuple[str | None, Counter[str]]:
        """The first node that fits, or else how many nodes refuse for each reason."""
        reasons: Counter[str] = Counter()
        requests, terms = requests_of(pod["spec"]), _node_terms(pod["spec"])
        for name, node in self.nodes.items():
            reason = self._shortage(name, requests) or _refusal(pod, terms, node) or self._conflict(pod, name)
            labelled = node["metadata"].get("labels", {}).get("accelerator-type", "module")
            if not reason and ascend_type == "module" != labelled and _ASCEND_910 in requests:
                reason = f"check Node {name} label [accelerator-type] Failed, value is {labelled}"
            if not reason:
                return name, reasons
            reasons[reason] += 1
        return None, reasons

    def _shortage(self, name: str, requests: dict[str, float]) -> str | None:
        free = self.free[name]
        for resource, amount in requests.items():
            if amount > free[resource]:
                return "node(s) pod number exceeded" if resource == "pods" else f"Insufficient {resource}"
        return None

    def _conflict(self, pod: Json, name: str) -> str | None:
        if any(_host_ports(pod) & _host_ports(other) for other in self._pods[name]):
            return "node(s) didn't have free ports for the requested pod ports"
        for term in _required(pod["spec"], "podAntiAffinity") or []:
            for other in self._neighbours(name, term["topologyKey"]):
                namespaces = term.get("namespaces") or [pod["metadata"]["namespace"]]
                if other["metadata"]["namespace"] in namespaces and _selects(term.get("labelSelector"), other):
                    return "node(s) didn't match pod anti-affinity rules"
        return None

    def _neighbours(self, name: str, key: str) -> list[Json]:
        if key == "kubernetes.io/hostname":
            return self._pods[name]
        domains = {each: node["metadata"].get("labels", {}).get(key) for each, node in self.nodes.items()}
        return [pod for each in domains if domains[each] and domains[each] == domains[name] for pod in self._pods[each]]


def ascend_rules(group: Json, pods: list[Json]) -> tuple[str | None, str | None]:
    """The accelerator-type whose rules the job picks, and why the Ascend plugin refuses the job, if it does."""
    annotations, name = group["metadata"].get("annotations", {}), group["metadata"]["name"]
    asking = [pod for pod in pods if _ASCEND_910 in requests_of(pod["spec"])]
    picked = _POLICIES.get(annotations.get("huawei.com/schedule_policy", ""))
    picked = picked or ("module-a3-16-super-pod" if "sp-block" in annotations else None)
    kinds = {picked or pod["spec"].get("nodeSelector", {}).get("accelerator-type", "module") for pod in asking}
    if not kinds:
        return None, None
    kind = kinds.pop()
    if kinds or kind not in _ALLOWED_COUNTS:
        return None, "policyHandler is nil"
    for pod in asking:
        count = npus_of(pod["spec"])
        if "a3" in kind and count not in _ALLOWED_COUNTS[kind]:
            return kind, f"job<{name}> req npu num<{count}> is invalid, must be 2n, and <= 16"
        if "a3" in kind and count == 1 and len(pods) > 1:
            return kind, "only single task job can request single npu"
        if kind.endswith("super-pod") and len(pods) > 1 and count != 16:
            return kind, f"distributed job require npu 16, instead of {count}"
        if count not in _ALLOWED_COUNTS[kind]:
            return kind, f"job<{name}>-task<{pod['metadata']['name']}> req npu num<{count}> is invalid"
    return kind, None


def _is_ready(node: Json) -> bool:
    return all(each["status"] == "True" for each in node["status"].get("conditions", []) if each["type"] == "Ready")


def _required(spec: Json, kind: str) -> Any:
    return spec.get("affinity", {}).get(kind, {}).get("requiredDuringSchedulingIgnoredDuringExecution")


def _node_terms(spec: Json) -> list[Json]:
    return (_required(spec, "nodeAffinity") or {}).get("nodeSelectorTerms", [])


def _refusal(pod: Json, terms: list[Json], node: Json) -> str | None:
    labels, tolerations = node["metadata"].get("labels", {}), pod["spec"].get("tolerations", [])
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    if node["spec"].get("unschedulable") and not _tolerates(tolerations, cordon):
        return "node(s) were unschedulable"
    fields = {"metadata.name": node["metadata"]["name"]}
    has_affinity = not terms or any(
        term and _hold(term.get("matchExpressions", []), labels) and _hold(term.get("matchFields", []), fields)
        for term in terms
    )
    if not has_affinity or not pod["spec"].get("nodeSelector", {}).items() <= labels.items():
        return "node(s) didn't match Pod's node affinity/selector"
    for taint in node["spec"].get("taints", []):
        if taint["effect"] != "PreferNoSchedule" and not _tolerates(tolerations, taint):
            return f"node(s) had untolerated taint {{{taint['key']}: {taint.get('value', '')}}}"
    return None


def _tolerates(tolerations: list[Json], taint: Json) -> bool:
    return any(
        each.get("key", taint["key"]) == taint["key"]
        and each.get("effect", taint["effect"]) == taint["effect"]
        and (each.get("operator") == "Exists" or each.get("value") == taint.get("value"))
        for each in tolerations
    )


def _selects(selector: Json | None, pod: Json) -> bool:
    labels = pod["metadata"].get("labels", {})
    if selector is None:
        return False
    return selector.get("matchLabels", {}).items() <= labels.items() and _hold(
        selector.get("matchExpressions", []), labels
    )


def _hold(expressions: list[Json], labels: dict[str, str]) -> bool:
    def holds(key: str, operator: str, values: Sequence[str] = ()) -> bool:
        if operator in ("Gt", "Lt"):
            sign = 1 if operator == "Gt" else -1
            return labels.get(key, "").isdigit() and all(sign * (int(labels[key]) - int(each)) > 0 for each in values)
        found = labels.get(key) in values if operator.endswith("In") else key in labels
        return found == (operator in ("In", "Exists"))

    return all(holds(**expression) for expression in expressions)


def _host_ports(pod: Json) -> set[int]:
    return {
        port["hostPort"] for each in pod["spec"]["containers"] for port in each.get("ports", []) if "hostPort" in port
    }
