"""The test of a repaired node: under load, beside good ones. Only a pass of the test that convicted it releases it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils.base.errors import InputError
from ...module_utils.base.language import tr
from ...module_utils.base.ownership import new_run_id
from ...module_utils.base.task import Result, Task
from ...module_utils.base.text import name_list
from ..bench.request import read_request
from ..controller.invocation import playbook_command
from ..history.index import open_history
from ..history.states import PROBATION_DAYS, QUARANTINED, SUSPECT, NodeState
from ..model.findings import FAULTY
from ..model.members import Member
from ..report.commands import command_to_open
from .choice import choose_partners
from .site import Ending, Site, harmless_options, history_reference, run_on_idle_nodes
from .survey import Survey, survey_nodes

_MOST_PARTNERS_ASKED = 64
_IN_REPAIR = (QUARANTINED, FAULTY, SUSPECT)


def repair_check(task: Task, site: Site) -> Result:
    options = {**harmless_options(task.params), "depth": "deep", "routine_read_over_ssh": False}
    request, folder = read_request(options, site.hostvars), Path(options["report_dir"]).absolute()
    with open_history(folder, task.check_mode or not folder.is_dir(), task.progress) as history:
        past, now = history.nodes(), history.now
    survey = survey_nodes(task, site, request.spec)
    repaired = _repaired(survey, options, past, now)
    partners = [member for member in survey.members.values() if member.target.inventory_name in options["known_good"]]
    partners = partners or choose_partners(repaired, _good_nodes(task, site, options, repaired, past, now))
    names = [member.name for member in repaired]
    beside = name_list(one.name for one in partners) or tr("no other node")
    task.progress(tr("Testing {nodes} beside {partners}.", nodes=name_list(names), partners=beside))
    with open_history(folder, read_only=task.check_mode or not folder.is_dir()) as history:
        reference = history_reference(history, request, [*repaired, *partners])
    # A run releases nodes only if it may mark them too.
    marks = [mark for name in names for mark in (survey.in_quarantine or {}).get(name, {}).get("marks", ())]
    options["quarantine"] = options["quarantine"] or list(dict.fromkeys(marks))
    options["hosts"] = [member.target.inventory_name for member in (*repaired, *partners)]
    ending = run_on_idle_nodes(task, site, options, names, reference, folder / new_run_id())
    return ending.result if task.check_mode else _concluded(task, ending, folder, repaired)


def _repaired(survey: Survey, options: Mapping[str, Any], past: Mapping[str, NodeState], now: float) -> list[Member]:
    """So a forgotten --limit does not load the whole cluster."""
    repaired = []
    for name, member in survey.members.items():
        has_fault = name in (survey.in_quarantine or {}) or (name in past and past[name].state(now) in _IN_REPAIR)
        if has_fault and member.target.inventory_name not in options["known_good"]:
            repaired.append(member)
    if not repaired:
        raise InputError(
            f"None of {name_list(survey.members)} is in quarantine, faulty or a suspect, so there is no repair to "
            "test. Check --limit and report_dir. To test a sound node beside others, use hccl_bench with known_good."
        )
    busy = [member.name for member in repaired if member.name in survey.busy]
    if busy:
        raise InputError(f"A job still uses {name_list(busy)}. Leave it out with --limit, or wait for that job.")
    return repaired


def _good_nodes(
    task: Task,
    site: Site,
    options: Mapping[str, Any],
    repaired: list[Member],
    past: Mapping[str, NodeState],
    now: float,
) -> list[Member]:
    """The idle ones among the inventory's hosts that nothing speaks against, the most recently tested first."""
    is_cluster = options["launcher"] == "volcano"
    hosts = {host: host for host in site.hostvars}
    if is_cluster:
        hosts = {str(site.hostvars[host].get("npu_node_name") or host): host for host in hosts}
    models, leaves = {member.model for member in repaired}, {member.leaf for member in repaired}
    good = [node for node in past.values() if node.name in hosts and node.model in models]
    good = [node for node in good if node.state(now) not in _IN_REPAIR]
    good.sort(key=lambda node: (node.leaf not in leaves, -(node.last_test or 0)))
    # A cluster tells of all its nodes at once. Plain hosts must each be asked.
    asked = [hosts[node.name] for node in (good if is_cluster else good[:_MOST_PARTNERS_ASKED])]
    if not asked:
        return []
    survey = survey_nodes(task, site, read_request({**options, "hosts": asked}, site.hostvars).spec)
    unusable = {*survey.busy, *survey.remarks, *(survey.in_quarantine or {})}
    return [member for name, member in survey.members.items() if name not in unusable and not member.left_out]


def _concluded(task: Task, ending: Ending, folder: Path, repaired: Sequence[Member]) -> Result:
    with open_history(folder) as history:
        kept = [one for one in repaired if history.node(one.name).state(history.now) in (QUARANTINED, FAULTY)]
    result = {**ending.result, "ending": [tr("Next: {advice}", advice=_next_after_repair(ending, kept))]}
    if kept:
        told = tr("Not released: {nodes}.", nodes=name_list(one.name for one in kept))
        if not result["failed"]:
            told += tr(
                " The run did not repeat the test that convicted it. Test it when a node under its leaf is idle."
            )
        result.pop("plan", None)
        return {**result, "failed": True, "msg": f"{told} {result['msg']}"}
    if not result["failed"]:
        task.progress(
            tr(
                "{nodes} passed. A released node is checked first for {days} days.",
                nodes=name_list(one.name for one in repaired),
                days=PROBATION_DAYS,
            )
        )
    return result


def _next_after_repair(ending: Ending, kept: Sequence[Member]) -> str:
    if not kept:
        return command_to_open(ending.result["report"])
    again = playbook_command("repair_check", "--limit", ",".join(one.target.inventory_name for one in kept))
    blamed = {finding.get("node") for finding in ending.report["findings"]} if ending.report else set()
    is_still_faulty = any(one.name in blamed for one in kept)
    return tr("after the repair, {command}", command=again) if is_still_faulty else again
