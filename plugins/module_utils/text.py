"""Text as tools and people produce it, and text as we show it."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_LONGEST_QUOTED_LINE = 500


def clean(text: str) -> str:
    """Drop byte order marks, colour codes and carriage returns, and make odd spaces plain."""
    text = _COLOUR_CODE.sub("", text).replace("\ufeff", "").replace("\x00", "")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ").replace("\u3000", " ")


def decode(raw: bytes) -> str:
    """Decode a file as editors save it: UTF-8, UTF-16 with a byte order mark, or Chinese Windows' GB 18030."""
    if raw[:2] in (b"\xff\xfe", b"\xfe\xff"):
        return raw.decode("utf-16", "replace")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("gb18030", "replace")


def last_lines(text: str, count: int = 10) -> str:
    lines = [line.rstrip()[:_LONGEST_QUOTED_LINE] for line in clean(text).split("\n") if line.strip()]
    return "\n".join(lines[-count:])


def some(names: Iterable[object], limit: int = 8) -> str:
    """List names in a message that stays readable when there are a thousand."""
    listed = [str(name) for name in names]
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def columns(rows: Sequence[Sequence[str]], first_number: int | None = None) -> list[str]:
    """The rows as lines, with their cells aligned: to the right from the column `first_number` on."""
    widths = [max(len(cell) for cell in column) for column in zip(*rows)]
    pads = [str.ljust] * (len(widths) if first_number is None else first_number) + [str.rjust] * len(widths)
    return ["  ".join(pad(cell, width) for cell, width, pad in zip(row, widths, pads)).rstrip() for row in rows]
