"""The collection's modules, plugins and roles, as ansible-doc shows them."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[1]
PREFIX = "npuops.ascend."
_FILES = {"module": "plugins/modules/*.py", "inventory": "plugins/inventory/*.py", "role": "roles/*"}


def _ansible_doc(*arguments: str) -> dict[str, Any]:
    command = [str(Path(sys.executable).with_name("ansible-doc")), "--json", *arguments]
    environment = {**os.environ, "ANSIBLE_CONFIG": str(PROJECT / "ansible.cfg")}
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return json.loads(done.stdout)


def names(kind: str) -> list[str]:
    """From the files where that is possible, so that one which ansible-doc cannot read is missed by no test."""
    if kind in _FILES:
        return sorted(PREFIX + path.stem for path in PROJECT.glob(_FILES[kind]))
    return sorted(_ansible_doc("--type", kind, "--list", PREFIX[:-1]))


@functools.cache
def documentation(kind: str) -> dict[str, Any]:
    return _ansible_doc("--type", kind, *names(kind))


def is_internal(plugin: dict[str, Any]) -> bool:
    return bool(plugin["doc"]["short_description"].startswith("Internal"))


def own_options(kind: str, plugin: dict[str, Any]) -> dict[str, Any]:
    """Ansible's own options of inventory plugins change with its version."""
    options = plugin["doc"].get("options") or {}
    return {key: option for key, option in options.items() if kind != "inventory" or "label" in key or key == "plugin"}
