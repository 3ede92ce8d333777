"""The routine check: tests some of the nodes that are idle now, and reads what the others show."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...module_utils.base.errors import NpuOpsError
from ...module_utils.base.language import Phrase, tr
from ...module_utils.base.option_values import require_range
from ...module_utils.base.ownership import new_run_id
from ...module_utils.base.task import Result, Task
from ...module_utils.base.text import counted, name_list
from ..bench.request import Request, read_request
from ..controller.invocation import playbook_command
from ..history.folder import write_note, writing
from ..history.index import open_history
from ..history.records import COULD_NOT_TELL, FOUND_FAULT, GAVE_WAY, NOTHING_IDLE, PASSED, ROUTINE
from ..history.states import NodeState
from ..history.times import age_text, stamp_of
from ..history.watch_list import watch_list
from ..model.findings import FIT, UNTESTED
from ..report.build import Report
from ..report.commands import command_to_open
from ..report.hardware import hardware_of
from ..report.ports import NOT_TESTED
from ..report.wording import one_line
from .choice import choose_for_routine
from .site import Ending, Site, harmless_options, history_reference, run_on_idle_nodes
from .survey import Survey, survey_nodes

_MOST_LINES = 12
_VERDICTS = {
    PASSED: Phrase("The routine check passed."),
    NOTHING_IDLE: Phrase("The routine check found no idle node."),
    GAVE_WAY: Phrase("The routine check gave way to a job."),
    FOUND_FAULT: Phrase("The routine check found a fault."),
    COULD_NOT_TELL: Phrase("The routine check could not tell."),
}


def routine_check(task: Task, site: Site) -> Result:
    require_range(task.params["routine_max_nodes"], "routine_max_nodes", 1, 100000)
    check = _RoutineCheck(task, site, read_request(harmless_options(task.params), site.hostvars))
    try:
        return check.run()
    except NpuOpsError as error:
        if check.has_begun:
            check.write_note({"outcome": COULD_NOT_TELL, "summary": str(error)})
        raise


class _RoutineCheck:
    def __init__(self, task: Task, site: Site, request: Request) -> None:
        self._task, self._site, self._request = task, site, request
        self._folder, self._note_id = Path(task.params["report_dir"]).absolute(), new_run_id()
        self.has_begun = False

    def run(self) -> Result:
        task = self._task
        self.has_begun = self._folder.is_dir()
        survey = survey_nodes(task, self._site, self._request.spec)
        if not task.check_mode:
            with writing(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
            self.has_begun = True
        held = survey.in_quarantine or {}
        idle = {name: member for name, member in survey.members.items() if survey.is_idle(name) and name not in held}
        with open_history(self._folder, task.check_mode, task.progress) as history:
            past = history.nodes()
            for name in idle.keys() & past.keys():  # a pod may have heard its leaf by LLDP in an earlier run
                idle[name].leaf = idle[name].leaf or past[name].leaf
            watched = [*survey.remarks, *watch_list(past.values(), history.now)]
            last_tests = {name: node.last_test for name, node in past.items()}
            chosen = choose_for_routine(idle, watched, last_tests, task.params["routine_max_nodes"])
            reference = history_reference(history, self._request, [idle[name] for name in chosen])
        skipped = {name: _why_skipped(survey, name) for name in survey.members if name not in chosen}
        ending = Ending(None, {"changed": False, "plan": [tr("Test nothing, as no node is idle.")]})
        if chosen:
            task.progress(tr("Idle nodes to test: {nodes}.", nodes=name_list(chosen, 32)))
            options = self._options_for(survey, chosen)
            ending = run_on_idle_nodes(task, self._site, options, watched, reference, self._folder / self._note_id)
        return self._conclude(survey, chosen, skipped, ending)

    def write_note(self, content: Mapping[str, Any]) -> None:
        if not self._task.check_mode:
            write_note(self._folder, ROUTINE, content, self._note_id)

    def _options_for(self, survey: Survey, chosen: list[str]) -> dict[str, Any]:
        options = dict(self._request.spec.options)
        hosts = [survey.members[name].target.inventory_name for name in chosen]
        options.update(hosts=hosts, known_good=[name for name in options["known_good"] if name in hosts])
        return options

    def _conclude(self, survey: Survey, chosen: list[str], skipped: dict[str, str], ending: Ending) -> Result:
        result = {key: value for key, value in ending.result.items() if key not in ("failed", "msg")}
        entry: dict[str, Any] = {"chosen": chosen, "skipped": skipped}
        entry["suspects"] = {name: remarks for name, remarks in survey.remarks.items() if name in skipped}
        if not self._task.check_mode:
            taken = self._taken_meanwhile(ending)
            skipped.update(taken)
            entry["outcome"], summary = _outcome(ending, taken)
            self.write_note({**_readings(survey, skipped), **entry, "summary": summary, "run": result.get("run_id")})
            result.update(failed=entry["outcome"] in (FOUND_FAULT, COULD_NOT_TELL), msg=summary)
        with open_history(self._folder, self._task.check_mode) as history:
            past, now = history.nodes(), history.now
        nodes = {name: past.get(name) or NodeState(name) for name in survey.members}
        entry["last_tests"] = {name: node.last_test and stamp_of(node.last_test) for name, node in nodes.items()}
        if still_faulty := [name for name in chosen if nodes[name].open_faults and entry.get("outcome") == PASSED]:
            result["msg"] += tr(
                " But this check did not repeat the test that found the fault of {nodes}, "
                "so that fault is still open. Run repair_check.",
                nodes=name_list(still_faulty),
            )
        if "outcome" in entry:
            found = [one["node"] for one in ending.report["findings"] if one.get("node")] if ending.report else []
            faulty = [survey.members[name].target.inventory_name for name in dict.fromkeys([*found, *still_faulty])]
            result["ending"] = last_lines(entry["outcome"], faulty, result.get("report"))
        outcome = "" if result.get("failed") else result.get("msg", "")  # Ansible prints a failure's message
        self._task.progress("\n".join(map(one_line, [*_lines(entry, nodes, now), outcome])))
        # A failed task prints its whole result, and this has been shown.
        return result if result.get("failed") else {**result, "routine": entry}

    def _taken_meanwhile(self, ending: Ending) -> dict[str, str]:
        """Nodes that a job took between the choice and the start of the test."""
        report = ending.report
        if report is None or report["findings"] or ending.gave_way_to:
            return {}
        untested = [name for name, node in report["nodes"].items() if node["status"] == UNTESTED]
        if not untested:
            return {}
        hosts = [target.inventory_name for target in self._request.spec.targets if target.name in untested]
        options = {**self._request.spec.options, "hosts": hosts, "known_good": [], "routine_read_over_ssh": False}
        again = survey_nodes(self._task, self._site, read_request(options, self._site.hostvars).spec)
        return dict.fromkeys(sorted(again.busy), tr("It is busy: a job took it before the test began."))


def last_lines(outcome: str, faulty_hosts: Sequence[str], report: str | None) -> list[str]:
    """Never the benchmark's own next command, which may load the whole cluster."""
    if faulty_hosts:
        command = playbook_command("repair_check", "--limit", ",".join(faulty_hosts))
        advice = tr("after the repair, {command}", command=command)
    elif report and outcome not in (NOTHING_IDLE, GAVE_WAY):
        advice = command_to_open(report)
    else:
        advice = playbook_command("routine_check")
    return [tr(_VERDICTS[outcome]), tr("Next: {advice}", advice=advice)]


def _why_skipped(survey: Survey, name: str) -> str:
    if name in (survey.in_quarantine or {}):
        return tr("It is in quarantine. Run repair_check when it has been repaired.")
    return survey.members[name].left_out or tr("It is idle, but routine_max_nodes others came first.")


def _outcome(ending: Ending, taken: Mapping[str, str]) -> tuple[str, str]:
    report, told = ending.report, ending.result.get("msg", "")
    if report is None:
        return NOTHING_IDLE, tr("No node was idle, so none was tested.")
    if report["findings"]:
        return FOUND_FAULT, told
    if ending.is_untidy:
        return COULD_NOT_TELL, told
    if ending.gave_way_to:
        return GAVE_WAY, tr("The check gave way to the job {job}. No node counts as tested.", job=ending.gave_way_to)
    if taken.keys() == report["nodes"].keys():
        return NOTHING_IDLE, tr("Jobs took all the chosen nodes, so none was tested.")
    doubts = [one for one in report["open_questions"] if not (one["nodes"] and taken.keys() >= set(one["nodes"]))]
    untested = {name for name, node in report["nodes"].items() if node["status"] == UNTESTED}
    if report["verdict"] == FIT or (taken and untested == taken.keys() and report["complete"] and not doubts):
        passed = [name for name in report["nodes"] if name not in taken]
        told = tr("{nodes} passed: {names}.", nodes=counted(len(passed), "node"), names=name_list(passed))
        return PASSED, " ".join([told, *_gaps(report, passed)])
    return COULD_NOT_TELL, " ".join([told, *(one["summary"] for one in doubts[:1] if report["complete"])])


def _gaps(report: Report, passed: list[str]) -> Iterator[str]:
    """What a pass does not stand for, when few nodes were idle."""
    alone = {port["node"] for port in report["ports"] if port["state"] == NOT_TESTED}
    if unpaired := [name for name in passed if name in alone]:
        yield tr(
            "The ports of {nodes} were not tested, as no idle node is known to share their leaf.",
            nodes=name_list(unpaired),
        )
    kinds = {name: (report["nodes"][name]["model"], len(report["nodes"][name]["npus"])) for name in passed}
    counts, marked = Counter(kinds.values()), {run["nodes"][0] for run in report["runs"] if run["pass_mark"]}
    if unjudged := [name for name in passed if counts[kinds[name]] == 1 and name not in marked]:
        yield tr(
            "The speed of {nodes} was not judged, as there is no peer, history or minimum for it.",
            nodes=name_list(unjudged),
        )


def _readings(survey: Survey, skipped: Mapping[str, str]) -> dict[str, Any]:
    """The report of the test has those of the other nodes."""
    nodes: dict[str, dict[str, Any]] = {}
    for name in skipped:
        member = survey.members[name]
        nodes[name] = {"model": member.model or None, "leaf": member.leaf}
        if survey.is_read(name):
            nodes[name]["remarks"] = survey.remarks.get(name, [])
    return {
        "nodes": nodes,
        "hardware": hardware_of(survey.members[name] for name in skipped if survey.members[name].tools_read),
        "looked_at": survey.time,
        "in_quarantine": survey.in_quarantine,
    }


def _lines(entry: Mapping[str, Any], nodes: Mapping[str, NodeState], now: float) -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name in sorted(entry["skipped"], key=lambda name: nodes[name].last_test or 0):
        reason = re.split(r"[:\uff1a]", entry["skipped"][name])[0].rstrip(".\u3002")  # in Chinese too
        by_reason.setdefault(reason, []).append(f"{name} ({tr(age_text(nodes[name].last_test, now))})")
    if by_reason:
        yield tr("Skipped, each with the time of its last test:")
    for reason, names in list(by_reason.items())[:_MOST_LINES]:
        yield f"  {reason}: {name_list(names, _MOST_LINES)}."
    remarks = [remark for remarks in entry["suspects"].values() for remark in remarks]
    for remark in remarks[:_MOST_LINES]:
        yield tr("Seen without a test: {remark}", remark=remark)
