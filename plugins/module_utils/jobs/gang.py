"""The benchmark's Volcano Job: one idle pod on each of some like nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..hccl.idle import pod_script
from ..npu.hardware import ACCELERATOR_TYPE
from ..ownership import BENCH_LABEL_PREFIX, DEADLINE, marks
from .bundle import bundle_from
from .mindcluster import RING
from .nodes import NpuNode
from .shape import Object
from .template import add_driver_and_memory, one_pod_per_node
from .volcano import VOLCANO_JOB

_KEEP_FINISHED_SECONDS = 300


@dataclass(frozen=True)
class Gang:
    run_id: str
    number: int
    nodes: Sequence[NpuNode]
    npus: int
    image: str

    @property
    def name(self) -> str:
        return f"hccl-{self.run_id}-{self.number}"

    @property
    def node_label(self) -> str:
        """A key of its own, so that two runs on one node never remove each other's label."""
        return f"{BENCH_LABEL_PREFIX}{self.run_id}-{self.number}"


def gang_manifest(gang: Gang, options: Mapping[str, Any], ssh_port: int, deadline: int, lifetime: int) -> Object:
    first, labels = gang.nodes[0], marks(gang.run_id)
    wanted = {first.resource: gang.npus}
    selector = {gang.node_label: options["namespace"]}
    if ACCELERATOR_TYPE in first.labels:  # MindCluster's scheduler picks its rules by this selector
        selector[ACCELERATOR_TYPE] = first.labels[ACCELERATOR_TYPE]
    if first.model:
        labels[RING] = first.model.family.ring
    container = {
        "name": "ranks",
        "image": gang.image,
        # Kubernetes itself expands $(NAME), and turns $$ into $.
        "command": ["bash", "-c", pod_script(ssh_port, deadline).replace("$", "$$")],
        "resources": {"requests": dict(wanted), "limits": dict(wanted)},
        "securityContext": {"runAsUser": 0},
    }
    if options["image_pull_policy"]:
        container["imagePullPolicy"] = options["image_pull_policy"]
    spec: Object = {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": lifetime,
        "terminationGracePeriodSeconds": 5,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostNetwork": options["host_network"],
        "nodeSelector": selector,
        "tolerations": options["tolerations"],
        "imagePullSecrets": [{"name": name} for name in options["image_pull_secrets"]],
        "containers": [container],
    }
    add_driver_and_memory(spec)
    # Pods that take most of a node exclude each other anyway, and anti-affinity is slow to schedule.
    if 2 * gang.npus <= max(node.capacity for node in gang.nodes):
        spec["affinity"] = one_pod_per_node({VOLCANO_JOB.job_label: gang.name})
    task = {"name": "node", "replicas": len(gang.nodes), "template": {"metadata": {"labels": labels}, "spec": spec}}
    job: Object = {
        "apiVersion": VOLCANO_JOB.api_version,
        "kind": VOLCANO_JOB.kind,
        "metadata": {"name": gang.name, "labels": dict(labels), "annotations": {DEADLINE: str(deadline)}},
        "spec": {
            "queue": options["queue"],
            "plugins": {"ssh": []},
            "ttlSecondsAfterFinished": _KEEP_FINISHED_SECONDS,
            "tasks": [task],
        },
    }
    if options["priority_class"]:
        job["spec"]["priorityClassName"] = spec["priorityClassName"] = options["priority_class"]
    return bundle_from(VOLCANO_JOB, [job], None, options["namespace"]).job
