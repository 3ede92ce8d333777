"""A pod's volumes as folders of the lab, and a container's mounts of them."""

from __future__ import annotations

import os
from pathlib import Path

from lab.base.host import Json
from lab.base.instance import SHARED_PATH, write_file
from lab.base.resources import quantity
from lab.infra import containers
from lab.infra.world import World
from lab.standins.kubelet.environment import ConfigError, data_of, expand, field_of

_HOST_PATH_CHECKS = {
    "Directory": (Path.is_dir, "a directory"),
    "DirectoryOrCreate": (Path.is_dir, "a directory"),
    "File": (Path.is_file, "a file"),
    "FileOrCreate": (Path.is_file, "a file"),
    "CharDevice": (Path.is_file, "a character device"),  # the lab's devices are plain files
    "Socket": (Path.is_socket, "a socket file"),
}
_WRITTEN = ("configMap", "secret", "downwardAPI")


class Volumes:
    def __init__(self, world: World, pod: Json, folder: Path) -> None:
        self._world = world
        self._pod = pod
        self._folder = folder
        self._specs = {volume["name"]: volume for volume in pod["spec"].get("volumes", [])}
        self._paths: dict[str, Path] = {}
        self._written: dict[str, dict[str, tuple[bytes, int]]] = {}

    async def set_up(self) -> None:
        for name, volume in self._specs.items():
            try:
                self._paths[name] = await self._path_of(name, volume)
            except ConfigError as error:
                raise ConfigError(f'MountVolume.SetUp failed for volume "{name}" : {error}') from None

    def refresh(self) -> None:
        """A ConfigMap's changes reach a running pod."""
        for name in self._written:
            source = self._specs[name].get("configMap")
            if source and self._world.cluster.get("configmaps", self._pod["metadata"]["namespace"], source["name"]):
                self._write(name, self._specs[name])

    def mounts_of(self, container: Json, variables: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """By path in the container: Docker's binds, and its tmpfs options."""
        binds, in_memory = {}, {}
        for mount in container.get("volumeMounts", []):
            volume, path, target = (
                self._specs[mount["name"]],
                self._paths[mount["name"]],
                mount["mountPath"].rstrip("/"),
            )
            if volume.get("emptyDir", {}).get("medium") == "Memory":
                limit = volume["emptyDir"].get("sizeLimit")
                in_memory[target] = "exec,mode=1777" + (f",size={int(quantity(limit))}" if limit else "")
                continue
            below = mount.get("subPath") or expand(mount.get("subPathExpr", ""), variables)
            if ".." in Path(below).parts or below.startswith("/"):
                raise ConfigError(f"unable to provision SubPath `{below}`: must be a relative path without '..'")
            # The kubelet makes a missing sub-path as root, with the volume's mode. If we are not root, Docker does.
            if not os.geteuid() and not (path / below).exists():
                (path / below).mkdir(parents=True, exist_ok=True)
                (path / below).chmod(path.stat().st_mode)
            is_read_only = mount.get("readOnly") or mount["name"] in self._written
            binds[target] = f"{path / below}:{target}:{'ro' if is_read_only else 'rw'}"
            # The kubelet also makes the mount points that lie inside such a volume.
            for other in container["volumeMounts"] if mount["name"] in self._written and not below else []:
                if other["mountPath"].startswith(f"{target}/") and "subPath" not in other:
                    (path / other["mountPath"][len(target) + 1 :]).mkdir(parents=True, exist_ok=True)
        return binds, in_memory

    async def _path_of(self, name: str, volume: Json) -> Path:
        instance, path = self._world.instance, self._folder / "volumes" / name
        if "hostPath" in volume:
            return self._host_path(**volume["hostPath"])
        if "nfs" in volume:
            server, export = volume["nfs"]["server"], volume["nfs"]["path"]
            path = instance.host_path(self._pod["spec"]["nodeName"], export)
            if not path.is_relative_to(instance.shared) or not path.is_dir():
                raise ConfigError(f"mount failed: mount.nfs: access denied by server while mounting {server}:{export}")
            return path
        if "persistentVolumeClaim" in volume:
            return await self._claimed(name, volume["persistentVolumeClaim"]["claimName"])
        if not volume.keys() & {"emptyDir", *_WRITTEN}:
            raise ConfigError(f"the lab has no volumes of the kind {(volume.keys() - {'name'}).pop()}")
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o1777 if "secret" in volume else 0o777)
        if "emptyDir" not in volume:
            self._write(name, volume)
        if "secret" in volume and os.geteuid():
            await containers.call(containers.as_root, instance, self._world.base_image, "chown -R 0:0 .", path)
        return path

    def _host_path(self, path: str, type: str = "") -> Path:
        here = self._world.instance.host_path(self._pod["spec"]["nodeName"], path)
        if not here.exists() and type in ("", "DirectoryOrCreate"):
            here.mkdir(0o755, parents=True, exist_ok=True)
        if type == "FileOrCreate" and here.parent.is_dir():
            here.touch()
        if type and not _HOST_PATH_CHECKS[type][0](here):
            raise ConfigError(f"hostPath type check failed: {path} is not {_HOST_PATH_CHECKS[type][1]}")
        return here

    async def _claimed(self, name: str, claim_name: str) -> Path:
        """The volume that the claim names, or else a folder of its own on the shared storage."""
        cluster, namespace = self._world.cluster, self._pod["metadata"]["namespace"]
        claim = await cluster.read("persistentvolumeclaims", namespace, claim_name)
        if not claim:
            raise ConfigError(f'persistentvolumeclaim "{claim_name}" not found')
        bound_to = claim["spec"].get("volumeName")
        volume = await cluster.read("persistentvolumes", None, bound_to) if bound_to else None
        if volume:
            return await self._path_of(name, volume["spec"])
        return self._host_path(f"{SHARED_PATH}/claims/{namespace}/{claim_name}")

    def _write(self, name: str, volume: Json) -> None:
        kind = next(kind for kind in _WRITTEN if kind in volume)
        source = volume[kind]
        if kind == "downwardAPI":
            items = [{**item, "key": item["path"]} for item in source.get("items", [])]
            data = {item["key"]: field_of(self._pod, item["fieldRef"]["fieldPath"]).encode() for item in items}
        else:
            named, optional = source.get("name") or source["secretName"], source.get("optional", False)
            data = data_of(self._world.cluster, f"{kind.lower()}s", self._pod, named, optional)
            items = source.get("items") or [{"key": key, "path": key} for key in data]
        files = {
            item["path"]: (data[item["key"]], item.get("mode", source["defaultMode"]))
            for item in items
            if item["key"] in data
        }
        before, folder = self._written.get(name, {}), self._folder / "volumes" / name
        for path in before.keys() - files.keys():
            (folder / path).unlink(missing_ok=True)
        for path, content in files.items():
            if before.get(path) != content:
                write_file(folder / path, *content)
        if name not in self._written:
            (folder / "..data").symlink_to(".")
        self._written[name] = files
