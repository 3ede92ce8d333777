"""The AscendJob. Its operator stores an invalid job and stays silent, so its rules are applied here."""

from __future__ import annotations

import copy
from typing import Any, Mapping

from ..base.errors import InputError
from ..base.fields import Object, count_at, dig, mapping_at
from ..base.option_values import require_range
from . import states
from .dollars import keep_dollars
from .kind import JobKind, Role
from .mindcluster import FAULT_RETRIES, apply_ascend_options
from .names import LONGEST_NAME
from .overlay import overlaid
from .pod_template import build_template, check_template, npu_count, npus_of, one_pod_per_node

CONTAINER = "ascend"
WORKER = "Worker"
LEADERS = {"pytorch": "Master", "mindspore": "Scheduler", "tensorflow": "Chief"}
_PREFIX = "training.kubeflow.org/"
_MOST_WORKERS = 20000
_RESTART_POLICIES = ("Never", "OnFailure", "Always", "ExitCode")
_CLEAN_POLICIES = ("Running", "All", "None")


class AscendJob(JobKind):
    api_version = "mindxdl.gitee.com/v1"
    kind = "AscendJob"
    plural = "ascendjobs"
    title = "AscendJob"
    controller = "Ascend Operator"
    job_label = f"{_PREFIX}job-name"
    # The operator accepts every change, but passes none on to the pods or their PodGroup.
    changeable = (
        r"metadata\.(?!(labels|annotations)\.(framework|sp-block|fault-.*|ring-controller\.atlas|grt-.*)$).*"
        r"|spec\.runPolicy\.(cleanPodPolicy|backoffLimit|ttlSecondsAfterFinished)"
    )
    can_suspend = False
    rivals = (("apps/v1", "deployments"), ("apps/v1", "statefulsets"), ("batch.volcano.sh/v1alpha1", "jobs"))

    def build(self, options: Mapping[str, Any]) -> list[Object]:
        name, framework = options["name"], options.get("framework") or "pytorch"
        replicas = 1 if options.get("replicas") is None else options["replicas"]
        require_range(replicas, "replicas", 1, _MOST_WORKERS)
        template = build_template(options, CONTAINER, {self.job_label: name})
        keep_dollars(template["spec"]["containers"][0])
        if {"app", "jobID"} <= set(template["metadata"]["labels"]):
            raise InputError("With the labels app and jobID, the operator sets no training variables. Remove one.")
        metadata = {"name": name, "labels": {**template["metadata"]["labels"], "framework": framework}}
        related = apply_ascend_options(options, metadata, template, trains=True)
        template["spec"]["containers"][0]["ports"] = [{"name": "ascendjob-port", "containerPort": 2222}]
        if framework == "mindspore" and options.get("one_pod_per_node"):
            template["spec"]["affinity"] = one_pod_per_node({self.job_label: name, f"{_PREFIX}replica-type": "worker"})
        template = overlaid(template, options.get("pod_template"))
        check_template(template, "pod_template")
        if framework == "mindspore":
            alone = replicas == options.get("npus") == 1
            roles = {"Scheduler": (int(not alone), _without_npus(template)), WORKER: (replicas, template)}
        else:
            roles = {LEADERS[framework]: (1, template), WORKER: (replicas - 1, template)}
        return [*related, self.manifest(metadata, roles, "Never", options)]

    def manifest(
        self, metadata: Object, roles: Mapping[str, tuple[int, Object]], restart: str, options: Mapping[str, Any]
    ) -> Object:
        """`roles` gives each replica type's count and template."""
        specs = {
            name: {"replicas": count, "restartPolicy": restart, "template": copy.deepcopy(template)}
            for name, (count, template) in roles.items()
            if count
        }
        for role in specs.values():
            dig(role, "template", "spec").pop("restartPolicy", None)  # the operator warns of it
        scheduling = {
            "minAvailable": sum(n for n, _template in roles.values()),
            "queue": options.get("queue") or "default",
        }
        if options.get("priority_class"):
            scheduling["priorityClass"] = options["priority_class"]
        spec = {
            "schedulerName": "volcano",
            "successPolicy": "AllWorkers",
            "runPolicy": {"schedulingPolicy": scheduling},
            "replicaSpecs": specs,
        }
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, "spec": spec}

    def complete(self, job: Object) -> None:
        spec, framework = mapping_at(job, "spec", self.kind), dig(job, "metadata", "labels", "framework")
        if framework not in LEADERS:
            raise InputError(f"The label framework is {framework!r}. Set it to one of: {', '.join(LEADERS)}.")
        specs, leader = mapping_at(spec, "replicaSpecs", "spec"), LEADERS[framework]
        for name in specs:
            if name not in (leader, WORKER):
                raise InputError(f"spec.replicaSpecs has {name!r}. A {framework} job has {leader} and {WORKER} only.")
            _complete_role(job["metadata"]["name"], name, mapping_at(specs, name, "spec.replicaSpecs"))
        policy = mapping_at(spec, "runPolicy", "spec")
        if policy.get("schedulingPolicy") is not None:
            scheduling = mapping_at(policy, "schedulingPolicy", "spec.runPolicy")
            scheduling["queue"] = scheduling.get("queue") or "default"
            count_at(scheduling, "minAvailable", "spec.runPolicy.schedulingPolicy")
        roles = self.roles(job)
        npus = sum(role.replicas * npu_count(role.template["spec"]) for role in roles)
        if dig(specs, leader, "replicas") != 1 and not (framework == "mindspore" and leader not in specs and npus == 1):
            raise InputError(f"spec.replicaSpecs needs a {leader} with exactly 1 replica. Add it, or correct it.")
        if spec.get("successPolicy") not in (None, "", "AllWorkers"):
            raise InputError(f"spec.successPolicy is {spec['successPolicy']!r}. Set AllWorkers, or leave it out.")
        # By the operator's own default, a failed job's other pods run on and keep their NPUs.
        policy["cleanPodPolicy"] = policy.get("cleanPodPolicy") or "Running"
        _require_choice(policy["cleanPodPolicy"], _CLEAN_POLICIES, "spec.runPolicy.cleanPodPolicy")
        for key in ("backoffLimit", "ttlSecondsAfterFinished", "activeDeadlineSeconds"):
            count_at(policy, key, "spec.runPolicy")
        least, pods = _scheduling(job, "minAvailable") or 0, sum(role.replicas for role in roles)
        if least > pods:
            raise InputError(f"minAvailable is {least}, but there are {pods} pods. Lower it.")

    def roles(self, job: Object) -> list[Role]:
        specs = dig(job, "spec", "replicaSpecs") or {}
        counts = {name: 1 if role.get("replicas") is None else role["replicas"] for name, role in specs.items()}
        spare = sum(counts.values()) - (_scheduling(job, "minAvailable") or sum(counts.values()))
        return [
            Role(name, counts[name], specs[name].get("template") or {}, max(0, counts[name] - max(0, spare)))
            for name in sorted(specs, key=lambda name: name == WORKER)
        ]

    def place_of(self, pod: Object) -> tuple[str, int]:
        labels = pod["metadata"].get("labels") or {}
        index = labels.get(f"{_PREFIX}replica-index", "")
        return labels.get(f"{_PREFIX}replica-type", ""), int(index) if index.isdigit() else 0

    def phase(self, job: Object) -> str | None:
        holding = [entry["type"] for entry in dig(job, "status", "conditions") or [] if entry.get("status") == "True"]
        return next((end for end in ("Failed", "Succeeded") if end in holding), holding[-1] if holding else None)

    def state(self, job: Object) -> states.JobState:
        known = {None: states.UNSEEN, "Failed": states.FAILED, "Succeeded": states.COMPLETED}
        return known.get(self.phase(job), states.ACTIVE)

    def queue(self, job: Object) -> str | None:
        return _scheduling(job, "queue") or "default"

    def priority_class(self, job: Object) -> str | None:
        return _scheduling(job, "priorityClass")

    def survives_failed_pods(self, job: Object) -> bool:
        policies = [role.get("restartPolicy") for role in (dig(job, "spec", "replicaSpecs") or {}).values()]
        return "ExitCode" in policies or dig(job, "metadata", "labels", FAULT_RETRIES) not in (None, "0")

    def can_resume(self, job: Object) -> bool:
        return False


def _scheduling(job: Object, key: str) -> Any:
    return dig(job, "spec", "runPolicy", "schedulingPolicy", key)


def _require_choice(value: Any, choices: tuple[str, ...], where: str) -> None:
    if value not in choices:
        raise InputError(f"{where} is {value!r}. Choose from: {', '.join(choices)}.")


def _complete_role(job_name: str, name: str, role: Object) -> None:
    where = f"spec.replicaSpecs.{name}"
    require_range(count_at(role, "replicas", where, default=1), f"{where}.replicas", 0, _MOST_WORKERS)
    _require_choice(role.get("restartPolicy") or "Never", _RESTART_POLICIES, f"{where}.restartPolicy")
    last_pod = f"{job_name}-{name.lower()}-{max(0, role['replicas'] - 1)}"
    if len(last_pod) > LONGEST_NAME or "." in job_name or not job_name[0].isalpha():
        raise InputError(
            f"The operator would call a pod or a Service {last_pod}. Choose a name that starts with a letter, has no "
            f"dot, and keeps this within {LONGEST_NAME} characters."
        )
    check_template(mapping_at(role, "template", where), f"{where}.template")
    pod = role["template"]["spec"]
    if CONTAINER not in [container["name"] for container in pod["containers"]]:
        raise InputError(f"{where} has no container named {CONTAINER}, which the operator needs. Rename the main one.")
    for container in pod["containers"]:
        # From a limit alone the operator counts no NPU, and gives the pod no rank.
        for resource, npus in npus_of({"containers": [container]}).items():
            mapping_at(container["resources"], "requests", where).setdefault(resource, npus)


def _without_npus(template: Object) -> Object:
    """MindSpore's scheduler only coordinates, and may share a node with a worker."""
    template = copy.deepcopy(template)
    (template["spec"].get("affinity") or {}).pop("podAntiAffinity", None)
    container = template["spec"]["containers"][0]
    for resource in npus_of({"containers": [container]}):
        for side in ("requests", "limits"):
            (container["resources"].get(side) or {}).pop(resource, None)
    return template


ASCEND_JOB = AscendJob()
