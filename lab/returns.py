"""Holds every result that a test sees against its module's RETURN documentation."""

from __future__ import annotations

import ast
import functools
from typing import Any

import yaml

from lab.base.host import PROJECT, Json

_PREFIX = "npuops.ascend."
_ANSIBLES_OWN = {
    "ansible_facts", "attempts", "changed", "deprecations", "diff", "exception", "failed", "failed_when_result",
    "failed_when_suppressed_exception", "changed_when_result", "invocation", "msg", "warnings",
}  # fmt: skip
_TYPES = {"str": str, "path": str, "int": int, "float": (int, float), "bool": bool, "list": list, "dict": dict}


def undocumented(action: str, result: Json) -> list[str]:
    """Keys of the result that RETURN lacks, or gives another type."""
    if not action.startswith(_PREFIX) or result.keys() & {
        "skipped",
        "skip_reason",
        "results",
        "censored",
        "ansible_job_id",
        "rc",
    }:
        return []
    own = {key: value for key, value in result.items() if key not in _ANSIBLES_OWN and not key.startswith("_")}
    return _differences(own, _documented(action.removeprefix(_PREFIX)), f"{action}: ")


def _differences(given: Json, documented: Json, where: str) -> list[str]:
    found = []
    for key, value in given.items():
        if key not in documented:
            found.append(f"{where}{key} is not documented")
        elif value is not None and not isinstance(value, _TYPES.get(documented[key]["type"], object)):  # type: ignore[arg-type]
            found.append(f"{where}{key} is not a {documented[key]['type']}")
        elif value and "contains" in documented[key]:
            for item in value if isinstance(value, list) else [value]:
                found += _differences(item, documented[key]["contains"], f"{where}{key}.")
    return list(dict.fromkeys(found))


@functools.cache
def _documented(module: str) -> Any:
    for statement in ast.parse((PROJECT / f"plugins/modules/{module}.py").read_text()).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "RETURN":
            return yaml.safe_load(ast.literal_eval(statement.value)) or {}
    return {}
