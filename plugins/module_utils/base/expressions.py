"""Users' own conditions and rules, in JMESPath."""

from __future__ import annotations

from typing import Any, Callable

from ansible.module_utils.basic import missing_required_lib

from .errors import InputError, NpuOpsError

try:
    import jmespath
    from jmespath.functions import Functions

    HAS_JMESPATH = True
except ImportError:
    HAS_JMESPATH = False


class Expression:
    """A compiled expression. See to HAS_JMESPATH first."""

    def __init__(self, text: str, if_invalid: str) -> None:
        """`if_invalid` begins the message for a syntax error."""
        try:
            self._compiled = jmespath.compile(text)
        except (jmespath.exceptions.JMESPathError, RecursionError) as error:
            raise InputError(f"{if_invalid}: {error}") from None

    def search(self, data: Any) -> Any:
        """Raises a ValueError of the library's, or a bare TypeError where text is compared with a number."""
        return self._compiled.search(data)

    def unknown_function(self) -> str | None:
        """The library only looks a function up when data reaches it."""
        pending: list[Any] = [self._compiled.parsed]
        while pending:
            part = pending.pop()
            if not isinstance(part, dict):
                continue
            if part["type"] == "function_expression" and not hasattr(Functions, f"_func_{part['value']}"):
                return part["value"]
            pending.extend(part["children"])
        return None


def compile_condition(text: str, option: str) -> Callable[[Any], bool]:
    if not HAS_JMESPATH:
        raise NpuOpsError(missing_required_lib("jmespath"))
    expression = Expression(text, f"{option} is not valid JMESPath")

    def holds(data: Any) -> bool:
        try:
            return bool(expression.search(data))
        except (jmespath.exceptions.JMESPathTypeError, TypeError):
            return False  # a field that is not there yet
        except jmespath.exceptions.JMESPathError as error:
            raise InputError(f"{option} cannot be evaluated: {error}") from None

    holds({})
    return holds
