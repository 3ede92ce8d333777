"""Users' own conditions, in JMESPath."""

from __future__ import annotations

from typing import Any, Callable

from ansible.module_utils.basic import missing_required_lib

from .errors import InputError, NpuOpsError

try:
    import jmespath

    HAS_JMESPATH = True
except ImportError:
    HAS_JMESPATH = False


def compile_condition(expression: str, option: str) -> Callable[[Any], bool]:
    if not HAS_JMESPATH:
        raise NpuOpsError(missing_required_lib("jmespath"))
    try:
        compiled = jmespath.compile(expression)
    except (jmespath.exceptions.JMESPathError, RecursionError) as error:
        raise InputError(f"{option} is not valid JMESPath: {error}") from None

    def holds(data: Any) -> bool:
        try:
            return bool(compiled.search(data))
        except (jmespath.exceptions.JMESPathTypeError, TypeError):
            return False  # a field that is not there yet
        except jmespath.exceptions.JMESPathError as error:
            raise InputError(f"{option} cannot be evaluated: {error}") from None

    holds({})
    return holds
