"""The secrets that options and manifests hold."""

from __future__ import annotations

import base64
import contextlib
from typing import Any
from urllib.parse import unquote

from .names import SURE, holds_secret, kind_of
from .patterns import credential_spans

_OF_A_KUBECONFIG = (
    "token",
    "password",
    "client-key-data",
    "client-secret",
    "refresh-token",
    "id-token",
    "access-token",
)


def secrets_in(value: Any) -> set[str]:
    found: set[str] = set()
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            found.update(_written_in(item))
        elif isinstance(item, (dict, list)):
            waiting.extend(item.values() if isinstance(item, dict) else item)
            found.update(str(holder[key]) for holder, key in secret_places(item))
            found.update(_decoded_data(item))
    return found


def secret_places(item: Any) -> list[tuple[Any, Any]]:
    """The container and the key of each secret that this dictionary or list marks as one."""
    places: list[tuple[Any, Any]]
    if isinstance(item, list):
        places = [(item, at + 1) for at, word in enumerate(item[:-1]) if _is_secret_flag(word, item[at + 1])]
    else:
        places = [(item, key) for key in _OF_A_KUBECONFIG if key in item]
        if "value" in item and holds_secret(str(item.get("name")), item["value"]):
            places.append((item, "value"))
        env = _mapping(item, "env")
        places += [(env, name) for name in env if holds_secret(str(name), env[name])]
        if item.get("kind") == "Secret":
            for data in (_mapping(item, "data"), _mapping(item, "stringData")):
                places += [(data, key) for key in data]
    return [(holder, key) for holder, key in places if isinstance(holder[key], (str, int, float)) and holder[key] != ""]


def _is_secret_flag(word: Any, following: Any) -> bool:
    if not isinstance(word, str) or not word.startswith("--") or "=" in word or str(following).startswith("-"):
        return False
    return kind_of(word) == SURE or word == "--token"


def _mapping(item: dict[Any, Any], key: str) -> dict[Any, Any]:
    return item[key] if isinstance(item.get(key), dict) else {}


def _written_in(text: str) -> set[str]:
    """Such as the password in a URL, or in a script."""
    data = text.encode("utf-8", "replace")
    found: set[str] = set()
    for start, end in credential_spans(data):
        secret = data[start:end].decode("utf-8", "ignore")
        if not secret.startswith("$"):  # a script's variable, not its value
            first_word = secret.partition(" ")[0].rstrip(";&")  # a script goes on after NAME=value
            found.update((secret, first_word, unquote(secret)))
    return found


def _decoded_data(item: Any) -> set[str]:
    """A pod sees a Secret's data decoded."""
    found = set()
    if isinstance(item, dict) and item.get("kind") == "Secret":
        for encoded in _mapping(item, "data").values():
            with contextlib.suppress(TypeError, ValueError):
                found.add(base64.b64decode(encoded).decode())
    return found
