"""What a module's logic sees of Ansible, whether it runs on a node or inside the controller's process."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Dict

from ansible.module_utils.basic import AnsibleModule

from .errors import NpuOpsError
from .secret.known import secrets_in
from .secret.masking import masked

Result = Dict[str, Any]


def _ignore(message: str) -> None:
    """A module on a node cannot print."""


@dataclass
class Task:
    params: dict[str, Any]
    check_mode: bool = False
    warn: Callable[[str], None] = _ignore
    progress: Callable[[str], None] = _ignore
    # Masked in the result and in messages. It starts with those of the options.
    secrets: set[str] = field(default_factory=set)
    # A private folder that lasts as long as the playbook. Only the controller has one.
    scratch: str | None = None


def run_module(module: AnsibleModule, run: Callable[[Task], Result]) -> None:
    """Run a module's logic and turn our errors into a failed task."""
    secrets = secrets_in(module.params)
    task = Task(
        module.params, module.check_mode, lambda message: module.warn(masked(message, secrets)), secrets=secrets
    )
    try:
        result = run(task)
    except NpuOpsError as error:
        module.fail_json(**masked({"msg": str(error), **error.details}, task.secrets))
    module.exit_json(**masked(result, task.secrets))
