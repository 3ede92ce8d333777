"""The report for other programs: JUnit XML, CSV and a Prometheus textfile."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any
from xml.etree import ElementTree

from ..model.findings import FAULTY, FIT, HEALTHY, INCONCLUSIVE, UNFIT, UNTESTED
from .wording import headline, one_line

CSV_RUN_COLUMNS = ("id", "round", "purpose", "path", "nodes", "npus", "op", "status", "result")
CSV_ROW_COLUMNS = ("bytes", "time_us", "algbw", "busbw", "check")


def render_junit(report: Mapping[str, Any]) -> str:
    """A case for the verdict, each node, each check and each rule. Only a fit cluster has no failure and no error."""
    suite = ElementTree.Element("testsuite", name="npuops.ascend.hccl_bench", timestamp=one_line(report["started"]))
    properties = ElementTree.SubElement(suite, "properties")
    for key in ("run_id", "verdict", "note"):
        ElementTree.SubElement(properties, "property", name=key, value=one_line(report[key]))

    def case(group: str, name: str, problem: str | None = None, messages: Iterable[str] = ()) -> None:
        element = ElementTree.SubElement(suite, "testcase", classname=f"hccl_bench.{group}", name=one_line(name))
        lines = [one_line(message) for message in messages]
        if problem:
            ElementTree.SubElement(element, problem, message=lines[0] if lines else problem).text = "\n".join(lines)

    summaries: dict[str | None, list[str]] = {}
    for finding in report["findings"]:
        summaries.setdefault(finding.get("node"), []).append(finding["summary"])
    questions = [f"{item['summary']} {item['next_test']}" for item in report["open_questions"]]
    overall = [f"{report['verdict']}: {headline(report)}", *summaries.get(None, ()), *questions]
    case("cluster", "verdict", {UNFIT: "failure", INCONCLUSIVE: "error"}.get(report["verdict"]), overall)
    for name, node in report["nodes"].items():
        problem = {FAULTY: "failure", UNTESTED: "error"}.get(node["status"])
        case("nodes", name, problem, summaries.get(name) or [node.get("reason", "")])
    for group in ("preflight", "rules"):
        for check in report[group]:
            problem = {"failed": "failure", "not_checked": "skipped"}.get(check["status"])
            case(group, check["name"], problem, [f"{check['status']}: {check.get('title') or check['expression']}"])
    ElementTree.SubElement(suite, "system-out").text = "\n".join(
        map(one_line, [report["note"], *report["not_covered"]])
    )
    for attribute, path in (
        ("tests", "testcase"),
        ("failures", "*/failure"),
        ("errors", "*/error"),
        ("skipped", "*/skipped"),
    ):
        suite.set(attribute, str(len(suite.findall(path))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def render_csv(report: Mapping[str, Any]) -> str:
    """A line for each size of each run, and one for a run that gave no rows."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["run", *CSV_RUN_COLUMNS[1:], *CSV_ROW_COLUMNS, "reason", "note"])
    for run in report["runs"]:
        start, end = [_cell(run[key]) for key in CSV_RUN_COLUMNS], [_cell(run["reason"]), _cell(report["note"])]
        for row in run["rows"] or [{}]:
            writer.writerow([*start, *(_cell(row.get(key, "")) for key in CSV_ROW_COLUMNS), *end])
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, (int, float)):
        return value
    text = one_line(" ".join(map(str, value)) if isinstance(value, list) else value)
    # A spreadsheet would run these as formulas.
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) else text


def _label_set(labels: Mapping[str, Any]) -> str:
    if not labels:
        return ""
    return "{" + ",".join(f'{key}="{_label(text)}"' for key, text in labels.items()) + "}"


def render_prometheus(report: Mapping[str, Any]) -> str:
    """For the node exporter's textfile collector."""
    lines: list[str] = []

    def gauge(name: str, meaning: str, samples: Iterable[tuple[Mapping[str, Any], float]]) -> None:
        lines.extend([f"# HELP npuops_hccl_{name} {meaning}", f"# TYPE npuops_hccl_{name} gauge"])
        # The collector drops the whole file when a series repeats.
        series = {_label_set(labels): value for labels, value in samples}
        for label_set, value in series.items():
            lines.append(f"npuops_hccl_{name}{label_set} {value}")

    nodes = report["nodes"].items()
    gauge("run_info", "The last run.", [({key: report[key] for key in ("run_id", "op", "note")}, 1)])
    finished = datetime.fromisoformat(report["finished"].replace("Z", "+00:00")).timestamp()
    gauge("finished_timestamp_seconds", "When the last run ended.", [({}, int(finished))])
    verdicts = (({"verdict": verdict}, int(verdict == report["verdict"])) for verdict in (FIT, UNFIT, INCONCLUSIVE))
    gauge("verdict", "1 for the verdict of the last run.", verdicts)
    gauge(
        "node_status",
        "1 for each node's status.",
        (
            ({"node": name, "status": status}, int(status == node["status"]))
            for name, node in nodes
            for status in (HEALTHY, FAULTY, UNTESTED)
        ),
    )
    gauge(
        "node_busbw_bytes_per_second",
        "A node's best bus bandwidth, alone (inside) and with one other node (across).",
        (
            ({"node": name, "path": path}, round(node[f"busbw_{path}"] * 1e9))
            for name, node in nodes
            for path in ("inside", "across")
            if node[f"busbw_{path}"] is not None
        ),
    )
    usual = []
    for level in report["levels"]:
        labels = {key: level[key] for key in ("model", "path", "nodes", "npus")}
        usual.append((labels, round(level["busbw"] * 1e9)))
    gauge("usual_busbw_bytes_per_second", "The bus bandwidth of healthy hardware, by kind of test.", usual)
    keys = ("scope", "kind", "node", "npu", "leaf")
    found: Counter[tuple[Any, ...]] = Counter()
    for finding in report["findings"]:
        found[tuple(finding.get(key, "") for key in keys)] += 1
    gauge(
        "findings",
        "Findings, by part.",
        ((dict(zip(keys, part, strict=False)), count) for part, count in found.items()),
    )
    return "\n".join(lines) + "\n"


def _label(value: object) -> str:
    return one_line(value).replace("\\", "\\\\").replace('"', '\\"')
