"""What MindCluster reads on a job of any kind: labels, the rank table's ConfigMap, and the NPU counts it schedules."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.errors import InputError
from ..base.fields import Object, dig
from ..base.option_values import require_range
from ..npu.hardware import ACCELERATOR_TYPE, FIRST_GENERATION, Model, model_named, model_of_type
from ..npu.resource_names import MINDCLUSTER_RESOURCES
from .kind import JobKind
from .pod_template import add_volume, npus_of
from .targeting import LARGEST_SUPER_POD, Targeting, model_of_policy, targeting_in

RING = "ring-controller.atlas"
SP_BLOCK = "sp-block"
POLICY = "huawei.com/schedule_policy"
FAULT_RETRIES = "fault-retry-times"
RANK_TABLE_PREFIX = "rings-config-"
RANK_TABLE_KEY = "hccl.json"
RANK_TABLE_DIR = "/user/serverid/devindex/config"
INITIALIZING = '{"status":"initializing"}'


def rank_table_map(job_name: str, labels: Mapping[str, str]) -> Object:
    metadata = {"name": RANK_TABLE_PREFIX + job_name, "labels": dict(labels)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {RANK_TABLE_KEY: INITIALIZING}}


def apply_ascend_options(options: Mapping[str, Any], metadata: Object, template: Object, trains: bool) -> list[Object]:
    """Apply the Ascend short options to a job's metadata and its pod template. Returns the objects that they need."""
    labels, npus = metadata["labels"], options.get("npus") or 0
    targeting = targeting_in(options)
    _add_fault_labels(options, labels)
    annotations = _scheduling_annotations(options, targeting)
    if annotations:
        metadata["annotations"] = annotations
    with_table = options.get("rank_table")
    if with_table is None:  # only MindCluster would fill it in
        with_table = trains and npus > 0 and targeting.under_mindcluster
    if with_table and not npus:
        raise InputError("A rank table lists NPUs, and this job has none. Give npus, or leave rank_table out.")
    if with_table or (npus and trains and targeting.under_mindcluster):
        ring = labels.setdefault(RING, targeting.ring)
        template["metadata"]["labels"][RING] = ring
    if trains:
        _add_pod_variables(template["spec"]["containers"][0])
    if not with_table:
        return []
    volume = {"name": "rank-table", "configMap": {"name": RANK_TABLE_PREFIX + metadata["name"]}}
    add_volume(template["spec"], volume, RANK_TABLE_DIR)
    return [rank_table_map(metadata["name"], {RING: labels[RING]})]


def _add_fault_labels(options: Mapping[str, Any], labels: Object) -> None:
    require_range(options.get("fault_retries"), "fault_retries", 0, 100_000)
    if options.get("fault_scheduling"):
        labels["fault-scheduling"] = options["fault_scheduling"]
    if options.get("fault_retries"):
        labels.setdefault("fault-scheduling", "grace")  # without it the scheduler reschedules nothing
        labels[FAULT_RETRIES] = str(options["fault_retries"])


def _add_pod_variables(container: Object) -> None:
    """The user's own variables of the same names win."""
    variables = container.get("env") or []
    taken = {variable["name"] for variable in variables}
    ours = [field_variable("XDL_IP", "status.hostIP"), field_variable("POD_UID", "metadata.uid")]
    added = [variable for variable in ours if variable["name"] not in taken]
    if added:
        container["env"] = added + variables


def _scheduling_annotations(options: Mapping[str, Any], targeting: Targeting) -> dict[str, str]:
    npus, block = options.get("npus") or 0, options.get("sp_block")
    if block is None and npus and targeting.needs_block:
        block = targeting.block or targeting.default_block(options.get("replicas") or 1, npus)
    # A policy beats sp-block, so a job with a block must not name the policy that ignores super-pods.
    policy = targeting.policy if block is None else targeting.super_pod_policy
    annotations = {} if block is None else {SP_BLOCK: str(block)}
    if npus and policy:
        annotations[POLICY] = policy
    return annotations


def field_variable(name: str, path: str) -> Object:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def require_schedulable(kind: JobKind, job: Object) -> None:
    """Refuse NPU counts that the Ascend scheduler would leave pending for ever."""
    asking = [(role, _npus_under_rules(role.template)) for role in kind.roles(job) if role.replicas]
    asking = [(role, npus) for role, npus in asking if npus]
    pods, total = sum(role.replicas for role, _npus in asking), sum(role.replicas * npus for role, npus in asking)
    for role, npus in asking:
        model = model_picked(job, role.template)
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
        nodes = range(1, min(pods, LARGEST_SUPER_POD) + 1)
        blocks = [total] if pods == 1 else [total // pods * size for size in nodes if pods % size == 0]
        if block not in map(str, blocks):
            raise InputError(
                f"{job['metadata']['name']} would stay pending for ever with sp-block {block} for its {total} NPUs. "
                f"Choose from: {', '.join(map(str, blocks))}."
            )


def _block_of(job: Object) -> str | None:
    return dig(job, "metadata", "annotations", SP_BLOCK)


def _npus_under_rules(template: Object) -> int:
    return sum(count for name, count in npus_of(template["spec"]).items() if name in MINDCLUSTER_RESOURCES)


def model_picked(job: Object, template: Object) -> Model | None:
    """The job picks the scheduler's rules, not the node."""
    policy = dig(job, "metadata", "annotations", POLICY)
    if policy:
        return model_of_policy(policy, next(iter(npus_of(template.get("spec") or {})), ""))
    selected = dig(template, "spec", "nodeSelector", ACCELERATOR_TYPE)
    if _block_of(job) is not None:
        return model_named("a3-8" if model_of_type(selected) is model_named("a3-8") else "a3-super-pod")
    if selected is None and dig(job, "metadata", "labels", RING) == FIRST_GENERATION.ring:
        return model_named("910")
    return model_of_type(selected)
