"""A Job's pods, and what its plugins add to them and beside them."""

from __future__ import annotations

import copy
from collections.abc import Iterator

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from lab.base.host import Json
from lab.infra.cluster import owner_reference

_OLD_PLUGINS = ("env", "svc", "ssh", "mpi", "pytorch", "tensorflow")
GROUP = "scheduling.k8s.io/group-name"
TASK = "volcano.sh/task-spec"


def known_plugins(is_old: bool) -> tuple[str, ...]:
    return _OLD_PLUGINS if is_old else (*_OLD_PLUGINS, "hcclrank", "ray")


def flag(spec: Json, plugin: str, name: str, default: str = "") -> str:
    """The value of `--name=value` among a plugin's flags. A bare `--name` is "true"."""
    for given in spec.get("plugins", {}).get(plugin) or []:
        key, equals, value = given.lstrip("-").partition("=")
        if key == name:
            return value if equals else "true"
    return default


def group_name(job: Json) -> str:
    return f"{job['metadata']['name']}-{job['metadata']['uid']}"


def pod_name(job: Json, task: Json, index: int) -> str:
    return f"{job['metadata']['name']}-{task.get('name', '')}-{index}"


def owned(job: Json, name: str) -> Json:
    return {"name": name, "namespace": job["metadata"]["namespace"], "ownerReferences": [owner_reference(job)]}


def pod_of(job: Json, task: Json, index: int, is_old: bool = False) -> Json:
    template, spec, name = copy.deepcopy(task.get("template", {})), job["spec"], job["metadata"]["name"]
    both = {
        "volcano.sh/job-name": name,
        "volcano.sh/queue-name": spec["queue"],
        TASK: task.get("name", ""),
    }
    if not is_old:
        both["volcano.sh/task-index"] = str(index)
    labels = {**both, "volcano.sh/job-namespace": job["metadata"]["namespace"]}
    annotations = {
        **both,
        GROUP: group_name(job),
        "volcano.sh/job-version": str(job["status"].get("version", 0)),
        "volcano.sh/template-uid": f"{name}-{both[TASK]}",
    }
    if not is_old:
        annotations["volcano.sh/job-retry-count"] = str(job["status"].get("retryCount", 0))
    metadata = template.get("metadata", {})
    pod = {
        "metadata": {
            **owned(job, pod_name(job, task, index)),
            "labels": {**metadata.get("labels", {}), **labels},
            "annotations": {**metadata.get("annotations", {}), **annotations},
        },
        "spec": template.get("spec", {}),
    }
    for inherited in {"schedulerName", "priorityClassName"} & spec.keys():
        pod["spec"].setdefault(inherited, spec[inherited])
    for number, volume in enumerate(spec.get("volumes", [])):
        claim = {"claimName": volume.get("volumeClaimName") or f"{name}-pvc-{number}"}
        _mount(pod, {"name": f"{name}-volume-{number}", "persistentVolumeClaim": claim}, mountPath=volume["mountPath"])
    _apply_plugins(pod, job, task, index)
    return pod


def objects_of(job: Json) -> Iterator[tuple[str, Json]]:
    """What svc and ssh keep beside the pods. The Secret is filled in by `ssh_files`, once."""
    spec, name, plugins = job["spec"], job["metadata"]["name"], job["spec"].get("plugins", {})
    if "svc" in plugins:
        own = {"volcano.sh/job-name": name, "volcano.sh/job-namespace": job["metadata"]["namespace"]}
        early = flag(spec, "svc", "publish-not-ready-addresses") == "true"
        yield "configmaps", {"metadata": owned(job, f"{name}-svc"), "data": _host_lists(job)}
        service = {"clusterIP": "None", "selector": own, "publishNotReadyAddresses": early}
        yield "services", {"metadata": owned(job, name), "spec": service}
        if flag(spec, "svc", "disable-network-policy") != "true":
            pods = {"podSelector": {"matchLabels": own}}
            yield "networkpolicies", {"metadata": owned(job, name), "spec": {**pods, "ingress": [{"from": [pods]}]}}
    if "ssh" in plugins:
        yield "secrets", {"metadata": owned(job, f"{name}-ssh")}


def ssh_files(job: Json) -> dict[str, str]:
    key, formats = rsa.generate_private_key(65537, 2048), serialization
    private = key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.TraditionalOpenSSL, formats.NoEncryption())
    public = key.public_key().public_bytes(formats.Encoding.OpenSSH, formats.PublicFormat.OpenSSH)
    hosts = [host for task in job["spec"].get("tasks", []) for host in _hosts(job, task)]
    config = "".join(f"Host {host.partition('.')[0]}\n  HostName {host}\n" for host in hosts)
    return {
        "id_rsa": flag(job["spec"], "ssh", "ssh-private-key", private.decode()),
        **dict.fromkeys(
            ("id_rsa.pub", "authorized_keys"), flag(job["spec"], "ssh", "ssh-public-key", f"{public.decode()}\n")
        ),
        "config": f"StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n{config}",
    }


def _apply_plugins(pod: Json, job: Json, task: Json, index: int) -> None:
    spec, name, plugins = job["spec"], job["metadata"]["name"], job["spec"].get("plugins", {})
    tasks = {each.get("name"): each for each in spec["tasks"]}
    if "env" in plugins:
        _set(pod, VK_TASK_INDEX=index, VC_TASK_INDEX=index)
    if "svc" in plugins:
        pod["spec"].setdefault("hostname", pod["metadata"]["name"])
        pod["spec"].setdefault("subdomain", name)
        _mount(pod, {"name": f"{name}-svc", "configMap": {"name": f"{name}-svc"}}, mountPath="/etc/volcano")
        keys = [f"VC_{_key(each).upper()}_{what}" for each in spec["tasks"] for what in ("HOSTS", "NUM")]
        taken = [{"name": key, "valueFrom": {"configMapKeyRef": {"name": f"{name}-svc", "key": key}}} for key in keys]
        _append(pod, "env", taken)
    if "ssh" in plugins:
        folder = flag(spec, "ssh", "ssh-key-file-path", "/root/.ssh")
        items = [{"key": key, "path": f".ssh/{key}"} for key in ("id_rsa", "id_rsa.pub", "authorized_keys", "config")]
        secret = {
            "secretName": f"{name}-ssh",
            "items": items,
            "defaultMode": 0o600 if folder == "/root/.ssh" else 0o644,
        }
        _mount(pod, {"name": f"{name}-ssh", "secret": secret}, mountPath=folder, subPath=".ssh")
    if "mpi" in plugins:
        _open_port(pod, "mpijob-port", flag(spec, "mpi", "port", "22"))
        workers = tasks.get(flag(spec, "mpi", "worker", "worker"), {})
        if task.get("name") == flag(spec, "mpi", "master", "master"):
            _set(pod, MPI_HOST=",".join(_hosts(job, workers)))
    master = tasks.get(flag(spec, "pytorch", "master", "master"))
    if "pytorch" in plugins and master:
        port = flag(spec, "pytorch", "port", "23456")
        _open_port(pod, "pytorchjob-port", port)
        size = sum(each.get("replicas", 0) for each in spec["tasks"])
        _set(pod, MASTER_ADDR=_hosts(job, master)[0], MASTER_PORT=port, WORLD_SIZE=size)
        _set(pod, RANK=0 if task is master else index + 1)


def _key(task: Json) -> str:
    return task.get("name", "").replace("-", "_")


def _hosts(job: Json, task: Json) -> list[str]:
    pod = task.get("template", {}).get("spec", {})
    domain = pod.get("subdomain", job["metadata"]["name"])
    names = (
        [pod["hostname"]] if "hostname" in pod else [pod_name(job, task, at) for at in range(task.get("replicas", 0))]
    )
    return [f"{name}.{domain}" for name in names]


def _host_lists(job: Json) -> dict[str, str]:
    lists = {}
    for task in job["spec"].get("tasks", []):
        hosts, key = _hosts(job, task), _key(task)
        lists[f"{key}.host"] = "\n".join(hosts)
        lists[f"VC_{key.upper()}_HOSTS"] = ",".join(hosts)
        lists[f"VC_{key.upper()}_NUM"] = str(len(hosts))
    return lists


def _append(pod: Json, field: str, entries: list[Json]) -> None:
    for container in [*pod["spec"].get("containers", []), *pod["spec"].get("initContainers", [])]:
        container[field] = [*(container.get(field) or []), *entries]


def _set(pod: Json, **variables: object) -> None:
    _append(pod, "env", [{"name": name, "value": str(value)} for name, value in variables.items()])


def _open_port(pod: Json, name: str, port: str) -> None:
    for container in pod["spec"].get("containers", []):
        if all(each["containerPort"] != int(port) for each in container.setdefault("ports", [])):
            container["ports"].append({"name": name, "containerPort": int(port)})


def _mount(pod: Json, volume: Json, **mount: str) -> None:
    pod["spec"]["volumes"] = [*(pod["spec"].get("volumes") or []), volume]
    _append(pod, "volumeMounts", [{"name": volume["name"], **mount}])
