"""Phrases that several formats share."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from ...module_utils.base.text import clean, counted, name_list
from ..model.findings import FAULTY, HEALTHY, UNTESTED

# Control characters, direction overrides, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]+")


def one_line(value: object) -> str:
    return _UNPRINTABLE.sub(" ", clean(str(value)))


def headline(report: Mapping[str, Any]) -> str:
    statuses = Counter(node["status"] for node in report["nodes"].values())
    counts = ", ".join(f"{statuses[status]} {status}" for status in (HEALTHY, FAULTY, UNTESTED) if statuses[status])
    effort = f"{counted(len(report['runs']), 'run')} in {counted(report['rounds'], 'round')}"
    return f"{counted(len(report['nodes']), 'node')}: {counts or 'none tested'}. {effort}."


def size_text(size: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} GiB"


def speed_text(speed: float | None) -> str:
    return "-" if speed is None else f"{speed:.1f}"


def untested_by_reason(report: Mapping[str, Any]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, node in report["nodes"].items():
        if node["status"] == UNTESTED:
            names.setdefault(node["reason"], []).append(name)
    return names


def quarantine_lines(report: Mapping[str, Any]) -> list[str]:
    done = report.get("quarantine")
    if not done:
        return []
    titles = {
        "marked": f"Marked ({', '.join(done['marks'])})",
        "released": "Released",
        "displaced": "Released to make room, as only a version differs",
        "over_limit": f"Not marked, as at most {counted(done['limit'], 'node')} may be",
    }
    lines = [f"{title}: {name_list(done[key])}." for key, title in titles.items() if done[key]]
    lines += [f"{name} stays in quarantine: {why}" for name, why in done["kept"].items()]
    return [*lines, done["error"]] if done["error"] else lines
