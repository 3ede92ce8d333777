"""Where a host keeps its NPU devices, driver and tools."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

from ..errors import InputError

DEVICE_DIR = "/dev"
DRIVER_DIR = "/usr/local/Ascend/driver"
HCCN_CONF = "/etc/hccn.conf"
NPU_SMI_PATHS = ("/usr/local/bin/npu-smi", "/usr/local/sbin/npu-smi")
# The options of the doc fragment `npu_host`.
PATH_OPTIONS: dict[str, dict[str, Any]] = {
    "device_dir": {"type": "path", "default": DEVICE_DIR},
    "driver_dir": {"type": "path", "default": DRIVER_DIR},
    "npu_smi": {"type": "path"},
    "hccn_conf": {"type": "path"},
}
_INVENTORY_KEYS = (*PATH_OPTIONS, "hccn_tool", "container_name", "network_mode", "docker_host")


@dataclass(frozen=True)
class Paths:
    """A path that is None is looked for in the usual places."""

    device_dir: str = DEVICE_DIR
    driver_dir: str = DRIVER_DIR
    npu_smi: str | None = None
    hccn_conf: str | None = None
    hccn_tool: str | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Paths:
        return cls(**{name: options[name] for name in (*PATH_OPTIONS, "hccn_tool") if options.get(name)})


def parse_npu_host(value: Any, host: str) -> dict[str, str]:
    """The inventory variable `npu_host`, without the keys that are left empty."""
    given = value or {}
    if not isinstance(given, Mapping) or not set(given) <= set(_INVENTORY_KEYS):
        raise InputError(f"npu_host of {host} must be a dictionary with only these keys: {', '.join(_INVENTORY_KEYS)}.")
    return {str(key): str(item) for key, item in given.items() if item}
