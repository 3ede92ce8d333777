"""The one exception type that ends a task with a message instead of a traceback."""

from __future__ import annotations

from typing import Any


class NpuOpsError(Exception):
    """A failure that the user can act on. `details` become keys of the task's result."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class InputError(NpuOpsError):
    """The user's input is wrong. Raised before anything changes."""
