"""Steers the stand-ins for npu-smi and hccn_tool, which read one small file on each node."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from lab.base.instance import Instance, write_file

STATE_FILE = "usr/local/Ascend/driver/lib64/lab/tools"


def write_tool_state(root: Path, settings: Mapping[str, object]) -> None:
    """A setting is one value for the whole node, or a mapping from cards to values."""
    lines = []
    for name, given in settings.items():
        by_key = {f"{name}.{card}": one for card, one in given.items()} if isinstance(given, Mapping) else {name: given}
        lines += [f"{key}={value}\n" for key, value in by_key.items()]
    write_file(root / STATE_FILE, "".join(lines))


def forget_tool_states(instance: Instance) -> None:
    for path in instance.folder.glob(f"nodes/*/{STATE_FILE}"):
        path.unlink()
