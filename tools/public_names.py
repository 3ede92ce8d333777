"""`python -m tools.public_names` adds today's public names to those that releases have promised."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from tools.catalogue import PREFIX, PROJECT, documentation, is_internal, own_options

PROMISED = PROJECT / "tests/data/promised_names.txt"


def public_names() -> set[str]:
    found = {f"playbook {path.stem}" for path in PROJECT.glob("playbooks/*.yml")}
    for name, role in documentation("role").items():
        for entry, point in role["entry_points"].items():
            title = f"role {name.removeprefix(PREFIX)}"
            found |= {f"{title} tasks {entry}", *_keys(f"{title} variable ", point.get("options"))}
    for kind in ("module", "filter", "inventory"):
        for name, plugin in documentation(kind).items():
            if not is_internal(plugin):
                title = f"{kind} {name.removeprefix(PREFIX)}"
                found |= {title, *_keys(f"{title} option ", own_options(kind, plugin))}
                found |= set(_keys(f"{title} returns ", plugin.get("return")))
    return found


def _keys(prefix: str, entries: Mapping[str, Any] | None) -> Iterator[str]:
    for name, entry in (entries or {}).items():
        yield from (prefix + known for known in (name, *entry.get("aliases", [])))
        yield from (f"{prefix}{name}={choice}" for choice in entry.get("choices") or [])
        yield from _keys(f"{prefix}{name}.", entry.get("suboptions") or entry.get("options") or entry.get("contains"))


if __name__ == "__main__":
    names = public_names().union(PROMISED.read_text().splitlines())
    PROMISED.write_text("".join(f"{name}\n" for name in sorted(names)))
