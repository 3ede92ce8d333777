"""Whether the nodes have room for a job, by our own count.

Only selectors, taints, amounts and one pod a node are weighed. So a shortage is certain, while None promises nothing.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Mapping, Sequence

from ...base.text import counted, name_list
from ...jobs.amounts import Amounts, is_npu, number_of, told_amount, told_amounts
from .evidence import Cause, Evidence, Outlook
from .hosts import Host
from .needs import Need, gang_is_met, told_selector, total_of

_NOTHING = Decimal(0)


class Fit:
    """One kind of pod, against the nodes that it selects."""

    def __init__(self, need: Need, hosts: Sequence[Host]) -> None:
        self.need = need
        self.selected = [host for host in hosts if host.is_selected_by(need.spec)]
        self.where = "The cluster has" if len(self.selected) == len(hosts) else "The selected nodes have"
        # Some schedulers hand out resources that no node lists, such as a slice's memory.
        self.requests: Amounts = {}
        for resource, amount in need.requests.items():
            if is_npu(resource) or any(resource in host.most for host in hosts):
                self.requests[resource] = amount
        self.able = [host for host in self.selected if self.room_when_empty(host)]

    @property
    def asks_for_npus(self) -> bool:
        return any(map(is_npu, self.requests))

    def room_when_empty(self, host: Host) -> int:
        return self._pods_in(host.most, self.requests)

    def room_now(self, host: Host, requests: Amounts | None = None) -> int:
        if self.need.one_per_node and host.name in self.need.nodes:
            return 0
        free = {resource: host.free(resource) for resource in self.requests}
        return self._pods_in(free, self.requests if requests is None else requests)

    def obstacle(self, host: Host) -> str | None:
        return host.node.obstacle(self.need.spec.get("tolerations") or [])

    def _pods_in(self, amounts: Mapping[str, Decimal], requests: Amounts) -> int:
        counts = [int(amounts.get(resource, _NOTHING) / amount) for resource, amount in requests.items()]
        return min([1 if self.need.one_per_node else self.need.pods, *counts])


def never_fits(fits: Sequence[Fit], hosts: Sequence[Host]) -> Cause | None:
    """Even if every node were empty and healthy."""
    for fit in fits:
        told = _too_big(fit) if fit.need.due and (fit.selected or not fit.need.nodes) else None
        if told:
            is_needed = fit.need.least > len(fit.need.nodes)
            return Cause(told, Outlook.NEVER if is_needed else Outlook.OPEN, about_nodes=True)
    needs = [fit.need for fit in fits]
    for resource, needed in total_of(needs, [need.least for need in needs]).items():
        total = _total(hosts, resource)
        if total and needed > total:
            return Cause(_too_little("The cluster has", resource, total, needed), Outlook.NEVER, about_nodes=True)
    return None


def too_few_npus(evidence: Evidence, fits: Sequence[Fit]) -> Cause | None:
    needs = [fit.need for fit in fits]
    outlook = Outlook.OPEN if gang_is_met(needs) else Outlook.TOO_FEW_NPUS
    for fit in fits:
        if not fit.able:
            continue
        obstacles = _obstacles(evidence, fit)
        for resource in filter(is_npu, fit.requests):
            npus = {resource: fit.requests[resource]}
            if sum(fit.room_now(host, npus) for host in fit.able if host.name not in obstacles) < fit.need.due:
                needed = f"{counted(fit.need.due, 'pod')} x {number_of(resource, npus[resource])}"
                return _too_few(evidence, needed, resource, fit.able, obstacles, outlook)
    for resource, due in total_of(needs, [need.due for need in needs]).items():
        offering = [host for host in evidence.hosts if host.most.get(resource)]
        if is_npu(resource) and offering and sum(host.free(resource) for host in offering) < due:
            return _too_few(evidence, number_of(resource, due), resource, offering, {}, outlook)
    return None


def no_room_now(fits: Sequence[Fit]) -> Cause | None:
    """For want of something else than NPUs."""
    for fit in fits:
        hindrances = {host.name: _hindrance(fit, host) for host in fit.able}
        room = sum(fit.room_now(host) for host in fit.able if not hindrances[host.name])
        if fit.able and room < fit.need.due:
            # Where only its own pods fill a node, that node is not the news.
            others = [name for name in hindrances if hindrances[name] and name not in fit.need.nodes]
            by_node = {name: f"{name} {hindrances[name]}" for name in others or hindrances if hindrances[name]}
            asked = f" of {told_amounts(fit.requests)}" if fit.requests else ""
            told = f"The nodes have room for {room} of the {counted(fit.need.due, 'waiting pod')}{asked}"
            detail = f": {name_list(by_node.values(), 4)}" if by_node else ""
            return Cause(f"{told}{detail}.", about_nodes=True, by_node={name: f"{by_node[name]}." for name in by_node})
    return None


def _too_big(fit: Fit) -> str | None:
    need = fit.need
    if not fit.selected:
        return f"No node has {told_selector(need.spec)}. Label the nodes, or change the selector."
    for resource, amount in fit.requests.items():
        total = _total(fit.selected, resource)
        largest = max(host.most.get(resource, _NOTHING) for host in fit.selected)
        if not total:
            return f"{fit.where} no {resource}. Check the resource's name, the selector and the device plugin."
        if amount * need.least > total:
            return _too_little(fit.where, resource, total, amount * need.least)
        if amount > largest:
            return (
                f"No node has {told_amount(resource, amount)} for a pod: the largest has "
                f"{number_of(resource, largest)}. Ask for less in each pod."
            )
    room = sum(map(fit.room_when_empty, fit.able))
    if room >= max(1, need.least):
        return None
    if need.one_per_node and fit.able:
        return (
            f"Its anti-affinity allows one pod a node, and there are only {counted(room, 'node')} for "
            f"{counted(need.least, 'pod')}. Ask for fewer pods, or let them share nodes."
        )
    return (
        f"{fit.where} room for {counted(room, 'pod')} of {told_amounts(fit.requests)} when empty, and "
        f"{max(1, need.least)} are needed. Ask for fewer or smaller pods."
    )


def _total(hosts: Sequence[Host], resource: str) -> Decimal:
    return sum((host.most.get(resource, _NOTHING) for host in hosts), _NOTHING)


def _too_little(where: str, resource: str, total: Decimal, needed: Decimal) -> str:
    return (
        f"{where} {told_amount(resource, total)}, and {number_of(resource, needed)} are needed. "
        "Ask for less, or add nodes."
    )


def _obstacles(evidence: Evidence, fit: Fit) -> dict[str, str]:
    """What keeps the pod off the nodes that are large enough for it, by node."""
    obstacles = {}
    for host in fit.able:
        obstacle = fit.obstacle(host)
        if obstacle:
            obstacles[host.name] = obstacle
        elif host.name in evidence.faults:
            obstacles[host.name] = "unhealthy"
    return obstacles


def _too_few(
    evidence: Evidence,
    needed: str,
    resource: str,
    hosts: Sequence[Host],
    obstacles: Mapping[str, str],
    outlook: Outlook,
) -> Cause:
    listed, by_node = [], {}
    # Those that are out of use come first: they would not be seen in a long list.
    for host in sorted(hosts, key=lambda host: (host.name not in obstacles, -host.free(resource))):
        if host.name in obstacles:
            listed.append(evidence.faults.get(host.name) or f"{host.name} is {obstacles[host.name]}")
            by_node[host.name] = f"{listed[-1]}."
            continue
        holders = host.holders.get(resource)
        share = f"{number_of(resource, host.free(resource))} of {number_of(resource, host.most[resource])}"
        share += f" (held by {name_list(holders, 2)})" if holders else ""
        listed.append(f"{host.name} {share}")
        if holders:
            by_node[host.name] = f"Too few free NPUs on {host.name}: {share}."
    usable = sum((host.free(resource) for host in hosts if host.name not in obstacles), _NOTHING)
    free = f"{'at most ' if 'pods' in evidence.unread else ''}{number_of(resource, usable)}"
    told = f"Too few free NPUs: {needed} {resource} are needed and {free} are free: {name_list(listed)}."
    return Cause(told, outlook, about_nodes=True, by_node=by_node)


def _hindrance(fit: Fit, host: Host) -> str | None:
    if fit.obstacle(host):
        return f"is {fit.obstacle(host)}"
    if host.is_full_of_pods:
        return f"is at its limit of {told_amount('pods', host.allocatable['pods'])}"
    for resource, amount in fit.requests.items():
        if host.free(resource) < amount:
            return f"has only {told_amount(resource, host.free(resource))} free"
    return None
