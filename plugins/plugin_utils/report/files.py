"""The files of a run's report folder."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .baseline import baseline_from_report
from .exports import render_csv, render_junit, render_prometheus
from .page import render_html


def render_files(report: Mapping[str, Any]) -> dict[str, str]:
    """File name to text, to be written as UTF-8. report.json comes last: where it exists, the others do too."""
    files = {
        "report.html": render_html(report),
        "junit.xml": render_junit(report),
        "runs.csv": render_csv(report),
        "metrics.prom": render_prometheus(report),
    }
    baseline = baseline_from_report(report)
    if baseline["levels"]:
        files["baseline.json"] = json.dumps(baseline, indent=2) + "\n"
    files["report.json"] = json.dumps(report, indent=1) + "\n"
    return files
