"""The scheduler's texts. `is_old` chooses Volcano 1.7's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from lab.base.host import Json
from lab.infra.cluster import key_of
from lab.standins.volcano.placement import ASCEND_PLUGIN, Misfit

NO_NODES = "all nodes are unavailable"


def gang(group: Json, pods: list[Json], placeable: int) -> str:
    minimum = group["spec"].get("minMember", 0)
    waiting = sum("nodeName" not in pod["spec"] for pod in pods)
    counts = _listed({"Pending": waiting, "Running": len(pods) - waiting, "minAvailable": minimum})
    unready = minimum - (len(pods) - waiting) - placeable
    message = f"{unready}/{len(pods)} tasks in gang unschedulable: pod group is not ready, {counts}"
    causes = _listed({"Unschedulable": waiting - placeable, "Schedulable": placeable})
    return f"{message}; Pending: {causes}" if waiting else message


def could_go_to(pod: Json, node: str, is_old: bool) -> str:
    told = f"Pod {'/'.join(map(str, key_of(pod)))} can possibly be assigned to {node}"
    return told if is_old else f"{told}, once minAvailable is satisfied"


def unavailable(misfits: Mapping[str, Misfit], is_old: bool, wraps_plugin: bool) -> str:
    counts: Counter[str] = Counter()
    for misfit in misfits.values():
        if misfit.plugin == ASCEND_PLUGIN and wraps_plugin:
            counts[f"node check failed. for details,log by search keywords <{misfit.text}> in volcano's log"] += 1
        elif is_old and misfit.text.startswith("Insufficient"):
            counts["node(s) resource fit failed"] += 1
        elif is_old and misfit.plugin not in (None, ASCEND_PLUGIN):
            counts[f"plugin {misfit.plugin} predicates failed {misfit.text}"] += 1
        else:
            counts[misfit.text] += 1
    return f"{'all' if is_old else f'0/{len(misfits)}'} nodes are unavailable: {_listed(counts)}."


def plugin_reasons(misfits: Mapping[str, Misfit]) -> str:
    """How the Ascend plugin lists the nodes that it refused, from 26.0."""
    nodes: dict[str, list[str]] = {}
    for name, misfit in sorted(misfits.items()):
        if misfit.plugin == ASCEND_PLUGIN:
            nodes.setdefault(misfit.text, []).append(name)
    return "".join(f" Reason: {text}, such as: [{' '.join(names[:20])}]..." for text, names in nodes.items())


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(sorted(f"{count} {what}" for what, count in counts.items() if count))
