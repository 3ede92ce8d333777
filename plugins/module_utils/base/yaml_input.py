"""Reads the user's YAML and JSON, within limits that no real manifest reaches."""

from __future__ import annotations

import os
from typing import Any

from ansible.module_utils.basic import missing_required_lib

from .errors import InputError, NpuOpsError
from .text import decode
from .text_fields import keep_text

try:
    import yaml

    HAS_YAML = True
except ImportError:
    HAS_YAML = False

MOST_BYTES = 4 * 1024**2
MOST_DEPTH = 64
MOST_VALUES = 200_000  # with aliases written out


def read_text(path: str, option: str, most_bytes: int = MOST_BYTES) -> str:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            raw = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{option}: cannot read {path}: {error.strerror}. Give a file on the controller.") from error
    if len(raw) > most_bytes:
        raise InputError(f"{option}: {path} is larger than {most_bytes // 1024**2} MiB. Is it the right file?")
    return decode(raw, f"{option}: {path}")


def parse_documents(text: str, option: str) -> list[Any]:
    """The documents of a YAML stream that are not empty."""
    if not HAS_YAML:
        raise NpuOpsError(missing_required_lib("pyyaml"))
    if len(text) > MOST_BYTES:
        raise InputError(f"{option} is larger than {MOST_BYTES // 1024**2} MiB. Split it.")
    # Byte order marks come from joined files, and indents of no-break spaces from web pages.
    text = "\n".join(_plain_indent(line) for line in text.replace("\ufeff", "").replace("\r\n", "\n").split("\n"))
    try:
        _check_size(text, option)
        return [document for document in _load_all(text) if document is not None]
    except (yaml.YAMLError, ValueError) as error:
        # Not the library's whole message: it quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "bad value")
        raise InputError(f"{option} is not valid YAML{place}: {problem}. Correct it there.") from None


def _load_all(text: str) -> list[Any]:
    loader, documents = _loader()(text), []
    try:
        while loader.check_node():
            node = loader.get_node()
            keep_text(node)
            documents.append(loader.construct_document(node))
    finally:
        loader.dispose()
    return documents


def _plain_indent(line: str) -> str:
    content = line.lstrip(" \xa0")
    return " " * (len(line) - len(content)) + content


def _loader() -> Any:
    """A safe loader that leaves dates as text, as Kubernetes does."""
    loader: Any = type("ManifestLoader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_constructor("tag:yaml.org,2002:timestamp", loader.construct_yaml_str)
    return loader


def _check_size(text: str, option: str) -> None:
    """Count on the parser's events, before anything is built: a few aliases can stand for billions of values."""
    anchors: dict[str, tuple[int, int]] = {}  # values and depth under each
    open_nodes: list[list[Any]] = []  # anchor, values before it, deepest level under it
    values = 0
    for event in yaml.parse(text, _loader()):
        deepest = len(open_nodes)
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append([event.anchor, values, deepest + 1])
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, deepest = open_nodes.pop()
            anchors[anchor] = (values - before, deepest - len(open_nodes))
        elif isinstance(event, yaml.AliasEvent):
            if any(node[0] == event.anchor for node in open_nodes):
                raise InputError(f"{option}: the alias *{event.anchor} stands inside its own anchor. Remove it.")
            count, depth = anchors.get(str(event.anchor), (1, 0))
            values, deepest = values + count, deepest + depth
        elif isinstance(event, yaml.ScalarEvent):
            weight = 1 + len(event.value) // 64
            anchors[str(event.anchor)] = (weight, 0)
            values += weight
        if open_nodes:
            open_nodes[-1][2] = max(open_nodes[-1][2], deepest)
        if deepest > MOST_DEPTH or values > MOST_VALUES:
            raise InputError(
                f"{option} is nested more than {MOST_DEPTH} deep or holds more than {MOST_VALUES} values, "
                "counting aliases. Simplify it."
            )
