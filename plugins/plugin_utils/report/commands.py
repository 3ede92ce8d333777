"""The commands that test a finding again, and the one to type next. A run's own pods and keys are gone by then."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..model.findings import FAULTY, FIT, HEALTHY, UNTESTED

Data = Mapping[str, Any]
_MOST_NODES = 32  # in one command. With more, the whole run is repeated


@dataclass(frozen=True)
class Invocation:
    """How the run was started."""

    arguments: Sequence[str] = ()  # of ansible-playbook: the inventory, and the variables that hold no secret
    inventory_names: Mapping[str, str] = field(default_factory=dict)  # by the names in the report


def add_commands(report: dict[str, Any], invocation: Invocation, page: str) -> None:
    for finding in report["findings"]:
        names = [finding["node"]] if finding.get("node") else []
        finding["retest"] = _retest(report, invocation, names, bool(finding.get("intermittent")))
    doubted = {name for question in report["open_questions"] for name in question["nodes"]}
    names = [name for name, node in report["nodes"].items() if node["status"] in (FAULTY, UNTESTED) or name in doubted]
    if report["verdict"] == FIT:
        report["next_command"] = command_to_open(page)
    else:
        is_of_nodes = all(finding.get("node") for finding in report["findings"])
        is_intermittent = any(finding.get("intermittent") for finding in report["findings"])
        report["next_command"] = _retest(report, invocation, names if is_of_nodes else [], is_intermittent)


def command_to_open(report: str) -> str:
    return shlex.join(["xdg-open", str(Path(report).with_suffix(".html"))])


def _retest(report: Data, invocation: Invocation, names: Sequence[str], is_intermittent: bool) -> str:
    def listed(nodes: Sequence[str]) -> str:
        return ",".join(invocation.inventory_names.get(name, name) for name in nodes)

    words = ["ansible-playbook", "npuops.ascend.hccl_bench", *invocation.arguments]
    good = _good_neighbours(report, names) if len(names) <= _MOST_NODES else []
    if good:
        words += ["--limit", listed(names), "-e", f"hccl_bench_known_good={listed(good)}"]
    if is_intermittent:
        words += ["-e", "hccl_bench_depth=deep"]
    return shlex.join(words)


def _good_neighbours(report: Data, names: Sequence[str]) -> list[str]:
    """Two for each, under the same leaf where there are so many."""
    nodes, chosen = report["nodes"], dict[str, None]()
    for name in names:
        own = nodes[name]
        peers = [other for other, one in nodes.items() if one["status"] == HEALTHY and one["model"] == own["model"]]
        peers = [other for other in peers if other not in names]
        peers.sort(
            key=lambda other: (nodes[other]["leaf"], nodes[other].get("leaves")) != (own["leaf"], own.get("leaves"))
        )
        chosen.update(dict.fromkeys(peers[:2]))
    return list(chosen)
