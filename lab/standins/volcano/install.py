"""What an installation of Volcano puts in a cluster, for each flavour."""

from __future__ import annotations

import asyncio
import base64
from contextlib import suppress

from lab.base.host import Json
from lab.infra import crds
from lab.infra.cluster import API_VERSIONS, ApiError, Cluster, path_of
from lab.infra.world import World

_CRDS = "customresourcedefinitions"
_WEBHOOKS = {
    "mutate": ("mutatingwebhookconfigurations", ["CREATE"]),
    "validate": ("validatingwebhookconfigurations", ["CREATE", "UPDATE"]),
}
_SCHEDULER_CONFIG = 'actions: "enqueue, allocate, backfill"\ntiers:\n- plugins:\n  - name: priority\n  - name: gang\n'
_ASCEND_PLUGIN = "  - name: volcano-npu_v{version}.0_linux-x86_64\n"


def is_running(world: World) -> bool:
    return world.settings.volcano in ("upstream", "mindcluster")


async def install(world: World) -> None:
    """Returns once the API server behaves as the flavour says."""
    cluster, flavour = world.cluster, world.settings.volcano
    definitions = crds.definitions(world.settings.crds)
    for plural, definition in definitions.items():
        await _keep_crd(cluster, plural, definition, wanted=flavour != "absent" or plural not in crds.VOLCANO_KINDS)
    world.groups_have_status = "status" in definitions["podgroups"]["spec"]["versions"][0].get("subresources", {})

    for step, (plural, operations) in _WEBHOOKS.items():
        configuration = _webhook(world, step, operations)
        await (cluster.create if flavour == "upstream" else cluster.delete)(plural, configuration)
    plugin = _ASCEND_PLUGIN.format(version=world.settings.mindcluster_version) if flavour == "mindcluster" else ""
    config = {
        "metadata": {"name": "volcano-scheduler-configmap", "namespace": "volcano-system"},
        "data": {"volcano-scheduler.conf": _SCHEDULER_CONFIG + plugin},
    }
    await cluster.create("namespaces", {"metadata": {"name": "volcano-system"}})
    await cluster.delete("configmaps", config)
    if is_running(world):
        await cluster.create("configmaps", config)
        await open_default_queue(cluster)
    while flavour != "absent" and await _active_webhooks(cluster) != (
        set(_WEBHOOKS) if flavour == "upstream" else set()
    ):
        await asyncio.sleep(0.05)


async def open_default_queue(cluster: Cluster) -> None:
    queue: Json = {
        "apiVersion": API_VERSIONS["queues"],
        "kind": "Queue",
        "metadata": {"name": "default"},
        "spec": {"weight": 1},
    }
    await cluster.create("queues", queue)
    await cluster.patch("queues", queue, {"spec": {"capability": None}})
    await cluster.patch("queues", queue, {"status": {"state": "Open"}}, "/status")


async def _keep_crd(cluster: Cluster, plural: str, definition: Json, wanted: bool) -> None:
    name = definition["metadata"]["name"]
    if wanted:
        await cluster.create(_CRDS, definition)
        await cluster.patch(_CRDS, definition, definition)
    else:
        await cluster.delete(_CRDS, definition)
    # The address comes from the definition: the vendors' folders hold kinds that the lab does not know.
    spec = definition["spec"]
    path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{plural}"
    while await _is_served(cluster, path) != wanted or (not wanted and await cluster.read(_CRDS, None, name)):
        await asyncio.sleep(0.05)


async def _is_served(cluster: Cluster, path: str) -> bool:
    try:
        await cluster.request("GET", path)
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return True


def _webhook(world: World, step: str, operations: list[str]) -> Json:
    server = {
        "url": f"https://127.0.0.1:{world.instance.state['ports']['webhooks']}/jobs/{step}",
        "caBundle": base64.b64encode(world.instance.certificate.read_bytes()).decode(),
    }
    rule = {
        "apiGroups": ["batch.volcano.sh"],
        "apiVersions": ["v1alpha1"],
        "resources": ["jobs"],
        "operations": operations,
    }
    webhook = {"name": f"{step}job.volcano.sh", "clientConfig": server, "rules": [rule], "timeoutSeconds": 30}
    return {
        "metadata": {"name": f"volcano-admission-service-jobs-{step}"},
        "webhooks": [{**webhook, "sideEffects": "None", "admissionReviewVersions": ["v1"]}],
    }


async def _active_webhooks(cluster: Cluster) -> set[str]:
    """The API server takes a moment to notice a change, so ask it with a good job and a bad one."""

    async def dry_run(tasks: list[Json]) -> Json:
        job = {
            "apiVersion": API_VERSIONS["jobs"],
            "kind": "Job",
            "metadata": {"name": "lab-probe"},
            "spec": {"tasks": tasks},
        }
        with suppress(ApiError):
            return await cluster.request("POST", path_of("jobs", "default") + "?dryRun=All", job)
        return {}

    task = {"name": "a", "replicas": 1, "template": {"spec": {"containers": [{"name": "c", "image": "i"}]}}}
    good = await dry_run([task])
    # A name used twice: the vendor's CRD would itself refuse a job with no task.
    active = {"mutate": "schedulerName" in good.get("spec", {}), "validate": not await dry_run([task, task])}
    return {step for step in active if active[step]}
