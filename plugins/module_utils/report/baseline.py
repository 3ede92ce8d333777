"""A baseline: the bandwidths of a good run, kept so that a later run can be held to them."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from typing import Any, Mapping

from ..diagnosis.terms import Level
from ..errors import InputError
from ..text import clean, decode

SCHEMA = 1
LARGEST_FILE = 128 * 1024 * 1024  # a report of 4,096 nodes is a tenth of this


@dataclass(frozen=True)
class Baseline:
    op: str
    levels: tuple[Level, ...]
    source: str

    def levels_for(self, op: str, largest_size: int | None = None) -> tuple[Level, ...]:
        """The levels for `Settings.baseline`. Refuses a run that they say nothing about."""
        if op != self.op:
            raise InputError(f"The baseline {self.source} is of {self.op}, not {op}. Run {self.op}, or save a new one.")
        sizes = sorted({level.bytes for level in self.levels})
        # hccl_test rounds some collectives' sizes down a little.
        if largest_size is not None and not any(0.9 * largest_size <= size <= largest_size for size in sizes):
            raise InputError(
                f"The baseline {self.source} was measured at {sizes[-1]} bytes, but this run ends at {largest_size}. "
                "Use the same largest size, or save a new baseline."
            )
        return self.levels


def baseline_from_report(report: Mapping[str, Any]) -> dict[str, Any]:
    """The small file to keep. Its levels are those of the healthy nodes, so a report with a bad node will do."""
    return {"schema": SCHEMA, **{key: report[key] for key in ("run_id", "finished", "note", "op", "levels")}}


def load_baseline(raw: bytes, source: str) -> Baseline:
    """From a baseline file or a stored report.json. Read at most LARGEST_FILE + 1 bytes."""
    advice = "Give a baseline.json or report.json of an earlier run."
    if len(raw) > LARGEST_FILE:
        raise InputError(f"The baseline {source} is larger than {LARGEST_FILE >> 20} MiB. {advice}")
    try:
        data = json.loads(clean(decode(raw, f"The baseline {source}")))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The baseline {source} is not JSON ({str(error)[:100]}). {advice}") from None
    if not isinstance(data, dict) or not isinstance(data.get("schema"), int) or isinstance(data["schema"], bool):
        raise InputError(f"The baseline {source} has no schema version. {advice}")
    if data["schema"] != SCHEMA:
        raise InputError(
            f"The baseline {source} has schema {data['schema']}, and this version reads schema {SCHEMA}. "
            "Upgrade the collection, or save a new baseline."
        )
    if not isinstance(data.get("op"), str) or not isinstance(data.get("levels"), list) or not data["levels"]:
        raise InputError(f"The baseline {source} holds no bandwidth. {advice}")
    return Baseline(data["op"], tuple(_level(entry, n, source) for n, entry in enumerate(data["levels"], 1)), source)


def _level(entry: Any, number: int, source: str) -> Level:
    for field in fields(Level):
        value = entry.get(field.name) if isinstance(entry, dict) else None
        textual = field.name in ("model", "path")
        if not (isinstance(value, str) if textual else type(value) in (int, float) and 0 < value < 1e15):  # type: ignore[operator]
            wanted = "text" if textual else "a number above 0"
            raise InputError(f"The baseline {source}: in level {number}, {field.name} must be {wanted}.")
    return Level(**{field.name: entry[field.name] for field in fields(Level)})
