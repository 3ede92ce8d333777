"""The parts of an image's name."""

from __future__ import annotations

import re


def registry_of(name: str) -> str:
    host, slash, _path = name.partition("/")
    return host if slash and (re.search(r"[.:]", host) or host == "localhost") else "docker.io"
