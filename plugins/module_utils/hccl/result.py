"""What one run of hccl_test gave."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Python 3.7 has no Literal
    from typing import Literal

    OutcomeStatus = Literal["passed", "check_failed", "cut_off", "hccl_error", "hang", "launch_error", "busy", "lost"]

PASSED: OutcomeStatus = "passed"
# Evidence about the hardware.
CHECK_FAILED: OutcomeStatus = "check_failed"
CUT_OFF: OutcomeStatus = "cut_off"
HCCL_ERROR: OutcomeStatus = "hccl_error"
HANG: OutcomeStatus = "hang"
# The test did not take place: never a pass, and never bad hardware.
LAUNCH_ERROR: OutcomeStatus = "launch_error"
BUSY: OutcomeStatus = "busy"
LOST: OutcomeStatus = "lost"

HARDWARE_FAILURES = (CHECK_FAILED, CUT_OFF, HCCL_ERROR, HANG)
NOT_RUN = (LAUNCH_ERROR, BUSY, LOST)


@dataclass(frozen=True)
class Row:
    """One message size. Bandwidths are in GB/s."""

    bytes: int
    time_us: float
    algbw: float
    busbw: float
    check: str

    @property
    def verified(self) -> bool:
        return self.check != "NULL"


@dataclass(frozen=True)
class Outcome:
    status: OutcomeStatus
    rows: tuple[Row, ...] = ()
    reason: str = ""  # why it did not pass, or why a pass was not verified
    failed_ranks: tuple[int, ...] = ()  # ranks that reported a failed check

    @property
    def passed(self) -> bool:
        return self.status == PASSED

    @property
    def verified(self) -> bool:
        """Whether the tool compared the results with what they should be."""
        return bool(self.rows) and all(row.verified for row in self.rows)
