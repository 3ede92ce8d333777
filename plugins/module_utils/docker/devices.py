"""The device files that an NPU container gets."""

from __future__ import annotations

import os
import re
from typing import Sequence

from ..base.errors import InputError

_MANAGER = "davinci_manager"
# Each model has some of these. The last two lines are those of the 200I boards.
_MANAGEMENT_DEVICES = (
    "devmm_svm", "hisi_hdc", "dvpp_cmdlist", "uburma", "ummu",
    "ascend_manager", "user_config", "svm0", "ts_aisle", "upgrade", "sys", "log_drv", "event_sched", "xsmem_dev",
    "memory_bandwidth", "spi_smbus", "hi_dvpp", "vdec", "vpc", "venc", "pngd", "acodec", "ai", "ao", "vo", "hdmi",
)  # fmt: skip
_CARD = re.compile(r"davinci([0-9]+)")
_DEVICE = re.compile(r"(/[^:]+)(?::(/[^:]+))?(?::([rwm]{1,3}))?")


def cards_on_host(device_dir: str) -> list[int]:
    names = os.listdir(device_dir) if os.path.isdir(device_dir) else []
    return sorted(int(name[len("davinci") :]) for name in names if _CARD.fullmatch(name))


def npu_devices(device_dir: str, npus: Sequence[int]) -> dict[str, str]:
    """The path in the container by the path on the host. Only the cards and the manager may not exist."""
    devices = {os.path.join(device_dir, f"davinci{npu}"): f"/dev/davinci{npu}" for npu in npus}
    manager = os.path.join(device_dir, _MANAGER)
    if os.path.exists(f"{manager}_docker"):  # the 310B keeps a manager for containers
        manager = f"{manager}_docker"
    devices[manager] = f"/dev/{_MANAGER}"
    for name in _MANAGEMENT_DEVICES:
        path = os.path.join(device_dir, name)
        if os.path.isdir(path):
            for below in sorted(os.listdir(path)):
                if not os.path.isdir(f"{path}/{below}"):
                    devices[f"{path}/{below}"] = f"/dev/{name}/{below}"
        elif os.path.exists(path):
            devices[path] = f"/dev/{name}"
    return devices


def parse_devices(given: Sequence[str], ours: dict[str, str]) -> list[str]:
    """The user's devices as host:container:permissions, without those that the container gets anyway."""
    devices = []
    for device in given:
        match = _DEVICE.fullmatch(device.strip())
        if not match:
            raise InputError(f"devices: {device!r} is not /dev/on/host[:/dev/in/container][:rwm]. Write it that way.")
        source = os.path.normpath(match.group(1))
        target = os.path.normpath(match.group(2) or source)
        if source in ours or any(f"{path}/".startswith(f"{target}/") for path in ours.values()):
            continue
        if _CARD.fullmatch(os.path.basename(source)):
            raise InputError(f"devices: {source} is an NPU. Give it in npus, which checks that it is free.")
        devices.append(f"{source}:{target}:{match.group(3) or 'rwm'}")
    return devices
