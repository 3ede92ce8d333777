"""What a Kubernetes node offers, and whether a pod may use it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Iterable, Mapping, Sequence

from ..npu.hardware import DEFAULT_RESOURCE, NPU_RESOURCES, Model, model_of_labels
from .shape import Object, dig

CORDON_TAINT = "node.kubernetes.io/unschedulable"


@dataclass
class NpuNode:
    name: str
    labels: dict[str, str]
    annotations: dict[str, str]
    taints: list[Object]
    ready: bool
    cordoned: bool
    address: str | None
    resource: str
    capacity: int
    allocatable: int
    holders: dict[str, int] = field(default_factory=dict)  # NPUs by "namespace/pod"

    @classmethod
    def from_object(cls, node: Object) -> NpuNode:
        status, metadata = node.get("status") or {}, node["metadata"]
        capacity = status.get("capacity") or {}
        resource = next((name for name in NPU_RESOURCES if int(capacity.get(name, 0))), DEFAULT_RESOURCE)
        addresses = [entry["address"] for entry in status.get("addresses") or [] if entry["type"] == "InternalIP"]
        return cls(
            name=metadata["name"],
            labels=metadata.get("labels") or {},
            annotations=metadata.get("annotations") or {},
            taints=dig(node, "spec", "taints") or [],
            ready=any(c["type"] == "Ready" and c["status"] == "True" for c in status.get("conditions") or []),
            cordoned=bool(dig(node, "spec", "unschedulable")),
            address=addresses[0] if addresses else None,
            resource=resource,
            capacity=int(capacity.get(resource, 0)),
            allocatable=int((status.get("allocatable") or capacity).get(resource, 0)),
        )

    @property
    def has_npus(self) -> bool:
        """A node whose device plugin is down offers none, but keeps its label."""
        return bool(self.capacity) or self.labels.get("accelerator", "").startswith("huawei-")

    @property
    def free(self) -> int:
        return max(0, self.allocatable - sum(self.holders.values()))

    @property
    def model(self) -> Model | None:
        return model_of_labels(self.labels, self.capacity)

    def obstacle(self, tolerations: Sequence[Mapping[str, Any]]) -> str | None:
        """Why the scheduler gives this node no pod with these tolerations."""
        if not self.ready:
            return "not ready"
        if self.cordoned and not tolerates(tolerations, {"key": CORDON_TAINT, "effect": "NoSchedule"}):
            return "cordoned"
        for taint in self.taints:
            if taint["effect"] != "PreferNoSchedule" and not tolerates(tolerations, taint):
                return f"tainted {taint['key']}:{taint['effect']}"
        return None

    def matches(self, selector: Mapping[str, str]) -> bool:
        return all(self.labels.get(key) == value for key, value in selector.items())


def tolerates(tolerations: Iterable[Mapping[str, Any]], taint: Mapping[str, Any]) -> bool:
    return any(
        toleration.get("effect") in (None, "", taint["effect"])
        and toleration.get("key") in (None, "", taint["key"])
        and (toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or ""))
        for toleration in tolerations
    )
