"""Writes a file so that nobody ever sees a part of it."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from typing import Iterator


@dataclass
class Draft:
    path: str
    keep: bool = True


@contextlib.contextmanager
def replacing(path: str, draft_path: str | None = None) -> Iterator[Draft]:
    """Write the draft in the block. It then takes the place of `path`, unless the block fails or clears `keep`."""
    draft = Draft(draft_path or f"{path}.partial")
    try:
        yield draft
        if draft.keep:
            os.replace(draft.path, path)
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft.path)
