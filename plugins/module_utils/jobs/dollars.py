"""Kubernetes expands $(NAME) in a container's command and variables, and turns $$ into $."""

from __future__ import annotations

import re

from ..base.fields import Object
from ..base.secret.names import holds_secret

# Kubernetes looks for no $$ inside $(...). And $$(NAME) is how one writes a $(NAME) that it must not expand.
_MARKS = re.compile(r"\$\([^)]*\)|\$\$(?=\([^)]*\))|(\$\$)")
_MARKS_IN_A_SECRET = re.compile(r"\$\([^)]*\)|(\$\$)")


def keep_dollars(container: Object) -> None:
    """Make the $$ of a password, or a shell's process id, arrive as it was written."""
    if container.get("command"):
        container["command"] = [_MARKS.sub(_doubled, word) for word in container["command"]]
    for variable in container.get("env") or []:
        marks = _MARKS_IN_A_SECRET if holds_secret(variable["name"], variable["value"]) else _MARKS
        variable["value"] = marks.sub(_doubled, variable["value"])


def _doubled(mark: re.Match[str]) -> str:
    return "$$$$" if mark.group(1) else mark.group(0)
