"""Keeps the servers that release 1.0.0 deployed running, although new ones get other labels and limits."""

from __future__ import annotations

import copy
from dataclasses import replace

from ..base.fields import Object, dig
from ..jobs.ascend import ASCEND_JOB
from ..jobs.bundle import Bundle
from ..jobs.diff import changes_between
from .ranks import SERVER_APP, app_of
from .service import FAULT_LABELS
from .templates import SERVER_LIMITS


def unless_deployed_earlier(bundle: Bundle, live: Object) -> Bundle:
    """The job as that release described it, if the live one is just that. Any other change brings the new settings."""
    missing = [label for label in FAULT_LABELS if label not in live["metadata"]["labels"]]
    if app_of(live) != SERVER_APP or not missing:
        return bundle
    job = copy.deepcopy(bundle.job)
    for label in missing:
        del job["metadata"]["labels"][label]
    live_limits = {role.name: _limits(role.template) for role in ASCEND_JOB.roles(live)}
    for role in ASCEND_JOB.roles(job):
        limits, had = _limits(role.template), live_limits.get(role.name, {})
        if had.get("cpu") == "64":
            limits.setdefault("cpu", "64")
        if (had.get("memory"), limits.get("memory")) == ("256Gi", SERVER_LIMITS["memory"]):
            limits["memory"] = "256Gi"
    return bundle if changes_between(live, job) else replace(bundle, job=job)


def _limits(template: Object) -> Object:
    return dig(template["spec"]["containers"][0], "resources", "limits") or {}
