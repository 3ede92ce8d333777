"""The report as one HTML page: no script, and nothing to fetch. This file decides what `templates/` lays out."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from ...module_utils.base.text import counted, name_list
from ..model.findings import FIT, INCONCLUSIVE, UNFIT
from ..model.trials import PATH_TITLES
from .chart import charts
from .node_map import node_map
from .wording import headline, one_line, quarantine_lines, size_text, speed_text, untested_by_reason

TITLES = {FIT: "Fit to train", UNFIT: "Unfit to train", INCONCLUSIVE: "Inconclusive"}
MOST_FINDINGS_FIRST = 8  # a longer list would push the map out of sight
MOST_RUNS_LISTED = 200
MOST_COUNTERS = 500

Data = Mapping[str, Any]


@dataclass
class Evidence:
    runs: list[Data]
    # The smallest run that shows the fault.
    to_repeat: Data | None


@dataclass
class FindingView:
    kind: str
    summary: str
    evidence: Evidence
    counters: list[Data]


@dataclass
class QuestionView:
    summary: str
    next_test: str
    evidence: Evidence | None


def render_html(report: Data) -> str:
    runs_by_id = {}
    for run in [*report["runs"], *report.get("exact_runs", ())]:
        runs_by_id[run["id"]] = run
    map_first = len(report["findings"]) > MOST_FINDINGS_FIRST
    changed_counters = [counter for counter in report["port_counters"] if _rise(counter)]

    template = _environment().get_template("report.html.j2")
    return template.render(
        report=report,
        title=TITLES[report["verdict"]],
        headline=headline(report),
        wide_findings=_wide_findings(report) if map_first else [],
        map_first=map_first,
        findings=_findings(report, runs_by_id),
        node_map=node_map(report),
        questions=_questions(report, runs_by_id),
        untested=_untested_lines(report),
        charts=charts(report),
        path_titles=PATH_TITLES,
        quarantine=quarantine_lines(report),
        counters=_largest_rises(changed_counters),
        counters_changed=len(changed_counters),
        listed_runs=_listed_runs(report["runs"]),
    )


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        counted=counted,
        log_link=_log_link,
        ranges=_ranges,
        rise=_rise,
        size=size_text,
        name_list=name_list,
        speed=speed_text,
    )
    return environment


def _printable(value: object) -> object:
    """Every value passes here before it is escaped, since escaping leaves control characters in."""
    if value is None:
        return ""
    if isinstance(value, (Markup, int, float)):
        return value
    return one_line(value)


def _wide_findings(report: Data) -> list[Data]:
    """Those that the header repeats when the list of findings is far down."""
    wide = [finding for finding in report["findings"] if finding["scope"] in ("cluster", "leaf")]
    return wide[:3]


def _findings(report: Data, runs_by_id: Data) -> list[FindingView]:
    counters_by_node: dict[str, list[Data]] = {}
    for counter in report["port_counters"]:
        counters_by_node.setdefault(counter["node"], []).append(counter)

    views = []
    for finding in report["findings"]:
        counters = counters_by_node.get(finding.get("node"), [])
        if finding.get("npu") is not None:
            counters = [counter for counter in counters if counter["npu"] == finding["npu"]]
        evidence = _evidence(finding["evidence"], runs_by_id)
        views.append(FindingView(finding["kind"], finding["summary"], evidence, _largest_rises(counters)))
    return views


def _questions(report: Data, runs_by_id: Data) -> list[QuestionView]:
    views = []
    for question in report["open_questions"]:
        evidence = _evidence(question["evidence"], runs_by_id) if question["evidence"] else None
        views.append(QuestionView(question["summary"], question["next_test"], evidence))
    return views


def _evidence(run_ids: Sequence[str], runs_by_id: Data) -> Evidence:
    cited = [runs_by_id[run_id] for run_id in run_ids if run_id in runs_by_id]
    failed = [run for run in cited if run["result"] != "good"]
    smallest = min(failed or cited, key=lambda run: len(run["nodes"]) * len(run["npus"]), default=None)
    return Evidence(cited[:MOST_RUNS_LISTED], smallest)


def _untested_lines(report: Data) -> list[str]:
    lines = []
    for reason, names in untested_by_reason(report).items():
        lines.append(f"{name_list(names, 40)}: {reason}")
    return lines


def _listed_runs(runs: Sequence[Data]) -> Sequence[Data]:
    if len(runs) <= MOST_RUNS_LISTED:
        return runs
    telling_first = sorted(runs, key=lambda run: (run["purpose"] != "all", run["result"] == "good"))
    return telling_first[:MOST_RUNS_LISTED]


def _largest_rises(counters: Sequence[Data]) -> list[Data]:
    return sorted(counters, key=_rise, reverse=True)[:MOST_COUNTERS]


def _rise(counter: Data) -> int:
    return int(counter["after"] - counter["before"])


def _log_link(path: str) -> str:
    # The ./ keeps any name from being read as a scheme or a host.
    return "./" + quote(path, errors="replace")


def _ranges(cards: Sequence[int]) -> str:
    """Such as 0-3,6."""
    starts = [card for card in cards if card - 1 not in cards]
    ends = [card for card in cards if card + 1 not in cards]
    ranges = []
    for start, end in zip(starts, ends, strict=False):
        ranges.append(str(start) if start == end else f"{start}-{end}")
    return ",".join(ranges)
