"""Reads a rank table (hccl.json), and the pod annotations that it is made from."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, Sequence

from ..text import clean, some
from .shape import Object, dig
from .template import npu_count, npus_of

_CONFIGURATIONS = (
    "ascend.kubectl.kubernetes.io/ascend-910-configuration",
    "ascend.kubectl.kubernetes.io/ascend-npu-configuration",
    "atlas.kubectl.kubernetes.io/ascend-910-configuration",
)


def parse_object(text: Any) -> Object | None:
    """None for anything but a JSON object."""
    try:
        found = json.loads(clean(text)) if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def entries(holder: Any, key: str) -> list[Object]:
    listed = dig(holder, key)
    return [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []


def configured_devices(pod: Object) -> list[Object] | None:
    """None if the pod has no such annotation. One that cannot be read lists no device."""
    notes = pod["metadata"].get("annotations") or {}
    text = next((notes[key] for key in _CONFIGURATIONS if key in notes), None)
    return None if text is None else entries(parse_object(text), "devices")


def table_problem(text: Any, pods: Sequence[Object]) -> str | None:
    """Why the table does not describe exactly these pods."""
    table = parse_object(text)
    if table is None:
        return "is not a JSON object"
    if table.get("status") != "completed":
        return f"is {table.get('status') or 'without a status'}, not completed"
    servers, holding = entries(table, "server_list"), [pod for pod in pods if npus_of(pod["spec"])]
    devices = [device for server in servers for device in entries(server, "device")]
    npus = sum(npu_count(pod["spec"]) for pod in holding)
    if str(table.get("server_count")) != str(len(servers)):
        return f"has server_count {table.get('server_count')} but lists {len(servers)} servers"
    if len(devices) != npus:
        return f"lists {len(devices)} NPUs, but the pods have {npus}"
    missing = sorted(set(map(str, range(npus))) - {str(device.get("rank_id")) for device in devices}, key=int)
    if missing:
        return f"lacks rank {some(missing)}"
    addresses = Counter(str(device["device_ip"]) for device in devices if device.get("device_ip"))
    if addresses and max(addresses.values()) > 1:
        return f"has the address {addresses.most_common(1)[0][0]} twice"
    return _mismatch(servers, devices, holding)


def _mismatch(servers: Sequence[Object], devices: Sequence[Object], pods: Sequence[Object]) -> str | None:
    def card(device: Object) -> tuple[str, str]:
        return str(device.get("device_id")), str(device.get("device_ip") or "")

    listed = {card(device) for device in devices}
    for pod in pods:
        if not {card(device) for device in configured_devices(pod) or []} <= listed:
            return f"does not list the cards of {pod['metadata']['name']}"
    gone = {str(s["container_ip"]) for s in servers if s.get("container_ip")} - {
        dig(p, "status", "podIP") for p in pods
    }
    return f"names {some(sorted(gone))}, which is no pod's address" if gone else None
