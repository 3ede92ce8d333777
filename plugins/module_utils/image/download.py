"""Fetches installers. Not through get_url: a proxy's password would stand in the command that -vvv prints."""

from __future__ import annotations

import hashlib
import os
import shutil
from typing import Any, Mapping

from ansible.module_utils.urls import open_url

from ..base.errors import NpuOpsError
from ..base.files import replacing
from .build import blocks_of


def is_intact(path: str, checksum: str) -> bool:
    algorithm, _separator, expected = checksum.partition(":")
    digest = hashlib.new(algorithm)
    try:
        for block in blocks_of(path):
            digest.update(block)
    except FileNotFoundError:
        return False
    return digest.hexdigest() == expected.lower()


def download(entry: Mapping[str, Any], path: str) -> None:
    """The file gets its name only once its checksum is right."""
    name = os.path.basename(path)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with replacing(path, f"{path}.{os.getpid()}.partial") as draft:
            response = open_url(entry["url"], headers=entry["headers"], timeout=60)
            with response, open(draft.path, "wb") as file:
                shutil.copyfileobj(response, file, 1 << 20)
            draft.keep = is_intact(draft.path, entry["checksum"])
    except Exception as error:  # urllib, http, ssl and Ansible each have their own
        raise NpuOpsError(f"Cannot download {name}: {error}. Check its URL, headers and the proxy.") from None
    if not draft.keep:
        raise NpuOpsError(f"The checksum of the downloaded {name} did not match. Check its URL and the checksum.")
