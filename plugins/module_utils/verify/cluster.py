"""Checks of what every job needs: MindCluster's components, the nodes' labels and their NPUs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ..base.errors import InputError
from ..base.fields import Object, dig
from ..base.text import counted, name_list
from ..jobs.pods import is_leaving, is_ready, restarts_of
from ..nodes.faults import NodeFault
from ..nodes.hardware_labels import identify, labels_for
from ..nodes.node import NpuNode
from ..npu.device_plugin import stops_card
from ..npu.hardware import ACCELERATOR_TYPE
from .checks import Check, blocked, judged, needless

COMPONENT_CHECKS = ("device_plugin", "volcano", "operator", "npu_exporter")
_NEEDED_LABELS = ("accelerator", "workerselector")
_NEEDED_UP_TO_26_0 = ("accelerator", ACCELERATOR_TYPE, "host-arch", "workerselector")
# What the scheduler assumes of a node without that label.
_ASSUMED_LABELS = {ACCELERATOR_TYPE: "module"}


@dataclass(frozen=True)
class Component:
    name: str
    label: tuple[str, str]
    pod_names: tuple[str, ...]  # parts of its pods' names: Helm charts and old releases have other labels
    namespace: str | None = None  # where the label alone is too common


@dataclass(frozen=True)
class NodeState:
    node: NpuNode
    card_faults: Sequence[Object] | None  # None: the device plugin's report cannot be read
    node_faults: Sequence[NodeFault] = ()


COMPONENTS = (
    Component("device-plugin", ("name", "ascend-device-plugin-ds"), ("ascend-device-plugin", "ascend310")),
    Component("device-plugin", ("app", "huawei-npu-device-plugin"), ("huawei-npu-device-plugin",)),
    Component(
        "device-plugin", ("app.kubernetes.io/component", "hami-ascend-device-plugin"), ("hami-ascend-device-plugin",)
    ),
    Component("volcano-scheduler", ("app", "volcano-scheduler"), ("volcano-scheduler",)),
    Component("volcano-controller", ("app", "volcano-controller"), ("volcano-controllers",)),
    Component("ascend-operator", ("app", "controller-manager"), ("ascend-operator",), "mindx-dl"),
    Component("hccl-controller", ("app", "hccl-controller"), ("hccl-controller",)),
    Component("npu-exporter", ("app", "npu-exporter"), ("npu-exporter",)),
    Component("clusterd", ("app", "clusterd"), ()),
    Component("noded", ("app", "noded"), ()),
)


def component_pod(pod: Object) -> Object | None:
    """None for a pod of anything else."""
    metadata = pod["metadata"]
    for component in COMPONENTS:
        key, value = component.label
        labelled = dig(metadata, "labels", key) == value and component.namespace in (None, metadata["namespace"])
        is_system = any(word in metadata["namespace"] for word in ("system", "mindx", "exporter", "volcano"))
        if (labelled or (is_system and metadata["name"].startswith(component.pod_names))) and not is_leaving(pod):
            return {
                "component": component.name,
                "name": f"{metadata['namespace']}/{metadata['name']}",
                "node": pod["spec"].get("nodeName"),
                "ready": is_ready(pod),
                "restarts": restarts_of(pod),
            }
    return None


def check_components(pods: Sequence[Object], nodes: Sequence[NpuNode]) -> list[Check]:
    def of(*names: str) -> list[Object]:
        return [pod for pod in pods if pod["component"] in names]

    def one_ready(*names: str) -> list[str]:
        found = of(*names)
        if any(pod["ready"] for pod in found):
            return []
        return [
            f"{name_list(pod['name'] for pod in found)} is not ready" if found else f"no pod of {' or '.join(names)}"
        ]

    def on_each_node(name: str) -> list[str]:
        served = {pod["node"] for pod in of(name) if pod["ready"]}
        return one_ready(name) or [f"no ready {name} on {node.name}" for node in nodes if node.name not in served]

    volcano = one_ready("volcano-scheduler") + one_ready("volcano-controller")
    if nodes and not any(node.under_mindcluster for node in nodes):
        operator = needless("operator", "No node is under MindCluster, so nothing writes rank tables.")
    else:
        operator = judged(
            "operator", one_ready("ascend-operator", "hccl-controller"), "The writer of rank tables is ready."
        )
    return [
        judged("device_plugin", on_each_node("device-plugin"), "The device plugin is ready."),
        judged("volcano", volcano, "Volcano's scheduler and controller are ready."),
        operator,
        judged("npu_exporter", on_each_node("npu-exporter"), "NPU Exporter is ready.")
        if of("npu-exporter")
        else needless("npu_exporter", "NPU Exporter is not installed. Jobs run without it."),
    ]


def check_nodes(states: Sequence[NodeState]) -> list[Check]:
    nodes = [state.node for state in states]
    if not nodes:
        return [judged(name, ["no node offers an NPU"], "") for name in ("node_labels", "npus")]
    return [_check_labels([node for node in nodes if node.under_mindcluster]), _check_npus(states)]


def _check_labels(nodes: Sequence[NpuNode]) -> Check:
    if not nodes:
        return needless("node_labels", "The device plugin of these nodes needs no labels from us.")
    problems = [problem for node in nodes for problem in _label_problems(node)]
    return judged("node_labels", problems, f"{counted(len(nodes), 'node')} labelled for their hardware.")


def _check_npus(states: Sequence[NodeState]) -> Check:
    problems: list[str] = []
    warnings: list[str] = []
    uncounted: list[str] = []
    for state in states:
        node = state.node
        if node.ready and node.shared and not node.capacity:
            uncounted.append(node.name)
        else:
            problems += _npu_problems(node, state.card_faults or [])
        for fault in state.node_faults:
            (problems if fault.stops_node else warnings).append(fault.told_of(node.name))
    if uncounted and not problems:
        return blocked("npus", f"HAMi shares the cards of {name_list(uncounted)}, and has not listed them on the node.")
    free, capacity = sum(state.node.free for state in states), sum(state.node.capacity for state in states)
    warning = f" Warning: {name_list(warnings, 4)}." if warnings else ""
    return judged("npus", problems, f"{capacity} NPUs are allocatable, and {free} of them free.{warning}")


def describe_node(state: NodeState) -> Object:
    node, faults = state.node, state.card_faults
    return {
        "hardware": node.model.name if node.model else None,
        "ready": node.ready,
        "cordoned": node.cordoned,
        "labels": node.labels,
        "capacity": node.capacity,
        "allocatable": node.allocatable,
        "allocated": min(sum(node.holders.values()), node.capacity) if node.shared else sum(node.holders.values()),
        "free": node.free,
        "unhealthy": max(node.capacity - node.allocatable, len(_held_back(faults or []))),
        "faults": faults,
        "node_faults": [fault.as_result() for fault in state.node_faults],
        "resource": node.resource,
        "shared": node.shared,
        "holders": node.holders,
    }


def _held_back(faults: Sequence[Object]) -> list[int]:
    return sorted({fault["npu"] for fault in faults if stops_card(fault)})


def _label_problems(node: NpuNode) -> list[str]:
    try:
        wanted = labels_for(node, identify(node, {}), {})
    except InputError:  # hardware that we do not know still needs the labels that all models share
        wanted = {"accelerator": f"huawei-{node.resource.rpartition('/')[2]}", "workerselector": "dls-worker-node"}
    labels = {**_ASSUMED_LABELS, **node.labels}
    needed = list(_NEEDED_UP_TO_26_0 if node.needs_type_label else _NEEDED_LABELS)
    if ACCELERATOR_TYPE in node.labels and not node.needs_type_label:
        needed.append(ACCELERATOR_TYPE)  # it may be absent, but not wrong
    wrong = [f"{key}={wanted[key]}" for key in needed if key in wanted and labels.get(key) != wanted[key]]
    return [f"{node.name} lacks {' '.join(wrong)}"] if wrong else []


def _npu_problems(node: NpuNode, faults: Sequence[Object]) -> list[str]:
    if node.ready and node.unknown_resources:
        return [f"{node.name}: {node.why_no_cards.rstrip('.')}"]
    if not node.ready or not node.capacity:
        return [f"{node.name} {'offers no NPU' if node.ready else 'is not ready'}"]
    if _held_back(faults):
        return [f"{node.name} has a fault on NPU {name_list(_held_back(faults), 16)}"]
    if node.allocatable < node.capacity:
        return [f"{node.name} can allocate only {node.allocatable} of {node.capacity} NPUs"]
    return []
