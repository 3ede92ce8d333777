"""The states that the phases and conditions of every kind of job come down to."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Python 3.7 has no Literal
    from typing import Literal

    JobState = Literal["unseen", "active", "suspending", "suspended", "completed", "failed"]

UNSEEN: JobState = "unseen"  # its controller has not looked at it yet
ACTIVE: JobState = "active"
SUSPENDING: JobState = "suspending"
SUSPENDED: JobState = "suspended"
COMPLETED: JobState = "completed"
FAILED: JobState = "failed"
ENDED = (COMPLETED, FAILED)
