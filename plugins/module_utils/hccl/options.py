"""Limits of the options that hccl_test and hccl_bench share."""

from __future__ import annotations

MOST_NPUS_A_NODE = 64
LONGEST_SECONDS = 30 * 86400
