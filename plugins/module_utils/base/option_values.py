"""Option values as people write them: sizes, lists of NPUs, and YAML scalars meant as text."""

from __future__ import annotations

import re
import shlex
from typing import Any, Mapping

from .errors import InputError

_SIZE = re.compile(r"(\d{1,20}(?:\.\d{1,9})?)\s*(?:([kmgt])i?)?b?", re.IGNORECASE | re.ASCII)
_ID_OR_RANGE = re.compile(r"(\d{1,6})(?:-(\d{1,6}))?", re.ASCII)
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
HIGHEST_NPU_ID = 1023


def parse_size(value: Any, option: str) -> int:
    """Bytes from 8192, "8k", "8K", "8KB" or "8KiB". Every unit is a power of 1024, as in hccl_test."""
    match = _SIZE.fullmatch(str(value).strip())
    if match:
        size = float(match.group(1)) * 1024 ** " kmgt".index((match.group(2) or " ").lower())
        if size >= 1 and size.is_integer():
            return int(size)
    raise InputError(
        f"{option}: {value!r} is not a size. Give a whole number of bytes above 0, such as 8192, 8K or 1G."
    )


def parse_npu_ids(value: Any, option: str) -> list[int]:
    """Sorted ids from 3, "0,1", "0-3" or a list of these."""
    written = ",".join(str(part) for part in value) if isinstance(value, (list, tuple)) else str(value)
    ids: set[int] = set()
    for part in re.split(r"[,，\s]+", re.sub(r"\s*-\s*", "-", written).strip(" ,[]")):  # noqa: RUF001
        match = _ID_OR_RANGE.fullmatch(part)
        first, last = (int(match.group(1)), int(match.group(2) or match.group(1))) if match else (1, 0)
        if not first <= last <= HIGHEST_NPU_ID:
            raise InputError(f'{option}: {value!r} is not a list of NPU ids. Write it as [0, 1], "0,1" or "0-3".')
        if not ids.isdisjoint(range(first, last + 1)):
            raise InputError(f"{option}: {value!r:.200} names an NPU twice. List each one once.")
        ids.update(range(first, last + 1))
    return sorted(ids)


def as_text(value: Any, option: str) -> str:
    """The text that the user meant by an unquoted YAML scalar: `true` stays "true", not "True"."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (str, int, float)) and "\x00" not in str(value):
        return str(value)
    raise InputError(f"{option}: {value!r} is not a text, number or boolean. Give a single value.")


def parse_command(command: Any) -> list[str]:
    """A list is taken as it is. A string is split like a shell's words, but no shell runs it."""
    if command is None:
        return []
    if isinstance(command, list):
        return [as_text(word, "command") for word in command]
    try:
        return shlex.split(as_text(command, "command"))
    except ValueError as error:
        raise InputError(f"command cannot be split into words: {error}. Close the quote, or give a list.") from None


def parse_environment(variables: Mapping[Any, Any] | None, option: str) -> dict[str, str]:
    """Environment variables as text. One set to null is left out."""
    for name in variables or {}:
        if not _VARIABLE_NAME.fullmatch(str(name)):
            raise InputError(f"{option}: {name!r} is not a variable name. Use letters, digits and underscores.")
    return {
        str(name): as_text(value, f"{option}.{name}") for name, value in (variables or {}).items() if value is not None
    }


def require_range(value: float | None, option: str, lowest: float, highest: float) -> None:
    if value is not None and not lowest <= value <= highest:
        raise InputError(f"{option} is {value}. Give a value from {lowest} to {highest}.")


def require_distinct(names: list[str], option: str) -> None:
    """Refuse an empty list of hosts or nodes, or one that names something twice."""
    if not names or not all(name.strip() for name in names):
        raise InputError(f"{option} is empty or holds an empty name. List at least one node, each by its name.")
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise InputError(f"{option} names {name!r} twice. List each node once.")
        seen.add(name)
