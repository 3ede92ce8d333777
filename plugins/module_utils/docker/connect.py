"""The one place that knows that there are two ways to a Docker engine."""

from __future__ import annotations

import contextlib
from typing import Any, Mapping

from .by_command import CommandEngine
from .by_sdk import HAS_SDK, BrokenSdk, SdkEngine, can_reach
from .client import Engine, address_of


def connect(options: Mapping[str, Any]) -> Engine:
    """Through the SDK if it imports, knows the way to this engine and works. Otherwise through the docker command."""
    if HAS_SDK and can_reach(address_of(options)):
        with contextlib.suppress(BrokenSdk):
            return SdkEngine(options)
    return CommandEngine(options)
