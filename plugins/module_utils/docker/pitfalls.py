"""Settings that Docker accepts, and that the program in the container will stumble over."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from ..base.errors import InputError
from ..base.option_values import parse_environment, parse_npu_ids
from ..base.text import name_list

_VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"
_DEVICE_ID = "ASCEND_DEVICE_ID"
_FOR_RUNTIME = "ASCEND_VISIBLE_DEVICES"
_PORTS = "HCCL_NPU_SOCKET_PORT_RANGE"
_IDS = re.compile(r"[0-9]{1,4}(,[0-9]{1,4})*")


def container_warnings(options: Mapping[str, Any], npus: Sequence[int], on_host: Sequence[int]) -> list[str]:
    env = parse_environment(options["env"], "env")
    warnings = id_warnings(env, npus, on_host if options["privileged"] else npus)
    if _FOR_RUNTIME in env and not _names_these(env[_FOR_RUNTIME], npus):
        warnings.append(
            f"{_FOR_RUNTIME} is {env[_FOR_RUNTIME]!r}, but npus decides which cards the container gets: "
            f"{name_list(npus, 16)}. Leave the variable out."
        )
    if options["share"] and _PORTS not in env:
        warnings.append(
            f"Programs that use HCCL on a shared NPU all want its port 16666. Set {_PORTS}=auto in env, for every "
            "rank. The first-generation 910 and the 310P do not support that."
        )
    if options["shm_size"] and not has_own_ipc(options["ipc_mode"]):
        warnings.append(f"shm_size has no effect with the ipc_mode {options['ipc_mode']}. Leave one of them out.")
    return warnings


def has_own_ipc(ipc_mode: str | None) -> bool:
    return ipc_mode in (None, "", "private", "shareable")


def id_warnings(env: Mapping[str, str], given: Sequence[int], seen: Sequence[int]) -> list[str]:
    """`given` and `seen` are physical ids. CANN numbers the cards that it sees from 0, and takes those numbers."""
    name = _VISIBLE if _VISIBLE in env else _DEVICE_ID
    if name not in env:
        return []
    setting = f"{name} is {env[name]!r}"
    if not _IDS.fullmatch(env[name]):
        return [f"{setting}, so CANN will miss cards. Give numbers and commas, with no spaces or ranges: 0,1."]
    numbers = [int(number) for number in env[name].split(",")]
    warnings = []
    if numbers != sorted(set(numbers)):
        warnings.append(f"{setting}, but the ids must ascend, each once. CANN will miss cards.")
    right = [seen.index(npu) for npu in given if npu in seen]
    if not set(numbers) <= set(right):
        if len(seen) > len(given):
            cause = "a privileged container sees all the host's cards"
        else:
            cause = "CANN numbers the cards in the container from 0"
        numbering = name_list((f"physical NPU {seen[number]} is number {number}" for number in right), 16)
        warnings.append(f"{setting}, but {cause}: {numbering}. Give those numbers, or the program will miss its cards.")
    return warnings


def _names_these(written: str, npus: Sequence[int]) -> bool:
    try:
        return parse_npu_ids(re.sub(r"[A-Za-z]\w*-", "", written), _FOR_RUNTIME) == sorted(npus)
    except InputError:
        return False
