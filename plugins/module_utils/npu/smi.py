"""Reads the tables of npu-smi, whose layout differs between chips and between drivers."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, Sequence

from ..base.errors import NpuOpsError
from ..base.text import clean

_ID = r"([0-9]{1,9})"
_NUMBER = re.compile(r"-?[0-9]{1,12}(\.[0-9]{1,9})?")
_USED_OF_TOTAL = re.compile(r"(?<!\S)([^\s/]{1,20}) ?/ ?([^\s/]{1,20})")
_HEALTH = re.compile(r"[A-Za-z][A-Za-z _-]*")
_LONGEST_LINE = 1000
_LONGEST_OUTPUT = 1024**2


class UnknownLayout(NpuOpsError):
    """npu-smi printed something that we cannot read with certainty."""


@dataclass
class Chip:
    card: int
    chip: int
    readings: dict[str, Any]
    physical: int | None = None
    logical: int | None = None
    processes: list[dict[str, Any]] | None = field(default=None)  # None: this driver lists none


def parse_info(output: str) -> list[Chip]:
    """The chips of `npu-smi info`, in the table's order."""
    if len(output) > _LONGEST_OUTPUT:
        raise UnknownLayout("it is longer than 1 MiB")
    rows = []
    for line in clean(output).split("\n"):
        if line.lstrip().startswith("|") and len(line) < _LONGEST_LINE:
            cells = line.strip()[1:].rstrip("|").split("|")
            rows.append([" ".join(cell.split()) for cell in cells])
    start = next((at for at, row in enumerate(rows[:-1]) if "Health" in row and "Bus-Id" in rows[at + 1]), None)
    if start is None:
        raise UnknownLayout("it has no table with the columns Health and Bus-Id")
    end = next((at for at, row in enumerate(rows) if at > start and "Process id" in row), len(rows))
    header, body = rows[start : start + 2], rows[start + 2 : end]
    _require_known_columns(header)
    if not body or len(body) % 2:
        raise UnknownLayout("its table is empty or cut short")
    chips = [_chip(header, first, second) for first, second in zip(body[::2], body[1::2])]
    if len({(chip.card, chip.chip) for chip in chips}) < len(chips):
        raise UnknownLayout("it lists a chip twice")
    if end < len(rows):
        _add_processes(chips, rows[end:])
    return chips


def parse_map(output: str) -> dict[tuple[int, int], dict[str, int]]:
    """`npu-smi info -m`: the `physical` and `logical` id, where it gives them, by card and chip."""
    columns: list[str] = []
    chips = {}
    for line in clean(output).split("\n"):
        if "NPU ID" in line and "Chip ID" in line:
            columns = re.findall(r"NPU ID|Slot ID|Chip (?:Logic ID|Phy-ID|ID|Name)", line)
        elif "Mcu" not in line:
            row = {name: int(cell) for name, cell in zip(columns, line.split()) if re.fullmatch(_ID, cell)}
            if "NPU ID" in row and "Chip ID" in row:
                known = (("physical", "Chip Phy-ID"), ("logical", "Chip Logic ID"))
                chips[row["NPU ID"], row["Chip ID"]] = {key: row[name] for key, name in known if name in row}
    return chips


def parse_fields(output: str, separator: str = ":") -> dict[str, str]:
    """Lines of `name : value`, as in `npu-smi info -t board`, or of `name=value`, as in version files."""
    pairs = (line.partition(separator) for line in clean(output).split("\n"))
    return {name.strip(): value.strip() for name, found, value in pairs if found}


def physical_ids(chips: Sequence[Chip], mapping: str, device_files: Sequence[int]) -> list[int]:
    """Each chip's N of /dev/davinciN. Only A3 and later print it; the driver numbers chips in that order."""
    mapped = parse_map(mapping)
    rows = [mapped.get((chip.card, chip.chip), {}) for chip in chips]
    physical = _complete([chip.physical for chip in chips]) or _complete([row.get("physical") for row in rows])
    if physical:
        return physical
    printed = _complete([chip.logical for chip in chips])
    logical = printed or _complete([row.get("logical") for row in rows]) or list(range(len(chips)))
    if len(device_files) == len(chips):
        by_logical = dict(zip(sorted(logical), sorted(device_files)))
        return [by_logical[number] for number in logical]
    # Training servers number their cards by physical id, which still holds when one has dropped out.
    cards = _complete([chip.card for chip in chips])
    return cards if cards and not printed and set(cards) <= set(device_files or range(16)) else logical


def _complete(ids: Sequence[int | None]) -> list[int] | None:
    known = [number for number in ids if number is not None]
    return known if len(set(known)) == len(ids) else None


def _require_known_columns(header: Sequence[Sequence[str]]) -> None:
    """Values are read by position, so a column that has moved must not go unnoticed."""
    upper = re.fullmatch(r"Power\(W\) Temp\(C\)( Hugepages-Usage\(page\))?", header[0][-1])
    lower = re.fullmatch(r"(AICore|NPU Util)\(%\)( Memory-Usage\(MB\))?( HBM-Usage\(MB\))?", header[1][-1])
    if not (upper and lower and len(header[0]) == len(header[1]) > 2 and header[0][-2] == "Health"):
        raise UnknownLayout(f"its columns are new: {' | '.join(header[0])} / {' | '.join(header[1])}")


def _chip(header: Sequence[Sequence[str]], first: Sequence[str], second: Sequence[str]) -> Chip:
    card = re.fullmatch(rf"{_ID} (\S.*)", " ".join(first[:-2]))
    ids = re.fullmatch(rf"(?:{_ID}(?: {_ID})?)?", " ".join(second[:-2]).strip())
    upper, lower, memory = first[-1].split(), second[-1].split(), _USED_OF_TOTAL.findall(second[-1])
    fits = len(first) == len(second) == len(header[0]) and _HEALTH.fullmatch(first[-2])
    if not (fits and card and ids and len(upper) > 1 and lower):
        raise UnknownLayout(f"a row does not fit its header: {' | '.join(first)} / {' | '.join(second)}")
    # HBM comes last. A chip without it may still have the column, with a size of 0.
    used, total = next((pair for pair in reversed(memory) if pair[1] != "0"), ("NA", "NA"))
    readings = {
        "name": card.group(2),
        "health": first[-2],
        "bus_id": None if second[-2] in ("", "NA", "-") else second[-2],
        "power_w": _number(upper[0]),
        "temperature_c": _number(upper[1]),
        "aicore_percent": _number(lower[0]),
        "memory_used_mb": _number(used),
        "memory_total_mb": _number(total),
    }
    extra = int(ids.group(2)) if ids.group(2) else None
    physical, logical = (extra, None) if "Phy-ID" in header[1][0] else (None, extra)
    return Chip(int(card.group(1)), int(ids.group(1) or 0), readings, physical, logical)


def _add_processes(chips: Sequence[Chip], rows: Sequence[Sequence[str]]) -> None:
    found: dict[tuple[int, int], list[dict[str, Any]]] = {(chip.card, chip.chip): [] for chip in chips}
    for row in rows[1:]:
        if row[0].startswith("No running process"):
            continue
        cells, ids = dict(zip(rows[0], row)), re.fullmatch(rf"{_ID}(?: {_ID})?", row[0])
        key = (int(ids.group(1)), int(ids.group(2) or 0)) if ids else None
        if key not in found or not re.fullmatch(_ID, cells.get("Process id", "")):
            raise UnknownLayout(f"a process does not fit its header: {' | '.join(row)}")
        memory = _number(cells.get("Process memory(MB)", ""))
        found[key].append({"pid": int(cells["Process id"]), "name": cells.get("Process name"), "memory_mb": memory})
    for chip in chips:
        chip.processes = found[chip.card, chip.chip]


def _number(text: str) -> float | None:
    """None for NA and its like."""
    match = _NUMBER.fullmatch(text)
    return None if not match else float(text) if match.group(1) else int(text)
