"""The smallest patch that gives a node the wanted labels, taints and cordon."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from ..base.errors import InputError
from ..base.fields import Object, dig
from ..jobs.names import label_value, require_label_key


@dataclass(frozen=True)
class DesiredNode:
    labels: Mapping[str, str | None] = field(default_factory=dict)  # None removes
    annotations: Mapping[str, str | None] = field(default_factory=dict)
    taints: Sequence[Object] = ()
    without_taints: Sequence[Object] = ()
    cordoned: bool | None = None

    @property
    def touches_spec(self) -> bool:
        return bool(self.taints or self.without_taints or self.cordoned is not None)


@dataclass(frozen=True)
class NodeChange:
    patch: Object
    before: Object
    after: Object


def parse_labels(labels: Any, remove: bool, option: str) -> dict[str, str | None]:
    """From a mapping, in which null removes a label, or from a list of `key=value` or `key`."""
    if isinstance(labels, str):
        labels = [entry.strip() for entry in labels.split(",")]
    if isinstance(labels, list):
        labels = dict(str(entry).partition("=")[::2] for entry in labels)
    if not isinstance(labels, (dict, type(None))):
        raise InputError(f"{option} must map each label to its value, or list labels as key=value.")
    for key in labels or {}:
        require_label_key(key, option)
    return {
        str(key): None if remove or value is None else label_value(value, f"{option}.{key}")
        for key, value in (labels or {}).items()
    }


def parse_taint(taint: Mapping[str, Any], default_effect: str | None) -> Object:
    require_label_key(taint["key"], "taints")
    value = "" if taint.get("value") is None else label_value(taint["value"], f"taints[{taint['key']}].value")
    fields = {"key": taint["key"], "value": value, "effect": taint.get("effect") or default_effect}
    return {name: content for name, content in fields.items() if content}


def change_for(node: Object, desired: DesiredNode) -> NodeChange | None:
    change = NodeChange({}, {}, {})
    for part, wanted in (("labels", desired.labels), ("annotations", desired.annotations)):
        held = node["metadata"].get(part) or {}
        differing = {key: value for key, value in wanted.items() if held.get(key) != value}
        if differing:
            change.patch.setdefault("metadata", {})[part] = differing
            change.before[part] = {key: held[key] for key in differing if key in held}
            change.after[part] = {key: value for key, value in differing.items() if value is not None}

    held_taints = dig(node, "spec", "taints") or []
    taints = _taints_after(held_taints, desired)
    if taints != held_taints:
        # The list is replaced whole, so the patch must fail if someone else has changed it meanwhile.
        change.patch.setdefault("metadata", {})["resourceVersion"] = node["metadata"]["resourceVersion"]
        change.patch["spec"] = {"taints": taints}
        change.before["taints"], change.after["taints"] = held_taints, taints
    if desired.cordoned not in (None, bool(dig(node, "spec", "unschedulable"))):
        change.patch.setdefault("spec", {})["unschedulable"] = desired.cordoned
        change.before["cordoned"], change.after["cordoned"] = not desired.cordoned, desired.cordoned
    return change if change.patch else None


def _taints_after(held: Sequence[Object], desired: DesiredNode) -> list[Object]:
    def same(taint: Object, named: Object) -> bool:
        return taint["key"] == named["key"] and named.get("effect") in (None, taint["effect"])

    taints = list(held)
    for unwanted in desired.without_taints:
        taints = [taint for taint in taints if not same(taint, unwanted)]
    for wanted in desired.taints:
        if not any(same(taint, wanted) and taint.get("value") == wanted.get("value") for taint in taints):
            taints = [*(taint for taint in taints if not same(taint, wanted)), wanted]
    return taints
