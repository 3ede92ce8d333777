"""The report as one HTML page: no script, and nothing to fetch."""

from __future__ import annotations

from typing import Any, Mapping, Sequence
from urllib.parse import quote

from ..diagnosis.terms import FAULTY, FIT, INCONCLUSIVE, PATH_TITLES, UNFIT
from ..text import counted, some
from .chart import charts
from .markup import Markup, join, table, tag
from .style import STYLE
from .wording import headline, quarantine_lines, size_text, speed_text, untested_by_reason

TITLES = {FIT: "Fit to train", UNFIT: "Unfit to train", INCONCLUSIVE: "Inconclusive"}
MOST_NODES_IN_FULL = 64  # above this, only faulty nodes show their name and cards
MOST_FINDINGS_FIRST = 8
MOST_RUNS_LISTED = 200
MOST_COUNTERS = 500
_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)

Data = Mapping[str, Any]


def render_html(report: Data) -> str:
    runs = {run["id"]: run for run in (*report["runs"], *report.get("exact_runs", ()))}
    findings = _section("findings", "Findings", _findings(report, runs))
    node_map = _section("map", "Nodes and cards", _map(report))
    bandwidth = charts(report)
    body = [
        _header(report),
        # A long list would push the map out of sight.
        [findings, node_map] if len(report["findings"]) <= MOST_FINDINGS_FIRST else [node_map, findings],
        _section("open", "What would settle it", _open_questions(report, runs)),
        _section(
            "bandwidth", "Bandwidth", [tag("div", bandwidth, class_="charts"), _levels(report)] if bandwidth else []
        ),
        _section("quarantine", "Quarantine", _bullets(quarantine_lines(report))),
        _section("not-covered", "Not covered", _bullets(report["not_covered"])),
        _section("checks", "Checks", _checks(report)),
        _section("counters", "Port counters", _all_counters(report)),
        _section("details", "Details", [_all_nodes(report), _all_runs(report)]),
    ]
    title = tag("title", f"{TITLES[report['verdict']]}: HCCL run {report['run_id']}")
    head = tag("head", Markup(_HEAD), title, tag("style", Markup(STYLE)))
    return f"<!DOCTYPE html>\n{tag('html', head, tag('body', body), lang='en')}\n"


def _section(identifier: str, title: str, content: Sequence[Any]) -> Markup | None:
    return tag("section", tag("h2", title), content, id=identifier) if content else None


def _badge(word: str) -> Markup:
    return tag("span", word.replace("_", " "), class_=f"badge {word}")


def _bullets(items: Sequence[str]) -> list[Markup]:
    return [tag("div", tag("ul", (tag("li", item) for item in items)), class_="box")] if items else []


def _header(report: Data) -> Markup:
    facts = [
        f"Run {report['run_id']}",
        report["op"],
        report["launcher"],
        f"{report['started']} to {report['finished']}",
    ]
    wide = [finding["summary"] for finding in report["findings"] if finding["scope"] in ("cluster", "leaf")]
    count = len(report["findings"])
    return tag(
        "header",
        tag("h1", TITLES[report["verdict"]]),
        tag(
            "p", headline(report), [" ", tag("a", counted(count, "finding"), href="#findings"), "."] if count else None
        ),
        (tag("p", tag("b", summary)) for summary in (wide[:3] if count > MOST_FINDINGS_FIRST else ())),
        tag("p", " \u00b7 ".join(fact for fact in facts if fact), class_="soft"),
        tag("p", report["note"], class_="note") if report["note"] else None,
        class_=report["verdict"],
    )


def _findings(report: Data, runs: Data) -> list[Markup]:
    counters: dict[str, list[Data]] = {}
    for counter in report["port_counters"]:
        counters.setdefault(counter["node"], []).append(counter)
    blocks = []
    for number, finding in enumerate(report["findings"]):
        own = [entry for entry in counters.get(finding.get("node"), ()) if finding.get("npu") in (None, entry["npu"])]
        blocks.append(
            tag(
                "details",
                tag("summary", _badge(finding["kind"]), " ", finding["summary"]),
                # Following a link to something inside a closed <details> opens it.
                tag(
                    "div", _evidence(finding["evidence"], runs), _counters(own) if own else None, id=f"finding-{number}"
                ),
                open="" if len(report["findings"]) == 1 else None,
            )
        )
    return blocks


def _evidence(identifiers: Sequence[str], runs: Data) -> list[Markup]:
    cited = [runs[identifier] for identifier in identifiers if identifier in runs]
    if not cited:
        return [tag("p", "No bandwidth test is behind this.", class_="soft")]
    failed = [run for run in cited if run["result"] != "good"] or cited
    smallest = min(failed, key=lambda run: len(run["nodes"]) * len(run["npus"]))
    repeat = [tag("p", f"To repeat {smallest['id']}:", class_="soft"), tag("pre", smallest["command"])]
    return [_runs(cited[:MOST_RUNS_LISTED]), *(repeat if smallest["command"] else ())]


def _runs(runs: Sequence[Data], commands: bool = False) -> Markup:
    def row(run: Data) -> list[Any]:
        # The ./ keeps any name from being read as a scheme or a host.
        name = tag("a", run["id"], href="./" + quote(run["log"], errors="replace")) if run["log"] else run["id"]
        speeds = [speed_text(run["busbw"]), speed_text(run["expected_busbw"])]
        result = join([_badge(run["result"]), " ", run["reason"][:300]])
        command = [tag("pre", run["command"])] if commands else []
        return [name, some(run["nodes"], 3), _ranges(run["npus"]), *speeds, result, *command]

    headings = ["Run", "Nodes", "NPUs", "Bus GB/s", "Expected", "Result", *(["Command"] if commands else [])]
    return table(headings, map(row, runs))


def _ranges(cards: Sequence[int]) -> str:
    starts = [card for card in cards if card - 1 not in cards]
    ends = [card for card in cards if card + 1 not in cards]
    return ",".join(str(start) if start == end else f"{start}-{end}" for start, end in zip(starts, ends))


def _map(report: Data) -> list[Markup]:
    dense = len(report["nodes"]) > MOST_NODES_IN_FULL
    findings: dict[tuple[str, str], list[tuple[int, Data]]] = {}
    for number, finding in enumerate(report["findings"]):
        part = "leaf" if finding["scope"] == "leaf" else "node"
        findings.setdefault((part, finding.get(part)), []).append((number, finding))
    leaves: dict[str, list[str]] = {}
    for name, node in report["nodes"].items():
        leaves.setdefault(node["leaf"] or "", []).append(name)
    boxes = []
    for leaf, names in leaves.items():
        tiles = {name: _tile(name, report["nodes"][name], findings.get(("node", name), []), dense) for name in names}
        apart = {name for name in names if dense and report["nodes"][name]["status"] == FAULTY}
        groups = [[tiles[name] for name in names if (name in apart) == wanted] for wanted in (False, True)]
        blamed = [
            [
                " ",
                tag(
                    "a", f"{finding['kind']} {finding.get('where', '')}", href=f"#finding-{number}", class_="badge slow"
                ),
            ]
            for number, finding in findings.get(("leaf", leaf), ())
        ]
        content = [tag("h3", leaf or "Leaf not known", blamed), (tag("div", g, class_="nodes") for g in groups if g)]
        boxes.append(tag("div", content, class_="leaf faulty" if blamed else "leaf"))
    legend = "Green passed, red is at fault, grey is not cleared, and a dashed node is untested."
    layout = "map" + " dense" * dense + " many" * (dense and len(leaves) > 3)
    hint = " A small square is a node: point at it for its name." * dense
    return [tag("div", boxes, class_=layout), tag("p", legend + hint, class_="soft")] if boxes else []


def _tile(name: str, node: Data, findings: Sequence[tuple[int, Data]], dense: bool) -> Markup:
    speeds = f"{speed_text(node['busbw_inside'])} GB/s inside, {speed_text(node['busbw_across'])} across"
    detail = " ".join(finding["summary"] for _number, finding in findings) or node.get("reason") or speeds
    title = f"{name}: {node['status']}. {detail}"
    if dense and not findings:
        return tag("span", class_=f"node {node['status']}", title=title)
    bad = {finding["npu"] for _number, finding in findings if "npu" in finding}
    cards = (tag("i", card, class_="bad" if card in bad else None) for card in sorted({*node["npus"], *bad}))
    # Only a search over the cards clears the others.
    unproven = any("npu" not in finding or not finding["evidence"] for _number, finding in findings)
    return tag(
        "a" if findings else "span",
        name,
        tag("span", cards, class_="cards"),
        class_=f"node {node['status']}" + " unproven" * unproven,
        title=title,
        href=f"#finding-{findings[0][0]}" if findings else None,
    )


def _open_questions(report: Data, runs: Data) -> list[Markup]:
    blocks = []
    for question in report["open_questions"]:
        text = [question["summary"], " ", tag("b", question["next_test"])]
        evidence = _evidence(question["evidence"], runs)
        blocks.append(
            tag("details", tag("summary", text), evidence) if question["evidence"] else tag("p", text, class_="box")
        )
    return blocks + _bullets([f"{some(names, 40)}: {why}" for why, names in untested_by_reason(report).items()])


def _levels(report: Data) -> Markup:
    rows = (
        [
            PATH_TITLES[v["path"]],
            v["model"],
            f"{v['nodes']} x {v['npus']}",
            size_text(v["bytes"]),
            speed_text(v["busbw"]),
        ]
        for v in report["levels"]
    )
    return tag("div", table(["Usual bandwidth", "Model", "NPUs", "Size", "Bus GB/s"], rows), class_="box")


def _checks(report: Data) -> list[Markup]:
    rows = [
        [check["title"], _badge(check["status"]), some(check["failed"]), some(check["not_checked"])]
        for check in report["preflight"]
    ]
    rows += [[f"Rule: {rule['name']}", _badge(rule["status"]), "", ""] for rule in report["rules"]]
    checks = [tag("div", table(["Check", "Result", "Failed on", "Not checked on"], rows), class_="box")] if rows else []
    return checks + _bullets(report["warnings"])


def _counters(entries: Sequence[Data]) -> Markup:
    rows = (
        [entry["node"], entry["npu"], entry["counter"], entry["before"], entry["after"], f"{_rise(entry):+}"]
        for entry in sorted(entries, key=_rise, reverse=True)[:MOST_COUNTERS]
    )
    return table(["Node", "Port", "Counter", "Before", "After", "Change"], rows)


def _rise(entry: Data) -> int:
    return int(entry["after"] - entry["before"])


def _all_counters(report: Data) -> list[Markup]:
    changed = [entry for entry in report["port_counters"] if _rise(entry)]
    rest = f" The {MOST_COUNTERS} largest are shown; report.json has all." if len(changed) > MOST_COUNTERS else ""
    summary = tag("summary", f"{counted(len(changed), 'error or congestion counter')} changed during the tests.{rest}")
    return [tag("details", summary, _counters(changed))] if changed else []


def _all_nodes(report: Data) -> Markup:
    rows = (
        [name, n["status"], n["model"], n["leaf"] or "-", speed_text(n["busbw_inside"]), speed_text(n["busbw_across"])]
        for name, n in report["nodes"].items()
    )
    headings = ["Node", "Status", "Model", "Leaf", "Inside GB/s", "Across GB/s"]
    return tag("details", tag("summary", "Every node"), table(headings, rows))


def _all_runs(report: Data) -> Markup:
    runs, title = report["runs"], "Every run"
    if len(runs) > MOST_RUNS_LISTED:
        runs = sorted(runs, key=lambda run: (run["purpose"] != "all", run["result"] == "good"))[:MOST_RUNS_LISTED]
        title = f"{MOST_RUNS_LISTED} of {len(report['runs'])} runs, failures first; report.json has all"
    return tag("details", tag("summary", title), _runs(runs, commands=True))
