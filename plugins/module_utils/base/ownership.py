"""The marks on everything that the collection creates. It removes nothing that lacks them."""

from __future__ import annotations

import secrets
import time

MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "npuops.ascend"
RUN_ID = "npuops.ascend/run-id"
DEADLINE = "npuops.ascend/deadline"
BENCH_LABEL_PREFIX = "npuops.ascend/bench-"


def new_run_id() -> str:
    """Sorts by time, and is valid in Kubernetes names, container names and paths."""
    return time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(3)


def marks(run_id: str | None = None) -> dict[str, str]:
    return {MANAGED_BY: MANAGER, RUN_ID: run_id} if run_id else {MANAGED_BY: MANAGER}
