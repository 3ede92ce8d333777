"""A node with all that it offers and all that its pods hold."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Mapping, Sequence

from ...base.fields import Object, dig
from ...jobs.amounts import Amounts, add_to, amounts_in
from ...nodes.node import NpuNode

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@dataclass
class Host:
    node: NpuNode
    allocatable: Amounts
    most: Amounts  # also counts the cards that are held back for now
    used: Amounts = field(default_factory=dict)
    holders: dict[str, list[str]] = field(default_factory=dict)  # "namespace/pod", by resource

    @classmethod
    def from_object(cls, node: Object) -> Host:
        capacity = amounts_in(dig(node, "status", "capacity"))
        allocatable = amounts_in(dig(node, "status", "allocatable")) or capacity
        devices = {resource: amount for resource, amount in capacity.items() if "/" in resource}
        return cls(NpuNode.from_object(node), allocatable, {**allocatable, **devices})

    @property
    def name(self) -> str:
        return self.node.name

    @property
    def is_full_of_pods(self) -> bool:
        return "pods" in self.allocatable and self.free("pods") < 1

    def hold(self, pod_name: str, requests: Amounts) -> None:
        add_to(self.used, {**requests, "pods": Decimal(1)})
        for resource in requests:
            self.holders.setdefault(resource, []).append(pod_name)

    def free(self, resource: str) -> Decimal:
        nothing = Decimal(0)
        return max(nothing, self.allocatable.get(resource, nothing) - self.used.get(resource, nothing))

    def is_selected_by(self, pod_spec: Mapping[str, Any]) -> bool:
        if not self.node.matches(pod_spec.get("nodeSelector") or {}):
            return False
        terms = dig(pod_spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
        return not terms or any(map(self._meets, terms))

    def _meets(self, term: Object) -> bool:
        by_labels = all_hold(term.get("matchExpressions") or [], self.node.labels)
        return by_labels and all_hold(term.get("matchFields") or [], {"metadata.name": self.name})


def all_hold(expressions: Sequence[Object], labels: Mapping[str, str]) -> bool:
    return all(_holds(expression, labels.get(expression.get("key", ""))) for expression in expressions)


def _holds(expression: Object, value: str | None) -> bool:
    operator, values = expression.get("operator"), expression.get("values") or []
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    try:
        difference = int(value or "") - int(values[0])
    except (IndexError, ValueError):
        return False
    return difference > 0 if operator == "Gt" else difference < 0
