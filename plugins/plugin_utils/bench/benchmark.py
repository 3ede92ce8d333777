"""One run of the benchmark, from the survey to the report and the clean-up."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...module_utils.base.errors import NpuOpsError
from ...module_utils.base.fields import dig
from ...module_utils.base.task import Result
from ...module_utils.base.text import counted, name_list
from ...module_utils.npu.hardware import ASCEND_950
from ..diagnosis.exact import EXACT_TYPE, ExactCheck
from ..diagnosis.preflight import Preflight, leaf_from_lldp, run_preflight
from ..diagnosis.search import Search
from ..diagnosis.terms import FIT, Node, OpenQuestion, blamed_leaves
from ..launchers.launcher import Launcher, Member
from ..report.build import Report, RunInfo, build_report
from ..report.files import render_files
from ..report.terminal import render_terminal
from ..report.wording import headline
from .rounds import run_rounds
from .runner import Runner
from .store import Store

_RECORDED_OPTIONS = (
    "image", "min_bytes", "max_bytes", "datatype", "iterations", "tolerance", "min_busbw_inside", "min_busbw_across",
    "baseline", "max_cross_leaf_tests", "time_budget", "known_good",
)  # fmt: skip
_MOST_NODES_READ_AGAIN = 64


class Benchmark:
    def __init__(self, launcher: Launcher) -> None:
        self._launcher, self._options, self._progress = launcher, launcher.options, launcher.task.progress
        self._store = Store(self._options["report_dir"], launcher.run_id)
        self._interrupts = launcher.interrupts
        self._started = _now()
        self._preflight: Preflight | None = None
        self._search = Search([], launcher.request.settings)
        self._runner = Runner(launcher, self._store)
        self._exact: ExactCheck | None = None
        self._ports_after: Mapping[str, Any] = {}

    def plan(self) -> list[str]:
        """Survey the nodes, and say what a run would do."""
        launcher, collective = self._launcher, self._launcher.request.collective
        launcher.survey()
        self._run_preflight()
        self._check_hardware()
        launcher.check_start()
        left_out: dict[str, list[str]] = {}
        for member in launcher.members.values():
            left_out.setdefault(member.left_out or "", []).append(member.name)
        unset = [name for name in ("HCCL_RDMA_TC", "HCCL_RDMA_SL") if name not in launcher.request.env]
        return [
            *[f"Leave out {name_list(names)}: {reason}" for reason, names in left_out.items() if reason][:10],
            *self._others(),
            *launcher.plan(),
            *(f"Warning: {warning}" for warning in self._warnings()[:10]),
            f"Run {collective.op} up to {self._options['max_bytes']} on each node alone, in pairs, on suspects and on "
            f"all nodes together, for at most {self._options['time_budget']} s.",
            *([f"Check the results exactly with one {EXACT_TYPE} run."] if collective.datatype != EXACT_TYPE else []),
            self._criteria(),
            *([f"Use HCCL's default for {' and '.join(unset)}, which must match the switches' PFC."] if unset else []),
            f"Write the report under {self._store.folder.parent}, and remove what the run made.",
        ]

    def run(self) -> tuple[Report, Result]:
        """Always cleans up and reports. The result has `failed` unless the cluster is fit and all went well."""
        try:
            report, error, untidy = self._run_and_store()
        except BaseException:
            self._store.give_up()
            raise
        path = self._store.folder / "report.json"
        self._progress(f"Report: {path}\n        {path.with_suffix('.html')}")
        unmarked = dig(report, "quarantine", "error")
        parts = (f"{report['verdict']}: {headline(report)}", _blame(report), str(error or ""), untidy, unmarked)
        failed = report["verdict"] != FIT or bool(untidy or unmarked)
        return report, {"failed": failed, "msg": " ".join(filter(None, parts)), "report": str(path)}

    def _run_and_store(self) -> tuple[Report, NpuOpsError | None, str | None]:
        self._store.create()
        with self._interrupts.caught():
            try:
                error = self._interrupts.attempt(self._test)
            finally:
                untidy = self._close()
            self._progress("Writing the report.")
            report = self._report(error)
            report["quarantine"] = None if error else self._launcher.quarantine(report)
            self._progress(f"\n{render_terminal(report)}\n")
            self._store.finish(render_files(report))
        return report, error, untidy

    def _test(self) -> None:
        launcher = self._launcher
        launcher.start()
        self._run_preflight()
        request, nodes = launcher.request, _searched(launcher.taking_part())
        budget_ends = time.monotonic() + self._options["time_budget"]
        self._search = Search(nodes, request.settings)
        run_rounds(launcher, self._runner, self._search, request.collective, budget_ends)
        if request.collective.datatype != EXACT_TYPE:
            self._exact = ExactCheck(nodes, self._search.conclusion(), request.settings)
            exact = replace(request.collective, datatype=EXACT_TYPE)
            run_rounds(launcher, self._runner, self._exact, exact, budget_ends)
        self._read_counters_again()

    def _check_hardware(self) -> None:
        launcher, members = self._launcher, self._launcher.taking_part()
        Search(_searched(members), launcher.request.settings)  # checks the minimums
        families = {member.family for member in members}
        for family in families:
            launcher.request.collective.require_supported(family)
        if ASCEND_950 in families:
            launcher.not_covered.append(
                "On Ascend 950, links, addresses and TLS were not checked: no source says which ports must be up."
            )

    def _others(self) -> list[str]:
        others = self._launcher.others
        return [f"The run leaves out {len(others)} of the cluster's NPU nodes: {name_list(others)}."] if others else []

    def _criteria(self) -> str:
        options, request = self._options, self._launcher.request
        tolerance = f"{options['tolerance']:.0%}"
        criteria = [f"at most {tolerance} under its peers"]
        if options["baseline"]:
            criteria.append(f"at most {tolerance} under the baseline {options['baseline']}")
        for name, where in (("min_busbw_inside", "inside a node"), ("min_busbw_across", "between nodes")):
            least = getattr(request.settings, name)
            if isinstance(least, Mapping):
                criteria += [f"at least {speed:g} GB/s {where} of model {model}" for model, speed in least.items()]
            elif least:
                criteria.append(f"at least {least:g} GB/s {where}")
        if len(criteria) == 1:
            criteria[0] += ", with no minimum or baseline"
        rules = f" Hold the report to {counted(len(request.rules), 'acceptance rule')}." if request.rules else ""
        return f"Pass a test that is {', and '.join(criteria)}.{rules}"

    def _warnings(self) -> list[str]:
        return [*self._launcher.warnings, *(self._preflight.warnings if self._preflight else ())]

    def _run_preflight(self) -> None:
        """Once on what the survey saw, and again with what only a started container can see."""
        if not self._options["preflight"]:
            return
        members = self._launcher.members
        self._preflight = run_preflight({name: _facts(member) for name, member in members.items()})
        self._launcher.leave_out(self._preflight.excluded)
        for member in members.values():
            member.leaf = member.leaf or leaf_from_lldp(member.facts.get("ports"))

    def _read_counters_again(self) -> None:
        names = [m.name for m in self._launcher.taking_part() if _counters(m.facts.get("ports"))]
        if len(names) > _MOST_NODES_READ_AGAIN:
            conclusion = self._search.conclusion()
            named = {finding.node for finding in conclusion.findings} | set(conclusion.untested)
            leaves = blamed_leaves(conclusion.findings)
            names = [name for name in names if name in named or self._launcher.members[name].leaf in leaves]
            self._launcher.not_covered.append("Port counters were read again only on nodes in doubt.")
        self._ports_after = self._launcher.read_ports(names)

    def _close(self) -> str | None:
        try:
            self._launcher.close(patient=not self._interrupts.happened)
        except NpuOpsError as error:
            return f"The clean-up did not finish: {error} Run playbooks/cleanup.yml."
        return None

    def _report(self, error: NpuOpsError | None) -> Report:
        launcher, options = self._launcher, self._options
        conclusion = self._search.conclusion()
        if self._exact:
            self._exact.add_to(conclusion)
        if _super_pods_among(launcher.taking_part()):
            launcher.not_covered.append(
                "Inside a super-pod, servers talk over HCCS. Only the runs between super-pods used RoCE, and each "
                "super-pod was judged as one leaf."
            )
        untested = {name: member.left_out for name, member in launcher.members.items() if member.left_out}
        if error:
            conclusion.open_questions.insert(0, OpenQuestion(f"The run did not finish. {error}", "Run it again."))
            untested.update(
                {
                    name: "The run did not finish."
                    for name in launcher.members
                    if name not in {*untested, *conclusion.statuses}
                }
            )
        named = {finding.node for finding in self._preflight.findings} if self._preflight else set()
        recorded = {**{name: options[name] for name in _RECORDED_OPTIONS}, "env": launcher.request.env}
        return build_report(
            RunInfo(
                launcher.run_id,
                self._started,
                _now(),
                options["op"],
                options["launcher"],
                options["note"] or "",
                recorded,
                complete=error is None,
                nodes_not_in_run=None if launcher.others is None else len(launcher.others),
            ),
            [_node(member) for member in launcher.members.values()],
            conclusion,
            sorted(self._runner.runs, key=lambda run: (run.test.round, len(run.test.id), run.test.id)),
            warnings=launcher.warnings,
            preflight=self._preflight,
            untested=untested,
            findings=[finding for finding in launcher.findings if finding.node not in named],
            counters_before={name: _counters(member.facts.get("ports")) for name, member in launcher.members.items()},
            counters_after={name: _counters(ports) for name, ports in self._ports_after.items() if _counters(ports)},
            rules=launcher.request.rules,
            not_covered=list(dict.fromkeys([*self._others(), *launcher.not_covered])),
        )


def _blame(report: Report) -> str:
    """Ansible prints the failure under the play's first host, which would otherwise look like the culprit."""
    parts = dict.fromkeys(
        f"{one['node']} NPU {one['npu']}" if one["scope"] == "npu" else one.get(one["scope"]) or "the cluster"
        for one in report["findings"]
    )
    return f"At fault: {name_list(parts)}." if parts else ""


def _node(member: Member) -> Node:
    return Node(member.name, member.model or "unknown", member.npus, member.leaf, member.super_pod, member.serial)


def _facts(member: Member) -> dict[str, Any]:
    return {**member.facts, "super_pod": member.super_pod}


def _super_pods_among(members: list[Member]) -> set[str]:
    """Those with several servers in the run."""
    sizes = Counter(member.super_pod for member in members)
    return {name for name, size in sizes.items() if name is not None and size > 1}


def _searched(members: list[Member]) -> list[Node]:
    """HCCL needs each super-pod's hosts together. Pairs inside one are far faster, so it counts as their leaf."""
    super_pods = _super_pods_among(members)
    groups: dict[str | None, list[Node]] = {}
    for member in members:
        node = _node(member)
        if member.super_pod in super_pods:
            groups.setdefault(member.super_pod, []).append(replace(node, leaf=f"super-pod {member.super_pod}"))
        else:
            groups.setdefault(None, []).append(node)
    return [node for nodes in groups.values() for node in nodes]


def _counters(ports: Any) -> dict[int, Mapping[str, int]]:
    return {port["id"]: port["counters"] for port in ports or [] if port.get("counters")}


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
