"""Ports and ulimits as `docker run` takes them. Read here, a mistake is named before anything changes."""

from __future__ import annotations

import ipaddress
import re
from typing import Sequence

from ..base.errors import InputError

_RANGE = r"[0-9]{1,5}(?:-[0-9]{1,5})?"
_PORT = re.compile(rf"(?:(?:(\[.+\]|[0-9.]*):)?({_RANGE})?:)?({_RANGE})(?:/(tcp|udp|sctp))?")
_ULIMIT = re.compile(r"([a-z]+)=(-1|[0-9]{1,18})(?::(-1|[0-9]{1,18}))?")
_ULIMITS = (
    "core", "cpu", "data", "fsize", "locks", "memlock", "msgqueue", "nice", "nofile", "nproc", "rss", "rtprio",
    "rttime", "sigpending", "stack",
)  # fmt: skip


def parse_ports(ports: Sequence[str]) -> list[tuple[str, str, str]]:
    """The host's address, the host's port or range, and the container's port/protocol. Empty means any."""
    bindings = []
    for port in ports:
        try:
            bindings += _bindings(port)
        except ValueError:
            raise InputError(
                f"ports: {port!r} is not [[address:]host port:]container port[/udp]. Write it as 8080:80."
            ) from None
    return bindings


def parse_ulimits(ulimits: Sequence[str]) -> list[tuple[str, int, int]]:
    """Name, soft and hard limit, sorted. The last of one name counts."""
    limits = {}
    for ulimit in ulimits:
        match = _ULIMIT.fullmatch(ulimit)
        if not match or match.group(1) not in _ULIMITS:
            raise InputError(f"ulimits: {ulimit!r} is not name=soft[:hard] with one of {', '.join(_ULIMITS)}.")
        soft, hard = int(match.group(2)), int(match.group(3) or match.group(2))
        if hard != -1 and not 0 <= soft <= hard:
            raise InputError(f"ulimits: {ulimit!r} has a soft limit above its hard limit. Give the lower one first.")
        limits[match.group(1)] = (match.group(1), soft, hard)
    return sorted(limits.values())


def _bindings(port: str) -> list[tuple[str, str, str]]:
    match = _PORT.fullmatch(port.lower())
    if not match:
        raise ValueError(port)
    address, outside, inside, protocol = match.groups("")
    address, protocol = address.strip("[]"), protocol or "tcp"
    if address:
        ipaddress.ip_address(address)
    inner = _numbers(inside)
    outer = [str(number) for number in _numbers(outside)] if outside else [""] * len(inner)
    if len(inner) == 1 < len(outer):
        outer = [outside]  # Docker picks one from the range
    if len(inner) != len(outer):
        raise ValueError(port)
    return [(address, outer[position], f"{number}/{protocol}") for position, number in enumerate(inner)]


def _numbers(ports: str) -> range:
    first, last = int(ports.partition("-")[0]), int(ports.rpartition("-")[2])
    if not first <= last <= 65535:
        raise ValueError(ports)
    return range(first, last + 1)
