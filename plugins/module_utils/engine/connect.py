"""The one place that knows that there are two ways to a Docker engine."""

from __future__ import annotations

from typing import Any, Mapping

from .by_command import CommandEngine
from .by_sdk import SdkEngine, UnusableSdk
from .client import Engine


def connect(options: Mapping[str, Any]) -> Engine:
    try:
        return SdkEngine(options)
    except UnusableSdk:
        return CommandEngine(options)
