"""What the Ascend device plugin says about cards, in its ConfigMaps and in annotations."""

from __future__ import annotations

import json
import re
from typing import Any, Mapping

from ..base.fields import Object, dig

NAMESPACE = "kube-system"
NAME_PREFIX = "mindx-dl-deviceinfo-"
GIVEN_CARDS = "huawei.com/AscendReal"
# Fault levels under which a card still works.
HARMLESS_LEVEL, WARNING_LEVEL = "NotHandleFault", "SubHealthFault"


def card_ids(listed: str | None) -> list[int]:
    """From "Ascend910-1,Ascend910-0"."""
    return sorted(int(number) for number in re.findall(r"-(\d{1,4})\s*(?:,|$)", str(listed or "")))


def stops_card(fault: Mapping[str, Any]) -> bool:
    return fault.get("level") not in (HARMLESS_LEVEL, WARNING_LEVEL)


def faults_in(config_map: Mapping[str, Any], resource: str) -> list[Object] | None:
    """None if the list cannot be read, which is not the same as having no fault."""
    lists = dig(parsed(dig(config_map, "data", "DeviceInfoCfg")), "DeviceInfo", "DeviceList")
    if not isinstance(lists, dict):
        return None
    detailed = parsed(lists.get(f"{resource}-Fault") or "[]", unreadable="?") or []
    if not isinstance(detailed, list) or not all(isinstance(fault, dict) for fault in detailed):
        return None
    faults = [
        {
            "npu": card,
            "type": fault.get("fault_type"),
            "level": fault.get("fault_level"),
            "code": fault.get("fault_code"),
        }
        for fault in detailed
        for card in card_ids(str(fault.get("npu_name")))
    ]
    explained = {fault["npu"] for fault in faults if stops_card(fault)}
    for suffix, fault_type in (("Unhealthy", "CardUnhealthy"), ("NetworkUnhealthy", "CardNetworkUnhealthy")):
        held_back = [card for card in card_ids(lists.get(f"{resource}-{suffix}")) if card not in explained]
        faults += [{"npu": card, "type": fault_type, "level": None, "code": None} for card in held_back]
    return faults


def port_addresses(node_annotations: Mapping[str, str]) -> dict[int, str]:
    cards = parsed(node_annotations.get("baseDeviceInfos"))
    listed = cards.items() if isinstance(cards, dict) else []
    return {card: dig(info, "IP") for name, info in listed for card in card_ids(name) if dig(info, "IP") is not None}


def super_pod_in(config_map: Mapping[str, Any] | None) -> Any:
    return dig(parsed(dig(config_map, "data", "DeviceInfoCfg")), "SuperPodID")


def parsed(text: Any, unreadable: Any = None) -> Any:
    try:
        return json.loads(text)
    except (TypeError, ValueError, RecursionError):
        return unreadable
