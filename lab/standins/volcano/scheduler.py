"""Volcano's scheduler: admits PodGroups to their queue and binds each gang whole, or says why not."""

from __future__ import annotations

import functools
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from lab.base.host import Json
from lab.base.resources import has_ended, is_leaving, requests_of
from lab.infra.cluster import ApiError, all_of, key_of, now, path_of
from lab.infra.world import World
from lab.standins.volcano import ascend_nodes, wording
from lab.standins.volcano.ascend_nodes import AscendNodes
from lab.standins.volcano.ascend_rules import NpuJob
from lab.standins.volcano.controller import merge_patch
from lab.standins.volcano.install import is_running
from lab.standins.volcano.placement import Board, Misfit
from lab.standins.volcano.plugins import GROUP, TASK
from lab.standins.volcano.queues import Books

_SCHEDULED = {"type": "Scheduled", "status": "True", "reason": "tasks in gang are ready to be scheduled"}


@dataclass
class Attempt:
    """How far one gang got."""

    chosen: list[tuple[Json, str]] = field(default_factory=list)
    misfits: dict[str, dict[str, Misfit]] = field(default_factory=dict)  # by pod, then by node
    verdicts: list[Json] = field(default_factory=list)  # the Ascend plugin's conditions


class Scheduler:
    def __init__(self, world: World) -> None:
        self._world, self._cluster = world, world.cluster
        watched = ["podgroups", "pods", "nodes", "queues", "configmaps", "persistentvolumeclaims"]
        world.cluster.control(self._sync, watched)

    async def _sync(self) -> None:
        if not is_running(self._world):
            return
        cluster = self._cluster
        books = Books(cluster.all("queues"))
        groups = [each for each in cluster.all("podgroups") if each["spec"].get("queue") in books.queues]
        groups = [each for each in groups if not is_leaving(each)]
        if groups:
            await Session(self._world, books).run(groups)
        for name, queue in books.queues.items():
            status = queue.get("status", {})
            if change := merge_patch(status, status | books.status_of(name)):
                await cluster.patch("queues", queue, {"status": change}, "/status")


class Session:
    """One pass over all PodGroups."""

    def __init__(self, world: World, books: Books) -> None:
        self._world, self._cluster, self._books = world, world.cluster, books
        self._is_old = world.settings.has_old_volcano
        self._has_plugin = world.settings.volcano == "mindcluster"
        self._has_new_plugin = self._has_plugin and world.settings.mindcluster_version != "7.3"
        placed = [pod for pod in self._cluster.all("pods") if _holds_a_node(pod)]
        claims = {key_of(claim) for claim in self._cluster.all("persistentvolumeclaims")}
        self._board = Board(self._cluster.all("nodes"), placed, claims)
        self._ascend = AscendNodes(self._cluster, self._board)

    async def run(self, groups: list[Json]) -> None:
        members = defaultdict(list)
        for pod in sorted(self._cluster.all("pods"), key=_rank):
            if pod["spec"]["schedulerName"] == "volcano" and not is_leaving(pod):
                members[key_of(pod)[0], pod["metadata"].get("annotations", {}).get(GROUP)].append(pod)
        for group in groups:
            self._books.enter(group, [pod for pod in members[key_of(group)] if _holds_a_node(pod)])
        for group in sorted(groups, key=lambda each: each["metadata"]["creationTimestamp"]):
            if group.get("status", {}).get("phase", "Pending") == "Pending":
                await self._enqueue(group)
            else:
                await self._allocate(group, members[key_of(group)])

    async def _enqueue(self, group: Json) -> None:
        job, verdicts, event = NpuJob(group, [], self._has_new_plugin), [], None
        is_admitted = self._books.queues[group["spec"]["queue"]].get("status", {}).get("state") == "Open"
        if self._has_plugin and job.resource:
            # The plugin counts free NPUs, and then admits the job whatever its queue allows.
            free = self._ascend.free_npus(job.resource)
            is_admitted &= job.total <= free
            if job.total > free and self._has_new_plugin:
                message = f"require npu num is {job.total}, but cluster npu num is {free}"
                verdicts.append(_unschedulable("JobEnqueueFailed", message))
        elif short := self._books.short_in_queue(group):
            event = "queue resource quota insufficient"
        elif not self._has_plugin and (short := self._books.short_in_cluster(group, self._board)):
            event = "resource in cluster is overused"
        if event:
            named = "" if self._is_old else ": " + ", ".join(f"insufficient {name}" for name in short)
            await self._cluster.event(group, "PodGroup", "Unschedulable", event + named, "Normal")
        elif is_admitted:
            self._books.reserve(group)
        # Every job shows this for a moment, and the condition stays once it is scheduled.
        phase = "Inqueue" if is_admitted and not event else "Pending"
        await self._write_not_ready(group, phase, wording.gang(group, [], 0), verdicts)

    async def _allocate(self, group: Json, pods: list[Json]) -> None:
        waiting = [pod for pod in pods if "nodeName" not in pod["spec"]]
        job = NpuJob(group, pods, self._has_new_plugin)
        if not pods:
            return
        has_all_pods = len(pods) >= group["spec"].get("minMember", 0)
        attempt = self._attempt(group, job, waiting) if has_all_pods and waiting else Attempt()
        chosen = {key_of(pod) for pod, _node in attempt.chosen}
        unplaced = [pod for pod in waiting if key_of(pod) not in chosen]
        if _is_whole(group, pods, unplaced):
            notes = ascend_nodes.annotations_for(job) if self._has_plugin and chosen else {}
            await all_of(self._bind(pod, node, notes.get(key_of(pod)[1], {})) for pod, node in attempt.chosen)
            await self._write(group, "Running", [_SCHEDULED], sum(pod["status"]["phase"] == "Running" for pod in pods))
            await self._cluster.event(group, "PodGroup", "Scheduled", "pod group is ready", "Normal")
            await self._explain_all(group, unplaced, attempt, wording.NO_NODES)
            return

        for pod, node in attempt.chosen:
            self._board.take_back(pod, node)
            self._books.charge(group, pod, -1)
        phase = "Inqueue" if len(waiting) == len(pods) else "Unknown"
        message = wording.gang(group, pods, len(chosen))
        verdicts = attempt.verdicts + self._node_verdicts(attempt)
        if has_all_pods and all(requests_of(pod["spec"]).keys() == {"pods"} for pod in unplaced):
            # Volcano counts a pod without requests as ready, even if no node takes it.
            await self._write(group, phase, [_SCHEDULED, *verdicts])
        else:
            await self._write_not_ready(group, phase, message, verdicts)
        await all_of(
            self._explain(pod, "Schedulable", wording.could_go_to(pod, node, self._is_old))
            for pod, node in attempt.chosen
        )
        await self._explain_all(group, unplaced, Attempt() if self._has_new_plugin else attempt, message)

    def _attempt(self, group: Json, job: NpuJob, waiting: list[Json]) -> Attempt:
        attempt = Attempt(verdicts=self._job_verdicts(job))
        if attempt.verdicts:
            return attempt
        assigned = self._assign_super_pods(job, waiting, attempt)
        if attempt.verdicts or attempt.misfits:
            return attempt
        for pod in waiting:
            if not self._books.has_room(group, pod):
                break
            name = key_of(pod)[1]
            node, misfits = (assigned[name], {}) if name in assigned else self._find(job, pod)
            if node:
                self._board.put(pod, node)
                self._books.charge(group, pod)
                attempt.chosen.append((pod, node))
                # Trying it last spreads the pods, and keeps a large gang from passing every full node again.
                self._board.nodes[node] = self._board.nodes.pop(node)
                continue
            attempt.misfits[name] = misfits
            if self._is_old:
                break
        return attempt

    def _assign_super_pods(self, job: NpuJob, waiting: list[Json], attempt: Attempt) -> dict[str, str]:
        """The plugin picks nodes for all pods at once, however low minAvailable is."""
        if not (self._has_plugin and job.rules and job.rules.in_super_pods) or len(waiting) < len(job.all_pods):
            return {}
        first, check = job.pods[0], functools.partial(self._ascend.refusal, job, job.pods[0])
        fitting = [name for name in self._board.nodes if not self._board.misfit(first, name, check)]
        names, problem = self._ascend.super_pod_nodes(job, fitting)
        if not fitting:
            attempt.misfits[key_of(first)[1]] = self._find(job, first)[1]
        elif problem:
            attempt.verdicts.append(_unschedulable("BatchOrderFailed" if self._has_new_plugin else problem, problem))
        return {key_of(pod)[1]: name for pod, name in zip(job.pods, names, strict=False)}

    def _find(self, job: NpuJob, pod: Json) -> tuple[str | None, dict[str, Misfit]]:
        return self._board.find(pod, functools.partial(self._ascend.refusal, job, pod) if self._has_plugin else None)

    def _job_verdicts(self, job: NpuJob) -> list[Json]:
        refusals = job.refusals() if self._has_plugin else []
        if self._has_new_plugin:
            return [_unschedulable("JobValidateFailed", f"{each.reason}: {each.message}") for each in refusals[:1]]
        return [_unschedulable(each.message, each.message) for each in refusals]

    def _node_verdicts(self, attempt: Attempt) -> list[Json]:
        if not self._has_plugin or not attempt.misfits:
            return []
        misfits = next(iter(attempt.misfits.values()))
        message = self._unavailable(misfits)
        if self._has_new_plugin:
            return [_unschedulable("NodePredicateFailed", message + wording.plugin_reasons(misfits))]
        return [_unschedulable(message, message)]

    def _unavailable(self, misfits: dict[str, Misfit]) -> str:
        return wording.unavailable(misfits, self._is_old, wraps_plugin=not self._has_new_plugin)

    async def _bind(self, pod: Json, node: str, annotations: dict[str, str]) -> None:
        metadata = {"name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"], "annotations": annotations}
        try:
            binding = {"metadata": metadata, "target": {"name": node}}
            await self._cluster.request("POST", path_of("pods", *key_of(pod)) + "/binding", binding)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
        else:
            pod["spec"]["nodeName"] = node  # until the watch says so
            message = f"Successfully assigned {'/'.join(map(str, key_of(pod)))} to {node}"
            self._cluster.background(self._cluster.event(pod, "Pod", "Scheduled", message, "Normal"))

    async def _explain_all(self, group: Json, pods: list[Json], attempt: Attempt, otherwise: str) -> None:
        """A cause that the Ascend plugin wrote on the PodGroup is not written on the pod."""
        current = self._cluster.get("podgroups", *key_of(group)) or group
        on_group = {each.get("message") for each in current.get("status", {}).get("conditions", [])}
        writes = []
        for pod in pods:
            misfits = attempt.misfits.get(key_of(pod)[1])
            message = otherwise if misfits is None else self._unavailable(misfits)
            if misfits is None or message not in on_group:
                writes.append(self._explain(pod, "Unschedulable", message))
        await all_of(writes)

    async def _explain(self, pod: Json, reason: str, message: str) -> None:
        condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
        if not any(condition.items() <= each.items() for each in pod["status"].get("conditions", [])):
            await self._cluster.patch("pods", pod, {"status": {"conditions": [condition]}}, "/status")
            await self._cluster.event(pod, "Pod", "FailedScheduling", message)

    async def _write_not_ready(self, group: Json, phase: str, message: str, verdicts: Sequence[Json]) -> None:
        await self._write(group, phase, [_unschedulable("NotEnoughResources", message), *verdicts])
        await self._cluster.event(group, "PodGroup", "Unschedulable", message)

    async def _write(self, group: Json, phase: str, holding: list[Json], running: int = 0) -> None:
        """No condition is ever removed. Those that hold now share a new transitionID."""
        status = group.get("status", {})
        conditions = {(each["type"], each.get("reason")): each for each in status.get("conditions", [])}
        known = [conditions.get((each["type"], each["reason"]), {}) for each in holding]
        is_written = all(new.items() <= old.items() for new, old in zip(holding, known, strict=True))
        session = known[0].get("transitionID")
        same_session = [each for each in conditions.values() if each.get("transitionID") == session]
        is_current = len(same_session) == len(known) and all(each in same_session for each in known)
        if (status.get("phase"), status.get("running", 0)) == (phase, running) and is_written and is_current:
            return
        stamp = {"transitionID": str(uuid.uuid4()), "lastTransitionTime": now()}
        for each in holding:
            conditions[each["type"], each["reason"]] = each | stamp
        change = {"status": {"phase": phase, "running": running or None, "conditions": list(conditions.values())}}
        await self._cluster.patch("podgroups", group, change, "/status" if self._world.groups_have_status else "")


def _unschedulable(reason: str, message: str) -> Json:
    return {"type": "Unschedulable", "status": "True", "reason": reason, "message": message}


def _holds_a_node(pod: Json) -> bool:
    return "nodeName" in pod["spec"] and not has_ended(pod)


def _is_whole(group: Json, pods: list[Json], unplaced: list[Json]) -> bool:
    minimum, task_minimums = group["spec"].get("minMember", 0), group["spec"].get("minTaskMember", {})
    of_task = Counter(pod["metadata"]["annotations"].get(TASK) for pod in pods)
    of_task.subtract(pod["metadata"]["annotations"].get(TASK) for pod in unplaced)
    tasks_are_met = minimum < sum(task_minimums.values()) or all(of_task[t] >= n for t, n in task_minimums.items())
    return len(pods) - len(unplaced) >= minimum and tasks_are_met


def _rank(pod: Json) -> tuple[int, str]:
    return len(pod["metadata"]["name"]), pod["metadata"]["name"]
