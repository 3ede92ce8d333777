"""What each queue holds and reserves, during one pass of the scheduler."""

from __future__ import annotations

from collections import Counter, defaultdict

from lab.base.host import Json
from lab.base.resources import added_up, quantity, requests_of
from lab.infra.cluster import key_of
from lab.standins.volcano.placement import Board

OVERCOMMIT = 1.2


class Books:
    def __init__(self, queues: list[Json]) -> None:
        self.queues = {key_of(queue)[1]: queue for queue in queues}
        self._allocated: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._reserved: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self._phases: dict[str, Counter[str]] = defaultdict(Counter)

    def enter(self, group: Json, placed: list[Json]) -> None:
        phase = group.get("status", {}).get("phase", "Pending")
        self._phases[group["spec"]["queue"]][phase.lower()] += 1
        for pod in placed:
            self.charge(group, pod)
        if phase == "Inqueue" and not placed:
            self.reserve(group)

    def charge(self, group: Json, pod: Json, times: int = 1) -> None:
        for name, amount in requests_of(pod["spec"]).items():
            self._allocated[group["spec"]["queue"]][name] += amount * times

    def reserve(self, group: Json) -> None:
        for name, amount in _least(group).items():
            self._reserved[group["spec"]["queue"]][name] += amount

    def has_room(self, group: Json, pod: Json) -> bool:
        return not self._beyond(group["spec"]["queue"], requests_of(pod["spec"]))

    def short_in_queue(self, group: Json) -> list[str]:
        queue = group["spec"]["queue"]
        least = _least(group)
        return self._beyond(queue, {name: least[name] + self._reserved[queue][name] for name in least})

    def short_in_cluster(self, group: Json, board: Board) -> list[str]:
        free, reserved = board.all_free(), added_up(self._reserved.values())
        short = []
        for name, amount in _least(group).items():
            if amount + reserved[name] > free[name] + (OVERCOMMIT - 1) * board.total[name]:
                short.append(name)
        return short

    def status_of(self, queue: str) -> Json:
        """Zero counters are left out, which a merge patch says with null."""
        status: Json = {
            phase: self._phases[queue][phase] or None for phase in ("pending", "inqueue", "running", "unknown")
        }
        allocated = {
            name: written(amount) for name, amount in self._allocated[queue].items() if amount and name != "pods"
        }
        status["allocated"] = {"cpu": "0", "memory": "0", **allocated}
        if self.queues[queue].get("status", {}).get("state") == "Closing" and not self._phases[queue]:
            status["state"] = "Closed"
        return status

    def _beyond(self, queue: str, wanted: dict[str, float]) -> list[str]:
        limits = self.queues[queue].get("spec", {}).get("capability", {})
        allocated = self._allocated[queue]
        return [name for name in limits if wanted.get(name) and wanted[name] + allocated[name] > quantity(limits[name])]


def written(amount: float) -> str:
    return f"{amount:.3f}".rstrip("0").rstrip(".")


def _least(group: Json) -> dict[str, float]:
    """minResources, without the names that are there only for a ResourceQuota."""
    least = {}
    for name, amount in group["spec"].get("minResources", {}).items():
        if not name.startswith(("count/", "requests.", "limits.")):
            least[name] = quantity(amount)
    return least
