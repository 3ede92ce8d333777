"""Ansible's documentation of a plugin or a role, as Markdown."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any


def summary(doc: Mapping[str, Any]) -> str:
    return f"{doc['short_description']}. {_text(doc['description'])}\n"


def table(heading: str, entries: Mapping[str, Any]) -> list[str]:
    if not entries:
        return []
    return [f"| {heading} | Type | Meaning |", "|---|---|---|", *_rows(entries, ""), ""]


def _rows(entries: Mapping[str, Any], parent: str) -> Iterator[str]:
    for name, entry in sorted(entries.items()):
        notes = [_text(entry.get("description", ""))]
        if entry.get("required"):
            notes.append("Required.")
        if entry.get("choices"):
            notes.append(f"One of {', '.join(f'`{choice}`' for choice in entry['choices'])}.")
        if entry.get("default") not in (None, "", [], {}):
            notes.append(f"Default: `{json.dumps(entry['default']).strip(chr(34))}`.")
        yield f"| `{parent}{name}` | {entry.get('type', 'str')} | {' '.join(notes).replace('|', chr(92) + '|')} |"
        yield from _rows(
            entry.get("suboptions") or entry.get("options") or entry.get("contains") or {}, f"{parent}{name}."
        )


def _text(description: str | list[str]) -> str:
    text = " ".join((description if isinstance(description, str) else " ".join(description)).split())
    return re.sub(r"\b(?:RV|[CEIMOPV])\(([^)]*)\)", r"`\1`", text)
