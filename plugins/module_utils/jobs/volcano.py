"""The Volcano Job. MindCluster's Volcano has no admission webhook, so its defaults and rules are applied here."""

from __future__ import annotations

from typing import Any, Mapping

from ..base.errors import InputError
from ..base.fields import Object, count_at, dig, mapping_at, mappings_at
from . import states
from .dollars import keep_dollars
from .kind import JobKind, Role
from .mindcluster import apply_ascend_options
from .names import LONGEST_NAME, require_dns_label
from .overlay import overlaid
from .pod_template import build_template, check_template

_STATES = {
    None: states.UNSEEN,
    "Aborting": states.SUSPENDING,
    "Aborted": states.SUSPENDED,
    "Completed": states.COMPLETED,
    "Failed": states.FAILED,
    "Terminating": states.FAILED,
    "Terminated": states.FAILED,
}
_IMPLIED_PLUGINS = {"mpi": ("svc", "ssh"), "pytorch": ("svc",), "tensorflow": ("svc",), "ray": ("svc",)}
_PLUGINS = ("env", "svc", "ssh", "hcclrank", *_IMPLIED_PLUGINS)
_EVENTS = ("*", "PodFailed", "PodEvicted", "PodPending", "TaskCompleted", "TaskFailed", "Unknown", "JobUpdated")
_RETRIES = ("RestartJob", "RestartTask", "RestartPod", "RestartPartition", "Ignore")
_ACTIONS = ("AbortJob", "TerminateJob", "CompleteJob", "ResumeJob", *_RETRIES)
_DEFAULT_RETRIES = 3


class VolcanoJob(JobKind):
    api_version = "batch.volcano.sh/v1alpha1"
    kind = "Job"
    plural = "jobs"
    title = "Volcano Job"
    controller = "Volcano"
    job_label = "volcano.sh/job-name"
    changeable = r"metadata\..*|spec\.(minAvailable|priorityClassName|tasks\[\d+\]\.(replicas|minAvailable))"

    def build(self, options: Mapping[str, Any]) -> list[Object]:
        template = build_template(options, "main", {self.job_label: options["name"]})
        keep_dollars(template["spec"]["containers"][0])
        metadata = {"name": options["name"], "labels": dict(template["metadata"]["labels"])}
        framework = options.get("framework")
        if framework:
            metadata["labels"]["framework"] = framework
        related = apply_ascend_options(options, metadata, template, trains=bool(framework))
        template = overlaid(template, options.get("pod_template"))
        plugins = options.get("plugins") or (["env", "svc"] if framework else {})
        if isinstance(plugins, (str, list)):
            names = plugins.split(",") if isinstance(plugins, str) else plugins
            plugins = {str(name).strip(): [] for name in names}
        replicas = options.get("replicas")
        spec = {
            "queue": options.get("queue"),
            "priorityClassName": options.get("priority_class"),
            "plugins": plugins,
            "policies": options.get("policies") or _training_policies(options),
            "maxRetry": options.get("fault_retries") and options["fault_retries"] + 1,
            "tasks": [{"name": "worker", "replicas": 1 if replicas is None else replicas, "template": template}],
        }
        spec = {key: value for key, value in spec.items() if value}
        return [*related, {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, "spec": spec}]

    def complete(self, job: Object) -> None:
        spec = mapping_at(job, "spec", "Job")
        tasks = mappings_at(spec, "tasks", "spec")
        if not tasks:
            raise InputError("spec.tasks is empty. Give the job at least one task.")
        for position, task in enumerate(tasks):
            _complete_task(job["metadata"]["name"], task, position)
        names = [task["name"] for task in tasks]
        if len(set(names)) != len(names):
            raise InputError(f"spec.tasks has the same name twice: {', '.join(names)}. Give each task its own.")
        spec["queue"] = spec.get("queue") or "default"
        spec["schedulerName"] = spec.get("schedulerName") or "volcano"
        spec["maxRetry"] = count_at(spec, "maxRetry", "spec") or _DEFAULT_RETRIES
        spec["minAvailable"] = count_at(spec, "minAvailable", "spec") or sum(task["minAvailable"] for task in tasks)
        count_at(spec, "ttlSecondsAfterFinished", "spec")
        replicas = sum(task["replicas"] for task in tasks)
        if spec["minAvailable"] > replicas:
            raise InputError(f"spec.minAvailable is {spec['minAvailable']}, but there are {replicas} pods. Lower it.")
        _check_policies(spec, "spec")
        _complete_plugins(job["metadata"]["name"], spec)

    def roles(self, job: Object) -> list[Role]:
        return [
            Role(task.get("name", ""), task.get("replicas", 0), task.get("template") or {}, _least(job, task))
            for task in dig(job, "spec", "tasks") or []
        ]

    def place_of(self, pod: Object) -> tuple[str, int]:
        # The label with the index came only in Volcano 1.9.
        metadata = pod["metadata"]
        task = dig(metadata, "annotations", "volcano.sh/task-spec") or dig(metadata, "labels", "volcano.sh/task-spec")
        index = metadata["name"].rpartition("-")[2]
        return task or "", int(index) if index.isdigit() else 0

    def phase(self, job: Object) -> str | None:
        return dig(job, "status", "state", "phase") or None

    def state(self, job: Object) -> states.JobState:
        return _STATES.get(self.phase(job), states.ACTIVE)

    def queue(self, job: Object) -> str | None:
        return dig(job, "spec", "queue")

    def priority_class(self, job: Object) -> str | None:
        return dig(job, "spec", "priorityClassName")

    def survives_failed_pods(self, job: Object) -> bool:
        spec = job["spec"]
        policies = [policy for holder in (spec, *spec["tasks"]) for policy in holder.get("policies") or []]
        handled = any(
            policy.get("action") in (*_RETRIES, "CompleteJob")
            and ("exitCode" in policy or {"*", "PodFailed", "TaskFailed"} & set(_events(policy)))
            for policy in policies
        )
        spare = 0 < (spec.get("minSuccess") or spec.get("minAvailable", 0)) < sum(r.replicas for r in self.roles(job))
        return handled or spare

    def can_resume(self, job: Object) -> bool:
        # Volcano counts a resume as a retry, and fails the job on the last one.
        return (dig(job, "status", "retryCount") or 0) + 1 < (job["spec"].get("maxRetry") or 0)


def _training_policies(options: Mapping[str, Any]) -> list[Object]:
    """With no policy, the other pods of a failed one run on and keep their NPUs."""
    policies = []
    if options.get("framework") or options.get("fault_retries"):
        policies.append(
            {"event": "PodFailed", "action": "RestartJob" if options.get("fault_retries") else "TerminateJob"}
        )
    if options.get("fault_retries") or options.get("fault_scheduling") in ("grace", "force"):
        policies.append({"event": "PodEvicted", "action": "RestartJob"})
    return policies


def _least(job: Object, task: Object) -> int:
    """Volcano heeds the tasks' own minimums only if the job's covers them all."""
    tasks = job["spec"]["tasks"]
    replicas: int = task.get("replicas", 0)
    total = sum(each.get("replicas", 0) for each in tasks)
    gang = job["spec"].get("minAvailable") or total
    is_heeded = gang >= sum(each.get("minAvailable", each.get("replicas", 0)) for each in tasks)
    own = int(task.get("minAvailable", replicas)) if is_heeded else 0
    return max(own, replicas - int(total - gang))


def _complete_task(job_name: str, task: Object, position: int) -> None:
    where = f"spec.tasks[{position}]"
    task["name"] = task.get("name") or f"default{position}"
    require_dns_label(task["name"], f"{where}.name")
    replicas = count_at(task, "replicas", where, default=1)
    if count_at(task, "minAvailable", where, default=replicas) > replicas:
        raise InputError(f"{where}.minAvailable is above its {replicas} replicas. Lower it.")
    task["maxRetry"] = count_at(task, "maxRetry", where) or _DEFAULT_RETRIES
    last_pod = f"{job_name}-{task['name']}-{max(0, replicas - 1)}"
    if len(last_pod) > LONGEST_NAME:
        raise InputError(
            f"The name is too long: Volcano would call a pod {last_pod}, which is over {LONGEST_NAME} characters. "
            f"Shorten the job's or the task's name by {len(last_pod) - LONGEST_NAME}."
        )
    check_template(mapping_at(task, "template", where), f"{where}.template")
    pod = task["template"]["spec"]
    if pod.get("hostNetwork"):
        pod.setdefault("dnsPolicy", "ClusterFirstWithHostNet")
    _check_policies(task, where)


def _complete_plugins(job_name: str, spec: Object) -> None:
    if not spec.get("plugins"):
        return
    plugins = mapping_at(spec, "plugins", "spec")
    for name in list(plugins):
        if name not in _PLUGINS:
            raise InputError(f"Volcano has no job plugin {name!r}. Choose from: {', '.join(_PLUGINS)}.")
        plugins[name] = plugins[name] or []
        if not isinstance(plugins[name], list):
            raise InputError(f"spec.plugins.{name} must be a list of flags, such as [].")
        for implied in _IMPLIED_PLUGINS.get(name, ()):
            plugins.setdefault(implied, [])
    if "svc" in plugins and ("." in job_name or not job_name[0].isalpha()):
        raise InputError(f"The svc plugin makes a Service named {job_name!r}. Start with a letter and use no dots.")


def _check_policies(holder: Object, where: str) -> None:
    seen: list[Any] = []
    for policy in mappings_at(holder, "policies", where):
        events, exit_code = _events(policy), count_at(policy, "exitCode", f"{where}.policies")
        if bool(events) == (exit_code is not None) or exit_code == 0:
            raise InputError(f"{where}.policies: give each policy either an event or an exitCode above 0.")
        for what, value, known in (
            ("action", policy.get("action"), _ACTIONS),
            *(("event", e, _EVENTS) for e in events),
        ):
            if value not in known:
                raise InputError(f"{where}.policies: unknown {what} {value!r}. Choose from: {', '.join(known)}.")
        seen += events or [exit_code]
    if len(set(seen)) != len(seen) or ("*" in seen and sum(isinstance(cause, str) for cause in seen) > 1):
        raise InputError(f"{where}.policies cover the same event twice. Keep one policy for each.")


def _events(policy: Object) -> list[Any]:
    listed = policy.get("events") or []
    return ([policy["event"]] if policy.get("event") else []) + (listed if isinstance(listed, list) else [listed])


VOLCANO_JOB = VolcanoJob()
