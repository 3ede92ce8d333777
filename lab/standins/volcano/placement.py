"""Which node a pod fits on, by Kubernetes' rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

from lab.base.host import Json
from lab.base.resources import quantity, requests_of

ASCEND_PLUGIN = "volcano-npu"
# The Ascend plugin's reason to refuse a node, by its name.
PluginCheck = Callable[[str], str | None]


class Misfit(NamedTuple):
    text: str
    plugin: str | None = None


class Board:
    """The nodes and the pods on them, during one pass of the scheduler."""

    def __init__(self, nodes: Iterable[Json], placed: Iterable[Json], claims: Collection[Any] = ()) -> None:
        self._claims = claims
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

    def find(self, pod: Json, plugin: PluginCheck | None) -> tuple[str | None, dict[str, Misfit]]:
        """The first node that fits, or else why each one does not."""
        misfits = {}
        for name in self.nodes:
            misfit = self.misfit(pod, name, plugin)
            if not misfit:
                return name, {}
            misfits[name] = misfit
        return None, misfits

    def misfit(self, pod: Json, name: str, plugin: PluginCheck | None) -> Misfit | None:
        """In the real order: resources, the Ascend plugin, and only then selectors and taints."""
        free = self.free[name]
        for resource, amount in requests_of(pod["spec"]).items():
            if resource != "pods" and amount > free[resource]:
                return Misfit(f"Insufficient {resource}")
        if plugin and (refusal := plugin(name)):
            return Misfit(refusal, ASCEND_PLUGIN)
        if free["pods"] < 1:
            return Misfit("node(s) pod number exceeded")
        return _refusal(pod, self.nodes[name]) or self._conflict(pod, name) or self._missing_claim(pod)

    def _missing_claim(self, pod: Json) -> Misfit | None:
        namespace = pod["metadata"]["namespace"]
        for volume in pod["spec"].get("volumes", []):
            claim = volume.get("persistentVolumeClaim", {}).get("claimName")
            if claim and (namespace, claim) not in self._claims:
                text = f'looking up PVC {namespace}/{claim}: persistentvolumeclaim "{claim}" not found'
                return Misfit(text, "NodeVolumeLimits")
        return None

    def _conflict(self, pod: Json, name: str) -> Misfit | None:
        if any(_host_ports(pod) & _host_ports(other) for other in self._pods[name]):
            return Misfit("node(s) didn't have free ports for the requested pod ports", "NodePorts")
        for term in _required(pod["spec"], "podAntiAffinity") or []:
            for other in self._neighbours(name, term["topologyKey"]):
                namespaces = term.get("namespaces") or [pod["metadata"]["namespace"]]
                if other["metadata"]["namespace"] in namespaces and _selects(term.get("labelSelector"), other):
                    return Misfit("node(s) didn't match pod anti-affinity rules", "InterPodAffinity")
        return None

    def _neighbours(self, name: str, key: str) -> list[Json]:
        if key == "kubernetes.io/hostname":
            return self._pods[name]
        domains = {each: node["metadata"].get("labels", {}).get(key) for each, node in self.nodes.items()}
        return [pod for each in domains if domains[each] and domains[each] == domains[name] for pod in self._pods[each]]


def _is_ready(node: Json) -> bool:
    return all(each["status"] == "True" for each in node["status"].get("conditions", []) if each["type"] == "Ready")


def _required(spec: Json, kind: str) -> Any:
    return spec.get("affinity", {}).get(kind, {}).get("requiredDuringSchedulingIgnoredDuringExecution")


def _node_terms(spec: Json) -> list[Json]:
    return (_required(spec, "nodeAffinity") or {}).get("nodeSelectorTerms", [])


def _refusal(pod: Json, node: Json) -> Misfit | None:
    terms = _node_terms(pod["spec"])
    labels, tolerations = node["metadata"].get("labels", {}), pod["spec"].get("tolerations", [])
    cordon = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    if node["spec"].get("unschedulable") and not _tolerates(tolerations, cordon):
        return Misfit("node(s) were unschedulable", "NodeUnschedulable")
    fields = {"metadata.name": node["metadata"]["name"]}
    has_affinity = not terms or any(
        term and _hold(term.get("matchExpressions", []), labels) and _hold(term.get("matchFields", []), fields)
        for term in terms
    )
    if not has_affinity or not pod["spec"].get("nodeSelector", {}).items() <= labels.items():
        return Misfit("node(s) didn't match Pod's node affinity/selector", "NodeAffinity")
    for taint in node["spec"].get("taints", []):
        if taint["effect"] != "PreferNoSchedule" and not _tolerates(tolerations, taint):
            text = f"node(s) had untolerated taint {{{taint['key']}: {taint.get('value', '')}}}"
            return Misfit(text, "TaintToleration")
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
