"""How far a run goes before it calls a part sound."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Depth:
    name: str
    is_thorough: bool  # adds hidden links, pairs, uplinks and the run over all nodes to nodes alone and ports
    usual_rounds: int  # on a sound cluster, without other collectives
    repeats: int = 1  # passes that each link and each port needs
    spine_flows: int = 1  # and each uplink, each time by other ports
    loads_uplinks: bool = False
    collectives: tuple[str, ...] = ()  # beside `op`, unless the operator lists others
    # A part is tested again until its runs are this much likelier if it is sound than if it is bad now and then.
    clears_failure: float = 0.5
    clears_slowness: float | None = None  # None: one slow run is enough only where faults are likely anyway
    most_retests: int = 30  # rounds spent on one doubt


QUICK = Depth("quick", is_thorough=False, usual_rounds=2)
STANDARD = Depth("standard", is_thorough=True, usual_rounds=8)
# 12 runs miss a fault of one run in three less than once in 100. 56 flows, there and back, miss one path
# of 16 less than once in 1,000.
DEEP = Depth(
    "deep",
    is_thorough=True,
    usual_rounds=120,
    repeats=12,
    spine_flows=56,
    loads_uplinks=True,
    collectives=("alltoall", "all_gather", "latency"),
    clears_failure=10,
    clears_slowness=8,
    most_retests=55,
)
# One cycle of a burn-in. It chases an error as long as deep does.
CYCLE = Depth("standard", is_thorough=True, usual_rounds=8, clears_failure=10, most_retests=40)
DEPTHS = {depth.name: depth for depth in (QUICK, STANDARD, DEEP)}
