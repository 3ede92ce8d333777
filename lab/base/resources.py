"""What pods ask for."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable

from kubernetes.utils import parse_quantity

from lab.base.host import Json

NPU_PREFIX = "huawei.com/"


@functools.cache
def quantity(written: str | int) -> float:
    return float(parse_quantity(written))


def requests_of(spec: Json) -> dict[str, float]:
    """The sum over the containers, where a limit stands in for a missing request."""
    total: dict[str, float] = {"pods": 1}
    for container in spec.get("containers") or []:
        resources = container.get("resources") or {}
        for name, amount in {**(resources.get("limits") or {}), **(resources.get("requests") or {})}.items():
            total[name] = total.get(name, 0) + quantity(amount)
    return total


def added_up(amounts: Iterable[dict[str, float]]) -> dict[str, float]:
    total: Counter[str] = Counter()
    for each in amounts:
        total.update(each)
    return total  # type: ignore[return-value]  # a Counter holds floats too, and gives 0 for the unknown


def npus_of(spec: Json) -> int:
    return int(sum(amount for name, amount in requests_of(spec).items() if name.startswith(NPU_PREFIX)))


def has_ended(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_leaving(resource: Json) -> bool:
    return "deletionTimestamp" in resource["metadata"]
