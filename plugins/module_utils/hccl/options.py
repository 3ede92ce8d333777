"""The options that hccl_test and hccl_bench share."""

from __future__ import annotations

from typing import Any

from .collective import DATATYPES, OPS

MEASURING_OPTIONS: dict[str, dict[str, Any]] = {
    "launcher": {"type": "str", "default": "volcano", "choices": ["volcano", "docker", "host"]},
    "namespace": {"type": "str", "default": "default"},
    "docker_host": {"type": "str"},
    "npus_per_node": {"type": "int"},
    "op": {"type": "str", "default": "all_reduce", "choices": OPS},
    "min_bytes": {"type": "str", "default": "8K"},
    "datatype": {"type": "str", "default": "fp32", "choices": DATATYPES},
    "iterations": {"type": "int"},
    "warmup_iterations": {"type": "int"},
    "mpirun": {"type": "str", "default": "mpirun"},
    "bin_dir": {"type": "str"},
    "interface": {"type": "str"},
    "env": {"type": "dict"},
    "timeout": {"type": "int"},
}
MOST_NPUS_A_NODE = 64
LONGEST_SECONDS = 30 * 86400
