"""How many cards a node offers, whichever device plugin it runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

from ..base.fields import Object, dig
from ..npu.device_plugin import parsed
from ..npu.resource_names import DEFAULT_RESOURCE, HAMI_RESOURCE, NPU_RESOURCES, is_part_of_a_card

_HAMI_CARDS = "hami.io/node-register-"


@dataclass(frozen=True)
class Offer:
    resource: str
    capacity: int
    allocatable: int
    shared: bool = False
    unknown_resources: tuple[str, ...] = ()


def offer_of(node: Object, wanted: str | None = None) -> Offer:
    capacity = dig(node, "status", "capacity") or {}
    allocatable = dig(node, "status", "allocatable") or capacity
    annotations = node["metadata"].get("annotations") or {}
    offered = [name for name in capacity if "/" in name and _count(capacity, name)]

    for name in offered:
        listed = annotations.get(_HAMI_CARDS + name.rpartition("/")[2])
        if HAMI_RESOURCE.fullmatch(name) or (listed and name in NPU_RESOURCES):
            return _shared_by_hami(name, parsed(listed))
    for name in (wanted, *NPU_RESOURCES):
        if name and name in offered:
            return Offer(name, _count(capacity, name), _count(allocatable, name))

    unknown = tuple(name for name in offered if name.startswith("huawei.com/") and not is_part_of_a_card(name))
    # A plugin that has stopped leaves its resource behind with a count of 0.
    left_behind = next((name for name in NPU_RESOURCES if name in capacity), DEFAULT_RESOURCE)
    return Offer(left_behind, 0, 0, unknown_resources=unknown)


def _shared_by_hami(resource: str, listed: Any) -> Offer:
    """Its capacity counts slices. Only its annotation lists the cards, and leaves out a `health` that is false."""
    cards = listed if isinstance(listed, list) else []
    healthy = [card for card in cards if dig(card, "health")]
    return Offer(resource, len(cards), len(healthy), shared=True)


def _count(amounts: Mapping[str, Any], resource: str) -> int:
    """Kubernetes writes 1000 as 1k, which is no count of cards."""
    written = str(amounts.get(resource, 0))
    return int(written) if written.isdecimal() else 0
