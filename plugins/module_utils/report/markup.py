"""HTML built so that text is escaped unless it was made here."""

from __future__ import annotations

from html import escape
from typing import Any, Iterable, Sequence

from .wording import one_line


class Markup(str):
    """Finished HTML."""


def join(parts: Iterable[Any]) -> Markup:
    """Text is escaped, lists and generators are flattened, and None is left out."""
    return Markup("".join(_text(part) for part in parts if part is not None))


def _text(part: Any) -> str:
    if isinstance(part, Markup):
        return part
    return escape(one_line(part)) if isinstance(part, (str, int, float)) else join(part)


def tag(name: str, *children: Any, **attributes: Any) -> Markup:
    """An attribute `class_` becomes `class`, and `aria_label` becomes `aria-label`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(one_line(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>{join(children)}</{name}>")


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Markup:
    head = tag("thead", tag("tr", (tag("th", heading) for heading in headings)))
    body = tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")
