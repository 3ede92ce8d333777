"""Upstream Volcano's webhooks for Jobs: defaults, validation, and the updates that it forbids."""

from __future__ import annotations

import base64
import copy
import json
import re
from collections.abc import Iterator

from aiohttp import web

from lab.base.host import Json
from lab.infra.cluster import ApiError, path_of
from lab.infra.world import World
from lab.standins.volcano.plugins import flag, known_plugins

_EVENTS = {"*", "PodFailed", "PodEvicted", "PodPending", "TaskCompleted", "TaskFailed", "Unknown", "JobUpdated"}
_ACTIONS = {"AbortJob", "RestartJob", "RestartTask", "RestartPod", "TerminateJob", "CompleteJob", "ResumeJob"}
_IMPLIED_PLUGINS = {"mpi": ("svc", "ssh"), "pytorch": ("svc",), "tensorflow": ("svc",)}
_MUTABLE = ("minAvailable", "priorityClassName", "replicas")


class Webhooks:
    def __init__(self, world: World) -> None:
        self._world, self._cluster = world, world.cluster
        self.app = web.Application(client_max_size=1 << 23)
        self.app.router.add_post("/jobs/{step}", self._review)

    async def _review(self, request: web.Request) -> web.Response:
        review = await request.json()
        asked = review.pop("request")
        job, answer = asked["object"], {"uid": asked["uid"], "allowed": True}
        if request.match_info["step"] == "mutate":
            patch = [{"op": "add", "path": "/spec", "value": with_defaults(job.get("spec", {}))}]
            answer |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        else:
            old = asked.get("oldObject")
            problem = update_problem(old["spec"], job.get("spec", {})) if old else await self._problems(job)
            if problem:
                answer |= {"allowed": False, "status": {"message": problem}}
        return web.json_response({**review, "response": answer})

    async def _problems(self, job: Json) -> str:
        problems = list(creation_problems(job, self._world.settings.has_old_volcano))
        for index, task in enumerate(job["spec"].get("tasks", [])):
            template = {"metadata": {"name": "volcano-admission"}, "template": task.get("template", {})}
            try:
                await self._cluster.request("POST", path_of("podtemplates", "default") + "?dryRun=All", template)
            except ApiError as error:
                problems.append(f"spec.task[{index}].{str(error).partition('is invalid: ')[2] or error}. ")
        name = job["spec"]["queue"]
        queue = await self._cluster.read("queues", None, name)
        if not queue:
            problems.append(f'unable to find job queue: queues.scheduling.volcano.sh "{name}" not found;')
        elif (state := queue.get("status", {}).get("state", "")) != "Open":
            problems.append(f"can only submit job to queue with state `Open`, queue `{name}` status is `{state}`;")
        return " ".join(problems)


def with_defaults(spec: Json) -> Json:
    spec = copy.deepcopy(spec)
    for index, task in enumerate(spec.get("tasks", [])):
        task["name"] = task.get("name") or f"default{index}"
        task["maxRetry"] = task.get("maxRetry") or 3
        task.setdefault("minAvailable", task.get("replicas", 0))
        pod = task.get("template", {}).get("spec", {})
        if pod.get("hostNetwork"):
            pod.setdefault("dnsPolicy", "ClusterFirstWithHostNet")
    minimum = sum(task["minAvailable"] for task in spec.get("tasks", []))
    for name, value in {"queue": "default", "schedulerName": "volcano", "maxRetry": 3, "minAvailable": minimum}.items():
        spec[name] = spec.get(name) or value
    for plugin in list(spec.get("plugins", {})):
        for implied in _IMPLIED_PLUGINS.get(plugin, ()):
            spec["plugins"].setdefault(implied, [])
    return spec


def creation_problems(job: Json, is_old: bool = False) -> Iterator[str]:
    spec, name = job["spec"], job["metadata"]["name"]
    tasks, plugins = spec.get("tasks", []), spec.get("plugins", {})
    names = [task["name"] for task in tasks]
    if spec["minAvailable"] < 0:
        yield "job 'minAvailable' must be >= 0."
    yield from (
        f"'{key}' cannot be less than zero." for key in ("maxRetry", "ttlSecondsAfterFinished") if spec.get(key, 0) < 0
    )
    if not tasks:
        yield "No task specified in job spec"
    for role in ("master", "worker") if "mpi" in plugins else ():
        if flag(spec, "mpi", role, role) not in names:
            yield f"The specified mpi {role} task was not found"
    for index, task in enumerate(tasks):
        if task.get("replicas", 0) < 0:
            yield f"'replicas' < 0 in task: {task['name']}, job: {name};"
        if task["minAvailable"] > task.get("replicas", 0):
            yield f"'minAvailable' is greater than 'replicas' in task: {task['name']}, job: {name};"
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", task["name"]):
            yield "[a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-'];"
        if task["name"] in names[:index]:
            yield f"duplicated task name {task['name']};"
        # Volcano tests the task's position here, not its highest replica.
        if len(pod := f"{name}-{task['name']}-{index}") > 63:
            yield f"create pod with name {pod} validate failed [name part must be no more than 63 characters];"
        yield from _policy_problems(task.get("policies", []), is_old)
    if spec["minAvailable"] > sum(task.get("replicas", 0) for task in tasks):
        yield "job 'minAvailable' should not be greater than total replicas in tasks;"
    yield from _policy_problems(spec.get("policies", []), is_old)
    yield from (f"unable to find job plugin: {plugin};" for plugin in plugins if plugin not in known_plugins(is_old))
    yield from _volume_problems(spec.get("volumes", []))
    if _has_cycle({task["name"]: set(task.get("dependsOn", {}).get("name", [])) for task in tasks}):
        yield "job has dependencies between tasks, but doesn't form a directed acyclic graph(DAG);"


def update_problem(old: Json, new: Json) -> str | None:
    tasks = new.get("tasks", [])
    for task in tasks:
        if task.get("minAvailable", 0) > task.get("replicas", 0):
            return f"'minAvailable' must be <= 'replicas' in task: {task.get('name')}"
    if new.get("minAvailable", 0) > sum(task.get("replicas", 0) for task in tasks):
        return "job 'minAvailable' must not be greater than total replicas"
    if len(tasks) != len(old.get("tasks", [])):
        return "job updates may not add or remove tasks"
    if _fixed_part(old) != _fixed_part(new):
        return (
            "job updates may not change fields other than `minAvailable`, `tasks[*].replicas under spec` "
            "and `PriorityClassName`"
        )
    return None


def _fixed_part(spec: Json) -> Json:
    fixed = {key: value for key, value in spec.items() if key not in _MUTABLE}
    return {**fixed, "tasks": [_fixed_part(task) for task in spec.get("tasks", [])]}


def _policy_problems(policies: list[Json], is_old: bool) -> Iterator[str]:
    seen: list[object] = []
    actions = _ACTIONS - {"RestartPod"} if is_old else _ACTIONS
    for policy in policies:
        events = {*policy.get("events", []), policy.get("event")} - {None, ""}
        if events and "exitCode" in policy:
            yield "must not specify event and exitCode simultaneously"
        elif not events and "exitCode" not in policy:
            yield "either event and exitCode should be specified"
        elif events - _EVENTS:
            yield "invalid policy event"
        elif events and policy.get("action") not in actions:
            yield "invalid policy action"
        elif policy.get("exitCode") == 0:
            yield "0 is not a valid error code"
        yield from (f"duplicate event {event}  across different policy" for event in events if event in seen)
        if "exitCode" in policy and policy["exitCode"] in seen:
            yield f"duplicate exitCode {policy['exitCode']}"
        seen += events or [policy.get("exitCode")]
    if "*" in seen and sum(isinstance(each, str) for each in seen) > 1:
        yield "if there's * here, no other policy should be here"


def _volume_problems(volumes: list[Json]) -> Iterator[str]:
    paths = [volume.get("mountPath") for volume in volumes]
    for index, volume in enumerate(volumes):
        if not paths[index]:
            yield "mountPath is required;"
        elif paths[index] in paths[:index]:
            yield f"duplicated mountPath: {paths[index]};"
        if not volume.keys() & {"volumeClaim", "volumeClaimName"}:
            yield "either VolumeClaim or VolumeClaimName must be specified;"


def _has_cycle(needs: dict[str, set[str]]) -> bool:
    done: set[str] = set()
    for _round in needs:
        done |= {task for task, needed in needs.items() if needed <= done}
    return len(done) < len(needs)
