"""Which NPUs a container may have, and whether it got them."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from ...base.errors import InputError, NpuOpsError
from ...base.option_values import parse_npu_ids
from ...base.text import counted, name_list
from ...docker.client import Container, npus_of
from ...npu.collect import gather
from ...npu.facts import BUSY, OK, Facts, holders_of
from ...npu.hardware import card_groups, model_named
from ...shell.script import Shell

ALL = "all"
# Idle chips hold up to 3.5 GB. This only matters with a driver that lists no processes.
_IDLE_MB = 5000


def parse_npus(value: Any) -> str | int | list[int]:
    """ALL, a count, or physical ids. A lone number is a count, also as text from -e."""
    text = str(value).strip().lower()
    if text == ALL:
        return ALL
    if not re.fullmatch(r"-?[0-9]{1,9}", text):
        return parse_npu_ids(value, "npus")
    if int(text) < 1:
        raise InputError(f"npus is {text}, but a lone number is a count. For NPU 0 alone, write [0].")
    return int(text)


def holders(facts: Facts, others: Sequence[Container], device_dir: str) -> dict[int, list[str]]:
    held: dict[int, list[str]] = {}
    for container in others:
        if container["State"]["Running"]:
            for npu in npus_of(container, device_dir):
                held.setdefault(npu, []).append(f"container {container['Name'].lstrip('/')}")
    for device in facts["devices"] or ():
        if device["busy"] and (device["processes"] or device["id"] not in held):
            held.setdefault(device["id"], []).extend(holders_of(device))
        elif device["busy"] is None and (device["aicore_percent"] or (device["memory_used_mb"] or 0) > _IDLE_MB):
            held.setdefault(device["id"], ["a process"])
    return held


def require_readable(facts: Facts, where: str) -> None:
    if facts["status"] not in (OK, BUSY) or not facts["devices"]:
        raise NpuOpsError(f"Cannot read the NPUs {where}: {' '.join(facts['errors']) or 'npu-smi was not found.'}")


def require_free(ids: Sequence[int], held: Mapping[int, list[str]], advice: str) -> None:
    taken = [f"NPU {npu} is held by {name_list(held[npu], 3)}" for npu in ids if npu in held]
    if taken:
        raise NpuOpsError(f"{'; '.join(taken)}. {advice}")


def pick(count: int, facts: Facts, held: Mapping[int, list[str]], share: bool = False) -> list[int]:
    """Free healthy cards, in a group that HCCL can use if there is one. With `share`, held ones if too few are free."""
    devices = facts["devices"]
    sick = [f"NPU {one['id']} is {one['health']}" for one in devices if one["health"] not in ("OK", None)]
    free = sorted(one["id"] for one in devices if one["health"] == "OK" and one["id"] not in held)
    if len(free) < count and share:
        return pick(count, facts, {})
    if len(free) < count:
        why = "; ".join(
            [*(f"NPU {npu} is held by {name_list(names, 3)}" for npu, names in sorted(held.items())), *sick]
        )
        raise NpuOpsError(
            f"{counted(count, 'NPU')} wanted, but {len(free)} of {len(devices)} are free and healthy. {why}".strip()
        )
    model = model_named(facts["model"]) if facts["model"] else None
    groups = (group for start in range(len(free)) for group in card_groups(model, free[start:], count))
    return list(next(groups, free[:count]))


def require_seen_inside(shell: Shell, name: str, ids: Sequence[int], privileged: bool) -> None:
    facts = gather(shell)
    require_readable(facts, f"inside the container {name}")
    seen = {device["id"] for device in facts["devices"] if device["health"]}
    if not (seen >= set(ids) if privileged else seen == set(ids)):
        raise NpuOpsError(
            f"npu-smi in the container {name} sees the NPUs {sorted(seen)}, but it was given {list(ids)}. "
            + " ".join(facts["errors"])
        )
