"""Where a host keeps its NPU devices, driver and tools."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

from ..base.argument_specs import NPU_HOST_OPTIONS
from ..base.errors import InputError

DEVICE_DIR: str = NPU_HOST_OPTIONS["device_dir"]["default"]
DRIVER_DIR: str = NPU_HOST_OPTIONS["driver_dir"]["default"]
HCCN_CONF = "/etc/hccn.conf"
NPU_SMI_PATHS = ("/usr/local/bin/npu-smi", "/usr/local/sbin/npu-smi")
PATH_OPTIONS = tuple(NPU_HOST_OPTIONS)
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
