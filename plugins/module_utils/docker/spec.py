"""The container that the options describe, as data. The diff, check mode and `docker create` all read it."""

from __future__ import annotations

import json
import os
import re
import shutil
from typing import Any, Dict, Mapping, Sequence

from ..base.errors import InputError
from ..base.option_values import as_text, parse_command, parse_environment, parse_size
from ..base.ownership import marks
from ..npu.host import DRIVER_DIR, HCCN_CONF, NPU_SMI_PATHS, Paths
from .client import Container, environment_of, labels_of
from .devices import npu_devices, parse_devices
from .pitfalls import has_own_ipc

Spec = Dict[str, Any]

_SPEC_LABEL = "npuops.ascend/spec"
_IPC_MODE = re.compile(r"host|private|shareable|none|container:[\w.-]+")
_MOUNTED_IF_THERE = ("/usr/local/dcmi", "/etc/ascend_install.info", HCCN_CONF)
_SINGLE_FLAGS = {
    "user": "--user", "working_dir": "--workdir", "network_mode": "--network", "restart_policy": "--restart",
    "entrypoint": "--entrypoint", "shm_size": "--shm-size", "ipc_mode": "--ipc",
}  # fmt: skip
_LIST_FLAGS = {
    "ports": "--publish", "ulimits": "--ulimit", "devices": "--device", "more_devices": "--device",
    "groups": "--group-add",
}  # fmt: skip


def require_name(name: str, option: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{1,200}", name):
        raise InputError(f"{option}: {name!r} is not a name. Use two or more letters, digits, '_', '.' and '-'.")


def describe(options: Mapping[str, Any], paths: Paths, npus: Sequence[int], image_id: str | None) -> Spec:
    """Raises if a device or a mount is missing."""
    if options["ipc_mode"] and not _IPC_MODE.fullmatch(options["ipc_mode"]):
        raise InputError(
            f"ipc_mode is {options['ipc_mode']!r}. Give host, private, shareable, none or container:<name>."
        )
    devices = npu_devices(paths.device_dir, npus)
    more_devices = parse_devices(options["devices"], devices)
    mounts, env = _mounts(options, paths), parse_environment(options["env"], "env")
    sources = [*devices, *(device.partition(":")[0] for device in more_devices), *(mount[0] for mount in mounts)]
    missing = [path for path in sources if path.startswith("/") and not os.path.exists(path)]
    if missing:
        raise InputError(f"Missing on this host: {', '.join(missing)}. Check the driver, the NPU ids and the paths.")
    # Devices often belong to the group HwHiAiUser, whose number the image need not share.
    groups = {os.stat(path).st_gid for path in devices} - {0}
    if options["ascend_runtime"]:
        devices, env = {}, {**env, "ASCEND_VISIBLE_DEVICES": ",".join(map(str, npus))}
    return {
        **{name: options[name] for name in (*_SINGLE_FLAGS, "privileged", "ascend_runtime", "ports")},
        "image": options["tag"] or options["image"],
        "image_id": image_id,
        "npus": list(npus),
        "command": parse_command(options["command"]),
        "env": env,
        "labels": {str(name): as_text(value, "labels") for name, value in (options["labels"] or {}).items()},
        "shm_size": parse_size(options["shm_size"], "shm_size") if options["shm_size"] else None,
        "ulimits": [re.sub(r"^(\w+):", r"\1=", limit) for limit in options["ulimits"]],
        "devices": [f"{source}:{target}" for source, target in devices.items()],
        "more_devices": more_devices,
        "ipc_mode": options["ipc_mode"] or None,
        "groups": sorted(groups),
        "volumes": [":".join(mount) for mount in mounts],
    }


def recorded(container: Container) -> Spec:
    """What one of our containers was made from. Empty for anyone else's."""
    spec = json.loads(labels_of(container).get(_SPEC_LABEL) or "{}")
    # An image that was committed from our container hands its labels on, so the name must fit too.
    if spec.pop("name", None) != container["Name"].lstrip("/"):
        return {}
    env = environment_of(container)
    policy = container["HostConfig"]["RestartPolicy"]["Name"] or "no"
    return {**spec, "env": {name: env.get(name) for name in spec["env"]}, "restart_policy": policy}


def unless_made_earlier(spec: Spec, old: Spec) -> Spec:
    """Release 1.0.0 passed fewer management devices. That alone is no reason to replace one of its containers."""
    if not old or "ipc_mode" in old or not set(old["devices"]) <= set(spec["devices"]):
        return spec
    upgraded = {**old, "ipc_mode": None, "more_devices": [], "devices": spec["devices"], "groups": spec["groups"]}
    return old if upgraded == spec else spec


def labels_for(name: str, spec: Spec) -> dict[str, str]:
    """They hold the spec, without the values of its variables."""
    return {**spec["labels"], **marks(), _SPEC_LABEL: json.dumps({**spec, "name": name, "env": sorted(spec["env"])})}


def bind_mount(volume: str) -> tuple[str, str, bool] | None:
    """Source, target and whether read-only. Unlike a volume, a mount never makes a folder for a missing file."""
    source, target, mode = volume.rsplit(":", 2)
    return (source, target, mode == "ro") if source.startswith("/") and mode in ("ro", "rw") else None


def multiline_variables(spec: Spec) -> dict[str, str]:
    """An env file cannot hold these, so the docker command must have them in its own environment."""
    return {key: value for key, value in spec["env"].items() if "\n" in value or "\r" in value}


def create_arguments(name: str, spec: Spec, env_file: str) -> list[str]:
    """Variables go through `env_file`, which this fills, because every user of a host can read command lines."""
    inherited = multiline_variables(spec)
    with open(env_file, "w", encoding="utf-8") as file:
        file.writelines(f"{key}={value}\n" for key, value in spec["env"].items() if key not in inherited)
    return [
        *("create", f"--name={name}", "--interactive", "--tty", f"--env-file={env_file}"),
        *(f"--env={key}" for key in inherited),
        *(f"--label={key}={value}" for key, value in labels_for(name, spec).items()),
        *(f"{flag}={spec[key]}" for key, flag in _SINGLE_FLAGS.items() if spec[key] is not None),
        *(f"{flag}={value}" for key, flag in _LIST_FLAGS.items() for value in spec[key]),
        *map(_mount_flag, spec["volumes"]),
        *(["--privileged"] if spec["privileged"] else []),
        *(["--runtime=ascend"] if spec["ascend_runtime"] else []),
        *("--", spec["image"], *spec["command"]),
    ]


def _mounts(options: Mapping[str, Any], paths: Paths) -> list[list[str]]:
    """Source, target and mode. A user's volume replaces ours at the same target."""
    ours = {path: path for path in _MOUNTED_IF_THERE if os.path.exists(path)}
    ours.update({HCCN_CONF: paths.hccn_conf} if paths.hccn_conf else {})
    if options["ascend_runtime"]:
        ours.pop("/usr/local/dcmi", None)
    else:
        usual = next(filter(os.path.isfile, NPU_SMI_PATHS), None) or shutil.which("npu-smi") or NPU_SMI_PATHS[0]
        ours.update({DRIVER_DIR: paths.driver_dir, NPU_SMI_PATHS[0]: paths.npu_smi or usual})
    mounts = {target: [os.path.abspath(source), target, "ro"] for target, source in ours.items()}
    if not options["shm_size"] and has_own_ipc(options["ipc_mode"]):
        mounts["/dev/shm"] = ["/dev/shm", "/dev/shm", "rw"]
    for volume in options["volumes"]:
        match = re.fullmatch(r"(/[^:]*|\w[\w.-]*):(/[^:]*)(?::([\w,]+))?", volume.strip())
        if not match:
            raise InputError(f"volumes: {volume!r} is not /host/path:/container/path[:ro], or that with a volume name.")
        target = os.path.normpath(match.group(2))
        mounts[target] = [match.group(1), target, match.group(3) or "rw"]
    return [mounts[target] for target in sorted(mounts)]


def _mount_flag(volume: str) -> str:
    bind = bind_mount(volume)
    if not bind:
        return f"--volume={volume}"
    source, target, read_only = bind
    fields = ["type=bind", f"source={source}", f"target={target}", *(["readonly"] if read_only else [])]
    return "--mount=" + ",".join('"' + field.replace('"', '""') + '"' for field in fields)
