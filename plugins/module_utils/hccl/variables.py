"""HCCL's environment variables, checked here because HCCL reports a bad one like a broken cluster."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.errors import InputError
from ..base.option_values import parse_environment

_RANGES = {
    "HCCL_RDMA_TC": range(0, 256, 4),
    "HCCL_RDMA_SL": range(8),
    "HCCL_BUFFSIZE": range(1, 1_000_001),
    "HCCL_CONNECT_TIMEOUT": range(120, 7201),
    "HCCL_IF_BASE_PORT": range(1024, 65521),
}


def parse_hccl_environment(variables: Mapping[Any, Any] | None, option: str) -> dict[str, str]:
    env = parse_environment(variables, option)
    if "HCCL_TEST_USE_DEVS" in env and not env["HCCL_TEST_USE_DEVS"].replace(",", "").isdigit():
        raise InputError(f'{option}.HCCL_TEST_USE_DEVS must be a list such as "4,5,6,7". The npus option writes it.')
    for name, allowed in _RANGES.items():
        value = env.get(name)
        if value is not None and not (value.isascii() and value.isdigit() and int(value[:20]) in allowed):
            steps = f" in steps of {allowed.step}" if allowed.step > 1 else ""
            raise InputError(
                f"{option}.{name} is {value!r}. Give a whole number from {allowed[0]} to {allowed[-1]}{steps}."
            )
    return env
