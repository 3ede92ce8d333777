"""What a module's logic sees of Ansible, whether it runs on a node or inside the controller's process."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Dict

from ansible.module_utils.basic import AnsibleModule

from .errors import NpuOpsError

Result = Dict[str, Any]


def _ignore(message: str) -> None:
    """A module on a node cannot print."""


@dataclass
class Task:
    params: dict[str, Any]
    check_mode: bool = False
    warn: Callable[[str], None] = _ignore
    progress: Callable[[str], None] = _ignore
    # Values added here are masked in the result.
    secrets: set[str] = field(default_factory=set)


def run_module(module: AnsibleModule, run: Callable[[Task], Result]) -> None:
    """Run a module's logic and turn our errors into a failed task."""
    task = Task(module.params, module.check_mode, module.warn)
    try:
        result = run(task)
    except NpuOpsError as error:
        module.fail_json(**masked({"msg": str(error), **error.details}, task.secrets))
    module.exit_json(**masked(result, task.secrets))


def masked(value: Any, secrets: set[str]) -> Any:
    if not secrets:
        return value
    if isinstance(value, dict):
        return {key: masked(item, secrets) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [masked(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            value = value.replace(secret, "********")
    return value
