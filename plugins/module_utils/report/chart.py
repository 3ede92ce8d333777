"""Bus bandwidth against message size, as inline SVG."""

from __future__ import annotations

import math
from statistics import median
from typing import Any, Mapping, Sequence

from ..diagnosis.terms import PATH_TITLES
from ..text import counted
from .markup import Markup, tag
from .wording import size_text

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 520, 250, 46, 30, 24, 28
MOST_SLOW_LINES = 12


def charts(report: Mapping[str, Any]) -> list[Markup]:
    """One for each kind of sweep: the good runs as a median with their range, and a line for each slow node."""
    kinds: dict[tuple[str, str, int, int], list[Mapping[str, Any]]] = {}
    swept = {(run["path"], len(run["npus"])) for run in report["runs"] if len(run["rows"]) > 1}
    for run in report["runs"]:
        wanted = len(run["rows"]) > 1 or (not swept and run["purpose"] in ("alone", "all"))
        if wanted and run["status"] == "passed" and any(row["busbw"] > 0 for row in run["rows"]):
            model = report["nodes"][run["nodes"][0]]["model"]
            kinds.setdefault((model, run["path"], len(run["nodes"]), len(run["npus"])), []).append(run)
    blamed = {finding.get("node") for finding in report["findings"]}
    figures = []
    for (model, path, nodes, npus), runs in kinds.items():
        usual = [run for run in runs if run["result"] != "slow"] or runs
        slow = [run for run in runs if run["result"] == "slow" and blamed.intersection(run["nodes"])]
        title = f"{model}, {nodes} x {npus} NPUs, {PATH_TITLES[path]}"
        key = [tag("span", f"median and range of {counted(len(usual), 'run')}", class_="key usual")]
        if slow:
            shown = f" ({MOST_SLOW_LINES} shown)" if len(slow) > MOST_SLOW_LINES else ""
            label = slow[0]["nodes"][0] if len(slow) == 1 else f"{len(slow)} slow nodes{shown}"
            key.append(tag("span", label, class_="key slow"))
        figures.append(tag("figure", tag("figcaption", title), _plot(title, usual, slow[:MOST_SLOW_LINES]), key))
    return figures


def _plot(title: str, usual: Sequence[Mapping[str, Any]], slow: Sequence[Mapping[str, Any]]) -> Markup:
    rows = [row for run in (*usual, *slow) for row in run["rows"]]
    sizes = sorted({row["bytes"] for row in rows})
    step = _round_step(max(row["busbw"] for row in rows) / 4)
    steps = math.ceil(max(row["busbw"] for row in rows) / step)
    first, last = (math.log2(max(size, 1)) for size in (sizes[0], sizes[-1]))

    def x(size: int) -> float:
        share = (math.log2(max(size, 1)) - first) / (last - first) if last > first else 0.5
        return round(LEFT + share * (WIDTH - LEFT - RIGHT), 1)

    def y(speed: float) -> float:
        return round(HEIGHT - BOTTOM - speed / (step * steps) * (HEIGHT - TOP - BOTTOM), 1)

    def points(pairs: Sequence[tuple[int, float]]) -> str:
        return " ".join(f"{x(size)},{y(speed)}" for size, speed in pairs)

    parts = [tag("text", "bus GB/s", x=0, y=11)]
    for speed in (step * index for index in range(steps + 1)):
        parts.append(tag("line", x1=LEFT, x2=WIDTH - RIGHT, y1=y(speed), y2=y(speed)))
        parts.append(tag("text", f"{speed:g}", x=LEFT - 6, y=y(speed) + 4, text_anchor="end"))
    labelled = math.inf
    for size in reversed(sizes):
        if labelled - x(size) >= 62:
            labelled = x(size)
            parts.append(tag("text", size_text(size), x=labelled, y=HEIGHT - 8, text_anchor="middle"))
    by_size: dict[int, list[float]] = {}
    for row in (row for run in usual for row in run["rows"]):
        by_size.setdefault(row["bytes"], []).append(row["busbw"])
    ordered = sorted(by_size.items())
    outline = [(size, max(speeds)) for size, speeds in ordered] + [
        (size, min(speeds)) for size, speeds in ordered[::-1]
    ]
    parts.append(tag("polygon", points=points(outline)))
    for run in slow:
        line = points([(row["bytes"], row["busbw"]) for row in run["rows"]])
        parts.append(tag("polyline", tag("title", " ".join(run["nodes"])), points=line, class_="slow"))
    middle = [(size, median(speeds)) for size, speeds in ordered]
    parts.append(tag("polyline", points=points(middle), class_="usual"))
    for size, speed in middle:
        parts.append(tag("circle", tag("title", f"{size_text(size)}: {speed:.1f} GB/s"), cx=x(size), cy=y(speed), r=3))
    return tag("svg", parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=f"Bandwidth by size: {title}")


def _round_step(rough: float) -> float:
    power = 10.0 ** math.floor(math.log10(rough))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough * 0.999)
