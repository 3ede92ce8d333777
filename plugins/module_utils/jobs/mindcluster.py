"""What MindCluster reads on a job of any kind: labels, the rank table's ConfigMap, and the NPU counts it schedules."""

from __future__ import annotations

from typing import Any, Mapping

from ..errors import InputError
from ..npu.hardware import ACCELERATOR_TYPE, FIRST_GENERATION, Model, model_named, model_of_type
from ..values import require_range
from .kind import JobKind
from .shape import Object, dig
from .template import add_volume, npu_count

RING = "ring-controller.atlas"
SP_BLOCK = "sp-block"
FAULT_RETRIES = "fault-retry-times"
RANK_TABLE_PREFIX = "rings-config-"
RANK_TABLE_KEY = "hccl.json"
RANK_TABLE_DIR = "/user/serverid/devindex/config"
INITIALIZING = '{"status":"initializing"}'

_SUPER_POD = model_named("a3-super-pod")
_SUPER_POD_NODES = 48
_POLICIES = {
    "chip4-node8": "910",
    "chip8-node8": "a2",
    "chip8-node16": "a2-16",
    "chip2-node16": "a3",
    "chip2-node16-sp": "a3-super-pod",
}


def rank_table_map(job_name: str, labels: Mapping[str, str]) -> Object:
    metadata = {"name": RANK_TABLE_PREFIX + job_name, "labels": dict(labels)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {RANK_TABLE_KEY: INITIALIZING}}


def equip(options: Mapping[str, Any], metadata: Object, template: Object, trains: bool) -> list[Object]:
    """Apply the Ascend short options to a job's metadata and its pod template. Returns the objects that they need."""
    labels, npus = metadata["labels"], options.get("npus") or 0
    model = model_named(options["hardware"]) if options.get("hardware") else None
    require_range(options.get("fault_retries"), "fault_retries", 0, 100_000)
    if options.get("fault_scheduling"):
        labels["fault-scheduling"] = options["fault_scheduling"]
    if options.get("fault_retries"):
        labels.setdefault("fault-scheduling", "grace")  # without it the scheduler reschedules nothing
        labels[FAULT_RETRIES] = str(options["fault_retries"])
    if options.get("sp_block") is not None or (trains and npus and model is _SUPER_POD):
        block = options.get("sp_block")
        metadata["annotations"] = {SP_BLOCK: str(npus * (options.get("replicas") or 1) if block is None else block)}
    with_table = trains and npus > 0 if options.get("rank_table") is None else options["rank_table"]
    if with_table and not npus:
        raise InputError("A rank table lists NPUs, and this job has none. Give npus, or leave rank_table out.")
    if npus and (trains or with_table):
        ring = labels.setdefault(RING, (model.family if model else FIRST_GENERATION).ring)
        template["metadata"]["labels"][RING] = ring
    variables = template["spec"]["containers"][0].get("env") or []
    added: list[Object] = [
        field_variable("XDL_IP", "status.hostIP"),
        field_variable("POD_UID", "metadata.uid"),
    ] * trains
    if with_table:
        volume = {"name": "rank-table", "configMap": {"name": RANK_TABLE_PREFIX + metadata["name"]}}
        add_volume(template["spec"], volume, RANK_TABLE_DIR)
    added = [entry for entry in added if entry["name"] not in {own["name"] for own in variables}]
    if added:
        template["spec"]["containers"][0]["env"] = added + variables
    return [rank_table_map(metadata["name"], {RING: labels[RING]})] if with_table else []


def field_variable(name: str, path: str) -> Object:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def require_schedulable(kind: JobKind, job: Object) -> None:
    """Refuse NPU counts that the Ascend scheduler would leave pending for ever."""
    asking = [(role, npu_count(role.template["spec"])) for role in kind.roles(job) if role.replicas]
    asking = [(role, npus) for role, npus in asking if npus]
    pods, total = sum(role.replicas for role, _npus in asking), sum(role.replicas * npus for role, npus in asking)
    for role, npus in asking:
        model = _model_picked(job, role.template)
        allowed = () if model is None else model.pod_counts if pods == 1 else model.gang_counts
        if model and npus not in allowed:
            rules = "A job with sp-block" if _block_of(job) else model.title
            raise InputError(
                f"{job['metadata']['name']} would stay pending for ever with {npus} NPUs a pod. {rules} gives "
                f"{'a lone pod' if pods == 1 else 'each of several pods'} {', '.join(map(str, allowed))}. "
                "Ask for one of these counts."
            )
    block = _block_of(job)
    if block is not None and pods:
        nodes = range(1, min(pods, _SUPER_POD_NODES) + 1)
        blocks = [total] if pods == 1 else [total // pods * size for size in nodes if pods % size == 0]
        if block not in map(str, blocks):
            raise InputError(
                f"{job['metadata']['name']} would stay pending for ever with sp-block {block} for its {total} NPUs. "
                f"Choose from: {', '.join(map(str, blocks))}."
            )


def _block_of(job: Object) -> str | None:
    return dig(job, "metadata", "annotations", SP_BLOCK)


def _model_picked(job: Object, template: Object) -> Model | None:
    """The job picks the scheduler's rules, not the node."""
    policy = dig(job, "metadata", "annotations", "huawei.com/schedule_policy")
    if policy:
        return model_named(_POLICIES[policy]) if policy in _POLICIES else None
    if _block_of(job) is not None:
        return _SUPER_POD
    selected = dig(template, "spec", "nodeSelector", ACCELERATOR_TYPE)
    if selected is None and dig(job, "metadata", "labels", RING) == FIRST_GENERATION.ring:
        return model_named("910")
    return model_of_type(selected)
