"""Volcano's job controller: PodGroups, pods, policies, Commands and the time to live."""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from lab.base.host import Json
from lab.base.resources import added_up, has_ended, is_leaving, requests_of
from lab.infra.cluster import ApiError, all_of, by_owner, key_of, seconds_since
from lab.infra.world import World
from lab.standins.volcano import lifecycle, plugins
from lab.standins.volcano.install import is_running
from lab.standins.volcano.lifecycle import LIVE, SETTLES_AS, STARTED_BY, TERMINAL, task_of
from lab.standins.volcano.queues import written

MOST_RETRIES = 15
BACK_OFF_SECONDS = 160  # what those tries take on a real cluster


@dataclass
class Memory:
    """What the controller knows of a job beyond its objects."""

    failures: int = 0
    refused_since: float | None = None
    commands: list[str] = field(default_factory=list)
    pods: dict[str, str] = field(default_factory=dict)  # uid to task, of pods whose loss would be an eviction
    reported: set[str] = field(default_factory=set)
    objects: list[tuple[str, Json]] = field(default_factory=list)


class JobController:
    def __init__(self, world: World) -> None:
        self._world, self._cluster = world, world.cluster
        self._memories: dict[str, Memory] = {}
        world.cluster.control(self._sync, ["jobs", "pods", "podgroups", "queues", "commands"])

    @property
    def _is_old(self) -> bool:
        return self._world.settings.has_old_volcano

    async def _sync(self) -> None:
        if not is_running(self._world):
            return
        cluster = self._cluster
        jobs = {job["metadata"]["uid"]: job for job in cluster.all("jobs") if not is_leaving(job)}
        self._memories = {uid: self._memories.get(uid, Memory()) for uid in jobs}
        for queue in cluster.all("queues"):
            if not queue.get("status", {}).get("state"):
                await cluster.patch("queues", queue, {"status": {"state": "Open"}}, "/status")
        for command in cluster.all("commands"):
            await self._take(command)
        pods = by_owner(cluster.all("pods"))
        await all_of(self._sync_job(job, pods[uid], self._memories[uid]) for uid, job in jobs.items())

    async def _take(self, command: Json) -> None:
        cluster, target, action = self._cluster, command.get("target", {}), command.get("action", "")
        await cluster.delete("commands", command)
        if target.get("kind") == "Queue" and (queue := cluster.get("queues", None, target["name"])):
            state = "Closing" if action == "CloseQueue" else "Open"
            await cluster.patch("queues", queue, {"status": {"state": state}}, "/status")  # Closed once it is empty
        job = cluster.get("jobs", key_of(command)[0], target.get("name", "")) if target.get("kind") == "Job" else None
        if job and not is_leaving(job):
            self._memories.setdefault(job["metadata"]["uid"], Memory()).commands.append(action)
            message = f"Start to execute command {action}, and clean it up to make sure executed not more than once."
            await cluster.event(job, "Job", "CommandIssued", message, "Normal")
            await cluster.event(job, "Job", "ExecuteAction", f"Start to execute action {action} ", "Normal")

    async def _sync_job(self, job: Json, pods: list[Json], memory: Memory) -> None:
        phase = job.get("status", {}).get("state", {}).get("phase", "Pending")
        try:
            if phase in TERMINAL:
                await self._expire(job, pods)
            elif memory.commands and phase in (*LIVE, "Aborting", "Aborted"):
                await self._act(job, pods, phase, memory.commands.pop(0))
            elif phase in LIVE:
                await self._advance(job, pods, memory, phase)
            elif phase in SETTLES_AS:
                await self._wind_down(job, pods, memory, phase)
            memory.failures = 0
        except ApiError:
            memory.failures += 1
            if memory.failures >= MOST_RETRIES:
                message = "Job failed on action SyncJob for retry limit reached"
                await self._cluster.event(job, "Job", "ExecuteAction", message)
                await self._write_status(job, pods, "Terminating")
            else:
                asyncio.get_running_loop().call_later(0.2, self._cluster.wake, "commands")

    async def _act(self, job: Json, pods: list[Json], phase: str, action: str) -> None:
        if phase in LIVE and action in STARTED_BY:
            await self._write_status(job, pods, STARTED_BY[action])
        elif phase not in LIVE and action == "ResumeJob":
            await self._write_status(job, pods, "Restarting")

    async def _advance(self, job: Json, pods: list[Json], memory: Memory, phase: str) -> None:
        cluster, queue = self._cluster, job.get("spec", {}).get("queue", "")
        if not cluster.get("queues", None, queue):
            raise ApiError(404, f"queue {queue} not found")
        if "status" not in job:
            await self._write_status(job, pods, "Pending")
            return
        for task, pod, action in self._policy_actions(job["spec"], pods, memory):
            if action:
                await cluster.event(job, "Job", "ExecuteAction", f"Start to execute action {action} ", "Normal")
            if action in STARTED_BY:
                await self._report_conflict(job)
                await self._act(job, pods, phase, action)
                return
            if action in ("RestartTask", "RestartPod") and not self._is_old:
                doomed = [each for each in pods if each is pod or (action == "RestartTask" and task_of(each) == task)]
                await self._restart_some(job, pods, doomed, memory)
                return

        await self._keep_objects(job, memory)
        group = await self._keep_group(job)
        if group.get("status", {}).get("phase", "Pending") != "Pending":
            await self._keep_pods(job, pods, memory)
        for condition in group.get("status", {}).get("conditions", []):
            if condition["reason"] == "NotEnoughResources":
                message = f"PodGroup {':'.join(map(str, key_of(job)))} unschedule,reason: {condition['message']}"
                await cluster.event(job, "Job", "PodGroupPending", message)
        phase = lifecycle.phase_of_live_job(job["spec"], phase, pods, self._is_old)
        if phase in TERMINAL:
            await self._clear(job, [pod for pod in pods if not has_ended(pod)], memory)
        await self._write_status(job, pods, phase)

    async def _report_conflict(self, job: Json) -> None:
        """The real controller races with the scheduler here. The warning means nothing."""
        message = (
            "Failed to create PodGroup, err: Operation cannot be fulfilled on podgroups.scheduling.volcano.sh "
            f'"{plugins.group_name(job)}": the object has been modified; please apply your changes to the latest '
            "version and try again"
        )
        await self._cluster.event(job, "Job", "PodGroupError", message)

    async def _restart_some(self, job: Json, pods: list[Json], doomed: list[Json], memory: Memory) -> None:
        retries = job["status"].get("retryCount", 0) + 1
        if retries >= job["spec"].get("maxRetry", 0):
            await self._write_status(job, pods, "Restarting")  # which fails the job
            return
        await self._delete(doomed, memory)
        await self._cluster.patch("jobs", job, {"status": {"retryCount": retries}}, "/status")

    def _policy_actions(
        self, spec: Json, pods: list[Json], memory: Memory
    ) -> Iterator[tuple[str, Json | None, str | None]]:
        """For each thing that happened since the last pass: the task, the pod, and what the policies want."""
        for uid in memory.pods.keys() - {pod["metadata"]["uid"] for pod in pods}:
            task = memory.pods.pop(uid)
            yield task, None, lifecycle.action_for(spec, task, "PodEvicted")
        successes = Counter(task_of(pod) for pod in pods if pod["status"]["phase"] == "Succeeded")
        replicas = {task.get("name"): task.get("replicas", 0) for task in spec.get("tasks", [])}
        for pod in pods:
            uid, task = pod["metadata"]["uid"], task_of(pod)
            if not is_leaving(pod):
                memory.pods[uid] = task
            if has_ended(pod) and uid not in memory.reported:
                memory.reported.add(uid)
                if pod["status"]["phase"] == "Failed":
                    yield task, pod, lifecycle.action_for(spec, task, "PodFailed", lifecycle.exit_code_of(pod))
                elif successes[task] >= replicas.get(task, 0):
                    yield task, pod, lifecycle.action_for(spec, task, "TaskCompleted")

    async def _keep_objects(self, job: Json, memory: Memory) -> None:
        for name in job["spec"].get("plugins", {}):
            if name not in plugins.known_plugins(self._is_old):
                message = f"Execute plugin when job add failed, err: failed to get plugin {name}"
                await self._cluster.event(job, "Job", "PluginError", message)
                raise ApiError(400, message)
        wanted = list(plugins.objects_of(job))
        if wanted == memory.objects:
            return
        try:
            for number, volume in enumerate(job["spec"].get("volumes", [])):
                if "volumeClaim" in volume:
                    metadata = plugins.owned(job, f"{job['metadata']['name']}-pvc-{number}")
                    await self._cluster.create(
                        "persistentvolumeclaims", {"metadata": metadata, "spec": volume["volumeClaim"]}
                    )
            for plural, resource in wanted:
                keys = {"stringData": await asyncio.to_thread(plugins.ssh_files, job)} if plural == "secrets" else {}
                await self._cluster.create(plural, {**resource, **keys})
                if plural == "configmaps":
                    await self._cluster.patch(plural, resource, resource)
        except ApiError as error:
            await self._cluster.event(job, "Job", "PluginError", f"Execute plugin when job add failed, err: {error}")
            raise
        memory.objects = wanted

    async def _keep_group(self, job: Json) -> Json:
        spec, name, tasks = job["spec"], plugins.group_name(job), job["spec"].get("tasks", [])
        each_pod = [
            requests_of(task.get("template", {}).get("spec", {}))
            for task in tasks
            for _ in range(task.get("replicas", 0))
        ]
        needed = added_up(each_pod[: spec.get("minAvailable", 0)])
        least = {resource: written(amount) for resource, amount in needed.items()}
        for resource in needed:  # the names that a ResourceQuota uses
            least["count/pods" if resource == "pods" else f"requests.{resource}"] = least[resource]
        wanted = {
            "minMember": spec.get("minAvailable", 0),
            "minTaskMember": {
                task.get("name", ""): task.get("minAvailable", task.get("replicas", 0)) for task in tasks
            },
            "minResources": least,
            **{key: spec[key] for key in ("queue", "priorityClassName") if key in spec},
        }
        group = self._cluster.get("podgroups", key_of(job)[0], name)
        if not group:
            copied = {key: job["metadata"].get(key, {}) for key in ("labels", "annotations")}
            kind = {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "PodGroup"}
            await self._cluster.create(
                "podgroups", {**kind, "metadata": plugins.owned(job, name) | copied, "spec": wanted}
            )
        elif group["spec"] != wanted:
            await self._cluster.patch("podgroups", group, {"spec": merge_patch(group["spec"], wanted)})
        return group or {}

    async def _keep_pods(self, job: Json, pods: list[Json], memory: Memory) -> None:
        tasks = job["spec"].get("tasks", [])
        wanted = {
            plugins.pod_name(job, task, at): (task, at) for task in tasks for at in range(task.get("replicas", 0))
        }
        present = {pod["metadata"]["name"] for pod in pods}
        await self._delete([pod for pod in pods if pod["metadata"]["name"] not in wanted], memory)
        started = Counter(task_of(pod) for pod in pods if pod["status"]["phase"] in ("Running", "Succeeded"))
        ready = {task.get("name") for task in tasks if started[task.get("name")] >= task.get("minAvailable", 0)}
        missing = [
            plugins.pod_of(job, task, index, self._is_old)
            for name, (task, index) in wanted.items()
            if name not in present and set(task.get("dependsOn", {}).get("name", [])) <= ready
        ]
        try:
            await all_of(self._cluster.create("pods", pod) for pod in missing)
        except ApiError as error:
            told = _go_dump(error) if self._is_old else error
            message = f"Error creating pods: [failed to create pod {missing[0]['metadata']['name']}, err: {told}]"
            await self._cluster.event(job, "Job", "FailedCreate", message)
            memory.refused_since = memory.refused_since or time.monotonic()
            if not self._is_old or time.monotonic() - memory.refused_since > BACK_OFF_SECONDS:
                raise

    async def _wind_down(self, job: Json, pods: list[Json], memory: Memory, phase: str) -> None:
        is_last_try = phase == "Restarting" and job["status"]["retryCount"] >= job["spec"].get("maxRetry", 0)
        doomed = [pod for pod in pods if not has_ended(pod) or (phase == "Restarting" and not is_last_try)]
        await self._clear(job, doomed, memory)
        await self._write_status(job, pods, "Failed" if is_last_try else phase if doomed else SETTLES_AS[phase])

    async def _clear(self, job: Json, pods: list[Json], memory: Memory) -> None:
        await self._delete(pods, memory)
        for plural, resource in memory.objects:
            await self._cluster.delete(plural, resource)
        memory.objects, memory.pods = [], {}
        if group := self._cluster.get("podgroups", key_of(job)[0], plugins.group_name(job)):
            await self._cluster.delete("podgroups", group)

    async def _delete(self, pods: list[Json], memory: Memory) -> None:
        for pod in pods:
            memory.pods.pop(pod["metadata"]["uid"], None)
        await all_of(self._cluster.delete("pods", pod) for pod in pods if not is_leaving(pod))

    async def _expire(self, job: Json, pods: list[Json]) -> None:
        time_to_live = job["spec"].get("ttlSecondsAfterFinished")
        if time_to_live is not None and seconds_since(job["status"]["state"]["lastTransitionTime"]) >= time_to_live:
            await self._cluster.delete("jobs", job, propagationPolicy="Foreground")
        else:
            await self._write_status(job, pods, job["status"]["state"]["phase"])

    async def _write_status(self, job: Json, pods: list[Json], phase: str) -> None:
        old, spec = job.get("status", {}), job.get("spec", {})
        new = {**old, **lifecycle.counters(pods), **lifecycle.entering(old, phase)}
        new["minAvailable"] = spec.get("minAvailable") or None
        new["controlledResources"] = {f"plugin-{name}": name for name in spec.get("plugins", {})} or None
        if change := merge_patch(old, new):
            await self._cluster.patch("jobs", job, {"status": change}, "/status")


def _go_dump(error: ApiError) -> str:
    return (
        '&errors.StatusError{ErrStatus:v1.Status{TypeMeta:v1.TypeMeta{Kind:"", APIVersion:""}, Status:"Failure", '
        f'Message:{json.dumps(str(error))}, Reason:"Forbidden", Details:(*v1.StatusDetails)(0xc000100f00), '
        f"Code:{error.status}}}}}"
    )


def merge_patch(old: Json, new: Json) -> Json:
    """The merge patch that turns `old` into `new`."""
    change = {}
    for key in old.keys() | new.keys():
        before, after = old.get(key), new.get(key)
        if before != after:
            change[key] = merge_patch(before, after) if isinstance(before, dict) and isinstance(after, dict) else after
    return change
