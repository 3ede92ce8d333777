"""Pod objects for MindCluster's components, where the vendor's manifests put them. No container runs in them."""

from __future__ import annotations

from lab.base.host import Json
from lab.infra.cluster import all_of
from lab.infra.world import World

IDLE = "npuops-lab/idle"  # the kubelet leaves a pod with this label alone
# Namespace, name, label.
_ON_EVERY_NODE = (
    ("kube-system", "ascend-device-plugin-daemonset", {"name": "ascend-device-plugin-ds"}),
    ("npu-exporter", "npu-exporter", {"app": "npu-exporter"}),
)
_ONCE = (
    ("volcano-system", "volcano-scheduler", {"app": "volcano-scheduler"}),
    ("volcano-system", "volcano-controllers", {"app": "volcano-controller"}),
    ("mindx-dl", "ascend-operator-manager", {"app": "controller-manager"}),
    ("mindx-dl", "clusterd", {"app": "clusterd"}),
)


async def install(world: World) -> None:
    if not world.settings.components:
        return
    for namespace in ("npu-exporter", "mindx-dl", "volcano-system"):
        await world.cluster.create("namespaces", {"metadata": {"name": namespace}})
    placed = [(*each, node) for node in world.nodes for each in _ON_EVERY_NODE]
    placed += [(*each, node) for node in list(world.nodes)[:1] for each in _ONCE]
    await all_of(_add(world, *each) for each in placed)


async def _add(world: World, namespace: str, name: str, labels: Json, node: str) -> None:
    pod = {
        "metadata": {"name": f"{name}-{node}", "namespace": namespace, "labels": {**labels, IDLE: "true"}},
        "spec": {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": name, "image": name}]},
    }
    await world.cluster.create("pods", pod)
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    await world.cluster.patch("pods", pod, {"status": status}, "/status")
