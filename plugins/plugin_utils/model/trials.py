"""One run of a probe, and the scripts that make it up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final, Literal

from ...module_utils.shell.script import Finished

Purpose = Literal["alone", "pair", "uplink", "retest", "cards", "control", "all"]
# The way that a trial's traffic takes. Only trials on the same path are compared.
Path = Literal["inside", "leaf", "cross_leaf", "near", "far", "all"]
INSIDE: Final = "inside"  # one node
LEAF: Final = "leaf"  # two nodes under one leaf
CROSS_LEAF: Final = "cross_leaf"  # two nodes under different leaves
NEAR: Final = "near"  # two nodes without a known leaf, close in the inventory
FAR: Final = "far"  # the same, far apart: probably under different leaves
ALL: Final = "all"  # every healthy node of a model
PATH_TITLES = {
    INSIDE: "inside a node",
    LEAF: "between two nodes of a leaf",
    CROSS_LEAF: "between two leaves",
    NEAR: "between two nodes",
    FAR: "between two distant nodes",
    ALL: "over all nodes",
}

EXACT_TYPE = "int32"
EXACT_PREFIX = "x"


@dataclass(frozen=True)
class Trial:
    """It reserves its nodes whole: two trials run side by side only if they share none."""

    id: str
    round: int
    nodes: tuple[str, ...]
    npus: tuple[int, ...]  # the same cards on every node
    purpose: Purpose = "alone"
    path: Path = INSIDE
    sweep: bool = False  # every message size, or only the largest


def is_exact_run(trial: Trial) -> bool:
    """Whether it belongs to the check of results with whole numbers."""
    return trial.id.startswith(EXACT_PREFIX)


@dataclass(frozen=True)
class Script:
    """Bash, to be run on a node under a deadline."""

    node: str
    text: str
    seconds: int
    step: str = ""  # the probe's own name for it
    on_host: bool = False  # beside the ranks' container rather than in it, where the launcher can get there


@dataclass(frozen=True)
class Reply:
    script: Script
    finished: Finished
    seconds: float
