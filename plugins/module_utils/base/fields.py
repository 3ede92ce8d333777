"""Reads parts of a manifest that a person wrote, naming the field when it has the wrong type."""

from __future__ import annotations

import re
from typing import Any, Dict

from .errors import InputError

Object = Dict[str, Any]


def dig(value: Any, *keys: str) -> Any:
    """The value under the keys, or None where one is missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def mapping_at(parent: Object, key: str, where: str) -> Object:
    """`parent[key]`, made empty if it is missing."""
    if parent.get(key) is None:
        parent[key] = {}
    if not isinstance(parent[key], dict):
        raise InputError(f"{where}.{key} must be a mapping, not {type(parent[key]).__name__}. Check its indentation.")
    return parent[key]


def mappings_at(parent: Object, key: str, where: str) -> list[Object]:
    items = parent.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise InputError(f"{where}.{key} must be a list of mappings. Start each entry with '- '.")
    return items


def count_at(parent: Object, key: str, where: str, default: int | None = None) -> Any:
    """`parent[key]` as a whole number, which templates and `-e` often deliver as text."""
    value = default if parent.get(key) is None else parent[key]
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]{1,9}", str(value).strip()):
        raise InputError(f"{where}.{key} is {value!r}. Give a whole number, 0 or more.")
    parent[key] = int(value)
    return parent[key]
