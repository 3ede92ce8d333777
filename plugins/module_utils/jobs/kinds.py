"""The kinds of job, by the name of their module."""

from __future__ import annotations

from .ascend import ASCEND_JOB
from .volcano import VOLCANO_JOB

KINDS = {"ascend_job": ASCEND_JOB, "volcano_job": VOLCANO_JOB}
