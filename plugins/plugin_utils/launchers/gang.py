"""The benchmark's Volcano Job: one idle pod on each of some like nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils.base.fields import Object
from ...module_utils.base.ownership import BENCH_LABEL_PREFIX, DEADLINE, marks
from ...module_utils.jobs.bundle import bundle_from
from ...module_utils.jobs.mindcluster import POLICY, RING, SP_BLOCK
from ...module_utils.jobs.pod_template import add_driver_and_memory, one_pod_per_node
from ...module_utils.jobs.volcano import VOLCANO_JOB
from ...module_utils.nodes.node import NpuNode
from ...module_utils.nodes.targeting import of_nodes, rules_of
from ...module_utils.npu.hardware import ACCELERATOR_TYPE, model_named
from .sshd import pod_script

_KEEP_FINISHED_SECONDS = 300


@dataclass(frozen=True)
class Gang:
    run_id: str
    number: int
    nodes: Sequence[NpuNode]
    npus: int
    image: str
    in_super_pods: bool = False  # every node of it has a super-pod's id
    mount_driver: bool = True

    @property
    def name(self) -> str:
        return f"hccl-{self.run_id}-{self.number}"

    @property
    def node_label(self) -> str:
        """A key of its own, so that two runs on one node never remove each other's label."""
        return f"{BENCH_LABEL_PREFIX}{self.run_id}-{self.number}"


def gang_manifest(gang: Gang, options: Mapping[str, Any], ssh_port: int, deadline: int, lifetime: int) -> Object:
    first, labels = gang.nodes[0], marks(gang.run_id)
    targeting = of_nodes(gang.nodes, rules_of(first))
    selector = {gang.node_label: options["namespace"], **targeting.selector}
    if targeting.under_mindcluster and first.family:
        labels[RING] = targeting.ring
    resources = {
        side: {**options["resources"].get(side, {}), first.resource: gang.npus} for side in ("requests", "limits")
    }
    annotations = {DEADLINE: str(deadline)}
    # The policy that ignores super-pods: the gang wants these very nodes, however they are spread.
    if targeting.policy:
        annotations[POLICY] = targeting.policy
    if _needs_block(gang):
        annotations[SP_BLOCK] = str(gang.npus)
    container = {
        "name": "ranks",
        "image": gang.image,
        # Kubernetes itself expands $(NAME), and turns $$ into $.
        "command": ["bash", "-c", pod_script(ssh_port, deadline).replace("$", "$$")],
        "resources": resources,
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
    add_driver_and_memory(spec, gang.mount_driver)
    # Pods that take most of a node exclude each other anyway, and anti-affinity is slow to schedule.
    if 2 * gang.npus <= max(node.capacity for node in gang.nodes):
        spec["affinity"] = one_pod_per_node({VOLCANO_JOB.job_label: gang.name})
    task = {"name": "node", "replicas": len(gang.nodes), "template": {"metadata": {"labels": labels}, "spec": spec}}
    job: Object = {
        "apiVersion": VOLCANO_JOB.api_version,
        "kind": VOLCANO_JOB.kind,
        "metadata": {"name": gang.name, "labels": dict(labels), "annotations": annotations},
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


def pod_of(job: Object) -> Object:
    """One of the pods that Volcano will make of the gang."""
    template = job["spec"]["tasks"][0]["template"]
    metadata = {**template["metadata"], "name": f"{job['metadata']['name']}-node-0"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def _needs_block(gang: Gang) -> bool:
    """Schedulers before 7.3 ignore the policy, and take A3 nodes without our label only in blocks of whole nodes."""
    single_server = model_named("a3")
    first = gang.nodes[0]
    if not first.under_mindcluster or first.family is not single_server.family or gang.npus != single_server.npus:
        return False
    return gang.in_super_pods and first.labels.get(ACCELERATOR_TYPE) != single_server.accelerator_type
