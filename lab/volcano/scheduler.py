"""Volcano's scheduler: admits PodGroups to their queue and binds each gang whole, or says why not."""

from __future__ import annotations

import re
from collections import Counter, defaultdict

from lab.cluster import ApiError, all_of, key_of, now, path_of
from lab.host import Json
from lab.resources import NPU_PREFIX, added_up, has_ended, is_leaving, quantity, requests_of
from lab.volcano.install import is_running
from lab.volcano.placement import Board, ascend_rules
from lab.volcano.plugins import GROUP, TASK
from lab.world import World

OVERCOMMIT = 1.2


class Scheduler:
    def __init__(self, world: World) -> None:
        self._world, self._cluster = world, world.cluster
        world.cluster.control(self._sync, ["podgroups", "pods", "nodes", "queues"])

    @property
    def _has_ascend_plugin(self) -> bool:
        return self._world.settings.volcano == "mindcluster"

    async def _sync(self) -> None:
        groups, pods = self._cluster.all("podgroups"), self._cluster.all("pods")
        if not is_running(self._world) or not groups:
            return
        members = defaultdict(list)
        for pod in pods:
            if pod["spec"]["schedulerName"] == "volcano" and not is_leaving(pod):
                members[key_of(pod)[0], pod["metadata"].get("annotations", {}).get(GROUP)].append(pod)
        placed = [pod for pod in pods if "nodeName" in pod["spec"] and not has_ended(pod)]
        board = Board(self._cluster.all("nodes"), placed)
        for group in sorted(groups, key=lambda each: each["metadata"]["creationTimestamp"]):
            if is_leaving(group) or not self._cluster.get("queues", None, group["spec"].get("queue", "")):
                continue
            if group.get("status", {}).get("phase", "Pending") == "Pending":
                await self._enqueue(group, board, placed)
            else:
                await self._allocate(group, members[key_of(group)], board)

    async def _enqueue(self, group: Json, board: Board, placed: list[Json]) -> None:
        needed = {name: quantity(amount) for name, amount in group["spec"].get("minResources", {}).items()}
        queue, free = self._cluster.get("queues", None, group["spec"]["queue"]) or {}, board.all_free()
        in_queue = [
            pod for pod in placed if pod["metadata"].get("labels", {}).get("volcano.sh/queue-name") == key_of(queue)[1]
        ]
        used, limits = (
            added_up(requests_of(pod["spec"]) for pod in in_queue),
            queue.get("spec", {}).get("capability", {}),
        )
        is_admitted, event = queue.get("status", {}).get("state") == "Open", None
        if self._has_ascend_plugin:
            # The plugin only logs why it holds a job back.
            is_admitted &= all(amount <= free[name] for name, amount in needed.items() if name.startswith(NPU_PREFIX))
        elif any(needed.get(name, 0) + used[name] > quantity(limit) for name, limit in limits.items()):
            event = "queue resource quota insufficient"
        elif any(amount > free[name] + (OVERCOMMIT - 1) * board.total[name] for name, amount in needed.items()):
            event = "resource in cluster is overused"
        if event:
            await self._cluster.event(group, "PodGroup", "Unschedulable", event, "Normal")
        # Every job shows this for a moment, and the condition stays once it is scheduled.
        message = _gang_message(group, [], {})
        await self._write(group, "Inqueue" if is_admitted and not event else "Pending", "Unschedulable", message)

    async def _allocate(self, group: Json, pods: list[Json], board: Board) -> None:
        minimum = group["spec"].get("minMember", 0)
        waiting = sorted((pod for pod in pods if "nodeName" not in pod["spec"]), key=_rank)
        if len(pods) < minimum or not pods:
            return
        kind, refusal = ascend_rules(group, pods) if self._has_ascend_plugin and waiting else (None, None)
        if refusal:
            await self._write(group, group["status"]["phase"], "Unschedulable", refusal, "JobValidateFailed")
            return

        chosen, problems = self._choose(waiting, board, kind)
        ready = [pod for pod in pods if key_of(pod)[1] not in problems]
        of_task = Counter(pod["metadata"]["annotations"].get(TASK) for pod in ready)
        task_minimums = group["spec"].get("minTaskMember", {})
        tasks_are_met = minimum < sum(task_minimums.values()) or all(of_task[t] >= n for t, n in task_minimums.items())
        is_whole = len(ready) >= minimum and tasks_are_met
        if is_whole:
            await all_of(self._bind(pod, node) for pod, node in chosen)
            await self._write(group, "Running", "Scheduled", "", "tasks in gang are ready to be scheduled")
        else:
            for pod, node in chosen:
                board.take_back(pod, node)
            phase = "Inqueue" if len(waiting) == len(pods) else "Unknown"
            await self._write(group, phase, "Unschedulable", _gang_message(group, pods, problems))
            await all_of(self._explain(pod, "Schedulable", _could_go_to(pod, node)) for pod, node in chosen)
        unplaced = [pod for pod in waiting if key_of(pod)[1] in problems]
        await all_of(self._explain(pod, "Unschedulable", problems[key_of(pod)[1]]) for pod in unplaced)

    def _choose(
        self, pods: list[Json], board: Board, kind: str | None
    ) -> tuple[list[tuple[Json, str]], dict[str, str]]:
        chosen, problems = [], {}
        for pod in pods:
            node, reasons = board.find(pod, kind)
            if node:
                board.put(pod, node)
                chosen.append((pod, node))
                # Trying it last spreads the pods, and keeps a large gang from passing every full node again.
                board.nodes[node] = board.nodes.pop(node)
                continue
            listed = ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items()))
            if self._has_ascend_plugin:  # which comes with Volcano 1.7's wording
                listed = re.sub(r"Insufficient [^,]+", "node(s) resource fit failed", listed)
            nodes = "all" if self._has_ascend_plugin else f"0/{len(board.nodes)}"
            problems[key_of(pod)[1]] = f"{nodes} nodes are unavailable: {listed}."
        return chosen, problems

    async def _bind(self, pod: Json, node: str) -> None:
        binding = {"metadata": {key: pod["metadata"][key] for key in ("name", "uid")}, "target": {"name": node}}
        try:
            await self._cluster.request("POST", path_of("pods", *key_of(pod)) + "/binding", binding)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
        else:
            pod["spec"]["nodeName"] = node  # until the watch says so

    async def _explain(self, pod: Json, reason: str, message: str) -> None:
        condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
        if not any(condition.items() <= each.items() for each in pod["status"].get("conditions", [])):
            await self._cluster.patch("pods", pod, {"status": {"conditions": [condition]}}, "/status")
            await self._cluster.event(pod, "Pod", "FailedScheduling", message)

    async def _write(
        self, group: Json, phase: str, kind: str, message: str, reason: str = "NotEnoughResources"
    ) -> None:
        status = group.get("status", {})
        condition = {"type": kind, "status": "True", "reason": reason, **({"message": message} if message else {})}
        conditions = {each["type"]: each for each in status.get("conditions", [])}
        if status.get("phase") != phase or not condition.items() <= conditions.get(kind, {}).items():
            conditions[kind] = {**condition, "transitionID": group["metadata"]["uid"], "lastTransitionTime": now()}
            change = {"status": {"phase": phase, "conditions": list(conditions.values())}}
            await self._cluster.patch("podgroups", group, change, "/status" if self._world.groups_have_status else "")


def _rank(pod: Json) -> tuple[int, str]:
    return len(pod["metadata"]["name"]), pod["metadata"]["name"]


def _could_go_to(pod: Json, node: str) -> str:
    return f"Pod {'/'.join(map(str, key_of(pod)))} can possibly be assigned to {node}, once minAvailable is satisfied"


def _gang_message(group: Json, pods: list[Json], problems: dict[str, str]) -> str:
    def listed(counts: dict[str, int]) -> str:
        return ", ".join(sorted(f"{count} {what}" for what, count in counts.items() if count))

    minimum = group["spec"].get("minMember", 0)
    waiting = sum("nodeName" not in pod["spec"] for pod in pods)
    counts = listed({"Pending": waiting, "Running": len(pods) - waiting, "minAvailable": minimum})
    message = (
        f"{minimum - len(pods) + waiting}/{len(pods)} tasks in gang unschedulable: pod group is not ready, {counts}"
    )
    causes = listed({"Unschedulable": len(problems), "Schedulable": waiting - len(problems)})
    return f"{message}; Pending: {causes}" if waiting else message
