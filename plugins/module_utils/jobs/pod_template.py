"""Pod templates: built from short options, and checked where no admission webhook will."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.errors import InputError
from ..base.fields import Object, count_at, mapping_at, mappings_at
from ..base.option_values import as_text, parse_command, parse_environment, require_range
from ..npu.host import DRIVER_DIR
from ..npu.resource_names import NPU_RESOURCES
from .names import parse_labels, require_dns_label
from .targeting import targeting_in


def build_template(options: Mapping[str, Any], container_name: str, job_label: Mapping[str, str]) -> Object:
    """`job_label` is the label by which the job's controller marks its pods."""
    npus = options.get("npus") or 0
    require_range(npus, "npus", 0, 64)
    targeting = targeting_in(options)
    selector = parse_labels(options.get("node_selector"), "node_selector")
    if npus:
        selector = {**targeting.selector, **selector}
    # The Ascend Operator reads only requests, and Kubernetes wants limits that equal them.
    wanted = {targeting.resource: npus} if npus else {}
    container = {
        "name": container_name,
        "image": options["image"],
        "command": parse_command(options.get("command")),
        "env": [{"name": name, "value": value} for name, value in parse_environment(options.get("env"), "env").items()],
        "resources": {"requests": dict(wanted), "limits": dict(wanted)} if wanted else None,
    }
    spec = {
        "restartPolicy": "Never",
        "containers": [_without_empty(container)],
        "nodeSelector": selector,
        "tolerations": options.get("tolerations"),
        "hostNetwork": options.get("host_network"),
        "imagePullSecrets": [{"name": name} for name in options.get("image_pull_secrets") or []],
        "affinity": one_pod_per_node(job_label) if options.get("one_pod_per_node") else None,
    }
    template = {"metadata": {"labels": parse_labels(options.get("labels"), "labels")}, "spec": _without_empty(spec)}
    if npus:
        add_driver_and_memory(template["spec"])
    return template


def one_pod_per_node(job_label: Mapping[str, str]) -> Object:
    term = {"labelSelector": {"matchLabels": dict(job_label)}, "topologyKey": "kubernetes.io/hostname"}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def add_driver_and_memory(spec: Object, mount_driver: bool = True) -> None:
    """Without the Ascend Docker runtime nothing else brings the driver in, and the default /dev/shm holds 64 MB."""
    if mount_driver:
        driver = {"name": "ascend-driver", "hostPath": {"path": DRIVER_DIR, "type": "Directory"}}
        add_volume(spec, driver, DRIVER_DIR, readOnly=True)
    add_volume(spec, {"name": "shared-memory", "emptyDir": {"medium": "Memory"}}, "/dev/shm")


def add_volume(spec: Object, volume: Object, mount_path: str, **mount: Any) -> None:
    spec.setdefault("volumes", []).append(volume)
    mounts = spec["containers"][0].setdefault("volumeMounts", [])
    mounts.append({"name": volume["name"], "mountPath": mount_path, **mount})


def check_template(template: Object, where: str) -> None:
    """Refuse what would make every pod invalid, and turn unquoted scalars into the text that was meant."""
    metadata = mapping_at(template, "metadata", where)
    text_labels(metadata, f"{where}.metadata")
    spec, where = mapping_at(template, "spec", where), f"{where}.spec"
    if spec.get("nodeSelector"):
        spec["nodeSelector"] = parse_labels(mapping_at(spec, "nodeSelector", where), f"{where}.nodeSelector")
    if not mappings_at(spec, "containers", where):
        raise InputError(f"{where}.containers is empty. Give each pod a container.")
    mappings_at(spec, "tolerations", where)
    volumes = [volume.get("name") for volume in mappings_at(spec, "volumes", where)]
    for name in volumes:
        require_dns_label(name, f"{where}: the volume")
    for container in mappings_at(spec, "initContainers", where) + spec["containers"]:
        require_dns_label(container.get("name"), f"{where}: the container")
        _check_container(container, f"{where}.containers[{container['name']}]")


def text_labels(metadata: Object, where: str) -> None:
    if metadata.get("labels"):
        metadata["labels"] = parse_labels(mapping_at(metadata, "labels", where), f"{where}.labels")
    if metadata.get("annotations"):
        written = mapping_at(metadata, "annotations", where).items()
        metadata["annotations"] = {key: as_text(value, f"{where}.annotations.{key}") for key, value in written}


def _check_container(container: Object, where: str) -> None:
    if not container.get("image") or not isinstance(container["image"], str):
        raise InputError(f"{where} has no image. Name one.")
    mappings_at(container, "volumeMounts", where)
    for variable in mappings_at(container, "env", where):
        if variable.get("value") is not None:
            variable["value"] = as_text(variable["value"], f"{where}.env[{variable.get('name')}]")
    if not container.get("resources"):
        return
    resources, where = mapping_at(container, "resources", where), f"{where}.resources"
    for resource in NPU_RESOURCES:
        requested, limit = (
            count_at(mapping_at(resources, side, where), resource, f"{where}.{side}") if resources.get(side) else None
            for side in ("requests", "limits")
        )
        if requested is not None and requested != limit:
            raise InputError(f"{where} requests {requested} of {resource} with a limit of {limit}. Make them equal.")


def _without_empty(fields: Mapping[str, Any]) -> Object:
    return {key: value for key, value in fields.items() if value}


def npus_of(pod_spec: Mapping[str, Any]) -> dict[str, int]:
    """Whole NPUs that a pod holds, by resource name."""
    return {resource: count for resource, count in devices_of(pod_spec).items() if resource in NPU_RESOURCES}


def devices_of(pod_spec: Mapping[str, Any]) -> dict[str, int]:
    """What a pod holds of each device plugin's resources."""
    counts: dict[str, int] = {}
    for container in pod_spec.get("containers") or []:
        for resource, count in _asked(container):
            counts[resource] = counts.get(resource, 0) + count
    for container in pod_spec.get("initContainers") or []:
        for resource, count in _asked(container):
            counts[resource] = max(counts.get(resource, 0), count)
    return {resource: count for resource, count in counts.items() if count}


def npu_count(pod_spec: Mapping[str, Any]) -> int:
    return sum(npus_of(pod_spec).values())


def main_container_in(pod_spec: Mapping[str, Any]) -> Object:
    """The first that has NPUs, or else the first."""
    containers = pod_spec["containers"]
    return next((one for one in containers if npus_of({"containers": [one]})), containers[0])


def _asked(container: Object) -> list[tuple[str, int]]:
    resources = container.get("resources") or {}
    asked = {**(resources.get("requests") or {}), **(resources.get("limits") or {})}
    return [(resource, int(count)) for resource, count in asked.items() if "/" in resource and str(count).isdecimal()]
