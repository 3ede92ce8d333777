"""Lays a user's part of a pod template over ours."""

from __future__ import annotations

import copy
from typing import Any

from ..base.errors import InputError
from ..base.fields import Object

# Lists whose entries are matched by a key. Any other list is replaced whole.
_KEYS = {"containers": "name", "initContainers": "name", "volumes": "name", "env": "name", "volumeMounts": "mountPath"}
# An entry of these has one source, which a merge would make two.
_REPLACED_ENTRIES = ("volumes", "env", "volumeMounts")


def overlaid(template: Object, own: Any) -> Object:
    """Null removes a field. A container with no name stands for the first."""
    if own and (not isinstance(own, dict) or set(own) - {"metadata", "spec"}):
        raise InputError("pod_template has the keys metadata and spec only. Put containers and volumes under spec.")
    return _merged(copy.deepcopy(template), copy.deepcopy(own or {}), "")


def _merged(base: Any, own: Any, field: str) -> Any:
    if isinstance(base, dict):
        if not isinstance(own, dict):
            raise InputError(f"pod_template: {field} must be a mapping. Check its indentation.")
        merged = {**base, **{key: None if v is None else _merged(base.get(key), v, key) for key, v in own.items()}}
        return {key: value for key, value in merged.items() if value is not None}
    if field not in _KEYS:
        return own
    if not isinstance(own, list) or not all(isinstance(entry, dict) for entry in own):
        raise InputError(f"pod_template: {field} must be a list of mappings. Start each entry with '- '.")
    entries, key = list(base or []), _KEYS[field]
    for entry in own:
        names = [each.get(key) for each in entries]
        name = entry.get(key) or (names[0] if field == "containers" and names else None)
        if name not in names:
            entries.append(entry)
        else:
            at = names.index(name)
            entries[at] = entry if field in _REPLACED_ENTRIES else _merged(entries[at], entry, field)
    return entries
