"""Kubernetes quantities: what a pod asks for, and how to say it."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any, Dict, Mapping

from ..base.fields import dig
from ..npu.resource_names import HAMI_RESOURCE, is_part_of_a_card

Amounts = Dict[str, Decimal]  # by resource name

_QUANTITY = re.compile(
    r"([0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:[eE]([-+]?[0-9]{1,2})|([numkMGTPE]|[KMGTPE]i))?"
)
_IN_BYTES = {"memory": "memory", "ephemeral-storage": "local storage"}


def amount_of(quantity: Any) -> Decimal | None:
    match = _QUANTITY.fullmatch(str(quantity))
    if not match:
        return None
    number, exponent, unit = Decimal(match.group(1)), match.group(2), match.group(3)
    if not unit:
        return number * Decimal(10) ** int(exponent or 0)
    if unit.endswith("i"):
        return number * Decimal(1024) ** " KMGTPE".index(unit[0])
    return number * Decimal(1000) ** ("num kMGTPE".index(unit) - 3)


def amounts_in(quantities: Mapping[str, Any] | None) -> Amounts:
    amounts = {}
    for resource, quantity in (quantities or {}).items():
        amount = amount_of(quantity)
        if amount is not None:
            amounts[resource] = amount
    return amounts


def add_to(total: Amounts, more: Mapping[str, Decimal], times: int = 1) -> None:
    for resource, amount in more.items():
        total[resource] = total.get(resource, Decimal(0)) + amount * times


def requests_of(pod_spec: Mapping[str, Any]) -> Amounts:
    """As the scheduler counts: init containers run one by one, before the others."""
    total: Amounts = {}
    for container in pod_spec.get("containers") or []:
        add_to(total, _asked(container))
    for container in pod_spec.get("initContainers") or []:
        for resource, amount in _asked(container).items():
            total[resource] = max(total.get(resource, amount), amount)
    return {resource: amount for resource, amount in total.items() if amount}


def is_npu(resource: str) -> bool:
    """Whether it counts whole cards. A site may have given them a name of its own."""
    return resource.startswith("huawei.com/") and not (is_part_of_a_card(resource) or HAMI_RESOURCE.fullmatch(resource))


def number_of(resource: str, amount: Decimal) -> str:
    """Such as 0.5, or 1.5Ti."""
    unit = ""
    if resource in _IN_BYTES:
        for larger in ("Ki", "Mi", "Gi", "Ti"):
            if amount >= 1024:
                amount, unit = amount / 1024, larger
    return f"{amount:.3f}".rstrip("0").rstrip(".") + unit


def told_amount(resource: str, amount: Decimal) -> str:
    """Such as "8 NPUs", or "16Ti of memory"."""
    noun = "NPU" if is_npu(resource) else {"cpu": "CPU", "pods": "pod"}.get(resource)
    if noun:
        return f"{number_of(resource, amount)} {noun}{'' if amount == 1 else 's'}"
    return f"{number_of(resource, amount)} of {_IN_BYTES.get(resource, resource)}"


def told_amounts(amounts: Mapping[str, Decimal]) -> str:
    return " and ".join(told_amount(resource, amount) for resource, amount in amounts.items())


def _asked(container: Mapping[str, Any]) -> Amounts:
    """A limit stands in for a missing request."""
    return {**amounts_in(dig(container, "resources", "limits")), **amounts_in(dig(container, "resources", "requests"))}
