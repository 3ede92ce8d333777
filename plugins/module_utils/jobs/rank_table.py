"""Reads a rank table (hccl.json), and the pod annotations that it is made from."""

from __future__ import annotations

import ipaddress
import json
import re
from collections import Counter
from typing import Any, Sequence

from ..base.fields import Object, dig
from ..base.text import clean, name_list
from .pod_template import npu_count, npus_of

_CONFIGURATIONS = (
    "ascend.kubectl.kubernetes.io/ascend-910-configuration",
    "ascend.kubectl.kubernetes.io/ascend-npu-configuration",
    "atlas.kubectl.kubernetes.io/ascend-910-configuration",
)
# What the device plugin writes for a card that has no address.
_NO_ADDRESS = ("", "-1", "0.0.0.0", "127.0.0.1")
_WITHOUT_ROCE = ("huawei.com/npu", "310")  # in the name of the resource: Ascend 950, and inference cards
_EID = re.compile(r"(0x)?[0-9A-Fa-f:]+")
_ADVICE = "Check the NPUs' own with npu_facts"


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
    holding = [pod for pod in pods if npus_of(pod["spec"])]
    version = str(table.get("version") or "1.0")
    if version == "2.0":
        return _rank_list_problem(table, holding)
    if version.startswith("1."):
        return _server_list_problem(table, holding)
    return f"has the version {version[:20]}, which cannot be checked"


def _server_list_problem(table: Object, pods: Sequence[Object]) -> str | None:
    servers = entries(table, "server_list")
    devices = [device for server in servers for device in entries(server, "device")]
    if str(table.get("server_count")) != str(len(servers)):
        return f"has server_count {table.get('server_count')} but lists {len(servers)} servers"
    return (
        _numbering_problem(devices, pods)
        or _address_problem(devices, _why_addresses_are_needed(table, pods))
        or _unlisted_cards(devices, pods, ("device_id", "device_ip"))
        or _stale_pod_addresses(servers, pods)
    )


def _rank_list_problem(table: Object, pods: Sequence[Object]) -> str | None:
    ranks = entries(table, "rank_list")
    if str(table.get("rank_count")) != str(len(ranks)):
        return f"has rank_count {table.get('rank_count')} but lists {len(ranks)} ranks"
    return _numbering_problem(ranks, pods) or _unlisted_cards(ranks, pods, ("device_id",)) or _level_problem(ranks)


def _numbering_problem(ranks: Sequence[Object], pods: Sequence[Object]) -> str | None:
    npus = sum(npu_count(pod["spec"]) for pod in pods)
    if len(ranks) != npus:
        return f"lists {len(ranks)} NPUs, but the pods have {npus}"
    listed = {str(rank.get("rank_id")) for rank in ranks}
    missing = [rank for rank in range(npus) if str(rank) not in listed]
    return f"lacks rank {name_list(missing)}" if missing else None


def _why_addresses_are_needed(table: Object, pods: Sequence[Object]) -> str | None:
    """HCCL's manual asks for device_ip only where the traffic goes over RoCE."""
    settings: set[str] = set()
    for pod in pods:
        if any(part in resource for resource in npus_of(pod["spec"]) for part in _WITHOUT_ROCE):
            return None
        for container in entries(pod["spec"], "containers"):
            settings.update(f"{one.get('name')}={one.get('value')}".upper() for one in entries(container, "env"))
    if "HCCL_INTRA_ROCE_ENABLE=1" in settings:
        return "with HCCL_INTRA_ROCE_ENABLE"
    if len(entries(table, "server_list")) < 2:
        return None
    super_pods = len(entries(table, "super_pod_list"))
    if super_pods == 1:
        return "with HCCL_INTER_HCCS_DISABLE" if "HCCL_INTER_HCCS_DISABLE=TRUE" in settings else None
    return "between super-pods" if super_pods else "between servers"


def _address_problem(devices: Sequence[Object], why_needed: str | None) -> str | None:
    seen, without = set(), []
    for device in devices:
        written = str(device.get("device_ip") or "")
        if written in _NO_ADDRESS:
            without.append(device["rank_id"])
            continue
        for part in written.split(","):  # a card may have several
            address = _ip_address(part)
            if not address:
                return f"has the device_ip {part[:50]}, which is no address. {_ADVICE}"
            if address in seen:
                return f"has the address {address} twice"
            seen.add(address)
    if without and why_needed:
        return f"has no address for rank {name_list(without)}, but {why_needed} HCCL needs one for RoCE. {_ADVICE}"
    return None


def _level_problem(ranks: Sequence[Object]) -> str | None:
    owners: dict[tuple[str, ...], Any] = {}
    for rank in ranks:
        if not entries(rank, "level_list"):
            return f"has no level_list for rank {rank['rank_id']}"
        for level in entries(rank, "level_list"):
            layer = str(level.get("net_layer"))
            for entry in entries(level, "rank_addr_list"):
                address, is_eid = str(entry.get("addr") or ""), str(entry.get("addr_type")).upper() == "EID"
                if address in _NO_ADDRESS or not address.strip("0:"):
                    continue
                if not (_EID.fullmatch(address) if is_eid else _ip_address(address)):
                    return f"has the addr {address[:50]} for rank {rank['rank_id']}, which is no address"
                # Above the first layer an IP address is that of a host's NIC, which cards may share.
                place = (layer, str(level.get("net_instance_id")), address)
                if (is_eid or layer == "0") and owners.setdefault(place, rank["rank_id"]) != rank["rank_id"]:
                    return f"has the address {address} twice"
    return None


def _ip_address(text: str) -> str | None:
    try:
        return str(ipaddress.ip_address(text.strip()))
    except ValueError:
        return None


def _unlisted_cards(devices: Sequence[Object], pods: Sequence[Object], keys: Sequence[str]) -> str | None:
    def card(device: Object) -> tuple[str, ...]:
        return tuple("" if device.get(key) is None else str(device[key]) for key in keys)

    # Counted, because the same ids recur on every node.
    unclaimed = Counter(card(device) for device in devices)
    for pod in pods:
        for device in configured_devices(pod) or []:
            unclaimed[card(device)] -= 1
            if unclaimed[card(device)] < 0:
                return f"does not list the cards of {pod['metadata']['name']}"
    return None


def _stale_pod_addresses(servers: Sequence[Object], pods: Sequence[Object]) -> str | None:
    listed = {str(server["container_ip"]) for server in servers if server.get("container_ip")}
    gone = listed - {dig(pod, "status", "podIP") for pod in pods}
    return f"names {name_list(sorted(gone))}, which is no pod's address" if gone else None
