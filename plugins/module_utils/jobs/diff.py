"""What must change to make a live object match a manifest, whatever the server has added or respelled."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, Iterator, Sequence, Tuple, Union

from ..base.fields import Object, dig
from .amounts import amount_of

# Holds the outline of the manifest last applied. It tells a field that the user has removed from one that the server
# added, and a field that the server dropped as unknown from one that the user has added.
APPLIED = "npuops.ascend/applied"

Path = Tuple[Union[str, int], ...]
_QUANTITY_PLACES = {"resources", "sizeLimit", "overhead"}


@dataclass(frozen=True)
class Change:
    path: Path
    before: Any  # None: the field is added
    after: Any  # None: the field is removed

    @property
    def field(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)[1:]


def stamped(manifest: Object) -> Object:
    """The manifest with the note of what was applied."""
    note = dig(manifest, "metadata", "annotations", APPLIED)
    note = note or json.dumps(_outline(_compared(manifest)), separators=(",", ":"), sort_keys=True)
    metadata = manifest["metadata"]
    return {**manifest, "metadata": {**metadata, "annotations": {**(metadata.get("annotations") or {}), APPLIED: note}}}


def changes_between(live: Object, wanted: Object) -> list[Change]:
    try:
        applied = json.loads(dig(live, "metadata", "annotations", APPLIED) or "null")
    except ValueError:
        applied = None
    return list(_changes((), _compared(live), _compared(wanted), applied))


def as_json_patch(live: Object, wanted: Object, changes: Sequence[Change]) -> list[Object]:
    """Touches only the changed fields: a merge patch would replace whole lists, and Volcano refuses that."""
    patch: list[Object] = [{"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]}]
    for field in ("labels", "annotations"):
        if not live["metadata"].get(field):
            patch.append({"op": "add", "path": f"/metadata/{field}", "value": {}})
    note = stamped(wanted)["metadata"]["annotations"][APPLIED]
    for change in [*changes, Change(("metadata", "annotations", APPLIED), None, note)]:
        pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in change.path)
        if change.after is None:
            patch.append({"op": "remove", "path": pointer})
        else:
            operation = "replace" if isinstance(change.path[-1], int) else "add"
            patch.append({"op": operation, "path": pointer, "value": change.after})
    return patch


def _compared(found: Object) -> Object:
    labels, annotations = (dict(found["metadata"].get(field) or {}) for field in ("labels", "annotations"))
    annotations.pop(APPLIED, None)
    body = {key: value for key, value in found.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    return {"metadata": {"labels": labels, "annotations": annotations}, **body}


def _outline(value: Any) -> Any:
    """The keys without the values, which may be long or secret. Only whether each was set is kept."""
    if isinstance(value, dict):
        return {str(key): _outline(item) for key, item in value.items() if item is not None}
    return [_outline(item) for item in value] if isinstance(value, list) else int(bool(value))


def _changes(path: Path, live: Any, wanted: Any, applied: Any) -> Iterator[Change]:
    if isinstance(live, dict) and isinstance(wanted, dict):
        yield from _changes_in_mapping(path, live, wanted, applied if isinstance(applied, dict) else {})
    elif isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        applied = applied if isinstance(applied, list) and len(applied) == len(wanted) else [None] * len(wanted)
        for position, entries in enumerate(zip(live, wanted, applied)):
            yield from _changes((*path, position), *entries)
    elif live != wanted and not (_QUANTITY_PLACES.intersection(path) and _amount(live) == _amount(wanted)):
        yield Change(path, live, wanted)


def _changes_in_mapping(path: Path, live: Object, wanted: Object, applied: Object) -> Iterator[Change]:
    for key, value in wanted.items():
        if value is None:
            continue
        if live.get(key) is not None:
            yield from _changes((*path, key), live[key], value, applied.get(key))
        elif _is_missed(path, key, value, applied):
            yield Change((*path, key), None, value)
    for key in applied:
        if wanted.get(key) is None and live.get(key) is not None and (live[key] or "plugins" in path):
            yield Change((*path, key), live[key], None)


def _is_missed(path: Path, key: str, value: Any, applied: Object) -> bool:
    """Whether a field that the live object lacks must be sent, or the server would only drop it."""
    if path and path[-1] in ("labels", "annotations", "nodeSelector", "plugins", "data"):
        return True
    return bool(value) and not applied.get(key)


def _amount(quantity: Any) -> Any:
    amount = amount_of(quantity)
    return quantity if amount is None else amount
