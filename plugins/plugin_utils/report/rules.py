"""Operators' own acceptance rules: JMESPath expressions over the report, each of which must come out true."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils.base.errors import InputError, NpuOpsError
from ..model.findings import CONFIG, FIT, verdict_of

try:
    import jmespath
    from jmespath.exceptions import JMESPathError
    from jmespath.functions import Functions

    HAS_JMESPATH = True
except ImportError:
    HAS_JMESPATH = False

LONGEST_RULE = 2000


@dataclass(frozen=True)
class Rule:
    name: str
    expression: str


def parse_rules(given: Any, option: str = "rules") -> list[Rule]:
    """From a list of expressions, or of `{name, expression}`. Call it before the run: a typo should not cost one."""
    if not given:
        return []
    if not HAS_JMESPATH:
        raise NpuOpsError(f"{option} needs the Python package jmespath. Install it for {sys.executable}.")
    rules = []
    for number, item in enumerate(given if isinstance(given, (list, tuple)) else [given], 1):
        fields = item if isinstance(item, Mapping) else {"expression": item}
        expression = fields.get("expression")
        if not isinstance(expression, str) or set(fields) - {"name", "expression"}:
            raise InputError(
                f"{option}: rule {number} must be a JMESPath expression, or have a name and an expression."
            )
        _validate(expression, f"{option}: rule {number}")
        rules.append(Rule(str(fields.get("name") or expression), str(expression)))
    return rules


def _validate(expression: str, title: str) -> None:
    if len(expression) > LONGEST_RULE:
        raise InputError(f"{title} is longer than {LONGEST_RULE} characters. Split it into several rules.")
    try:
        pending: list[Any] = [jmespath.compile(expression).parsed]
    except (JMESPathError, RecursionError) as error:
        raise InputError(
            f"{title} is not valid JMESPath (numbers go in backticks, text in single quotes): {error}"
        ) from None
    while pending:  # the library only looks a function up when data reaches it
        part = pending.pop()
        if isinstance(part, dict):
            if part["type"] == "function_expression" and not hasattr(Functions, f"_func_{part['value']}"):
                raise InputError(f"{title} calls {part['value']}(), which JMESPath does not have.")
            pending.extend(part["children"])


def apply_rules(report: dict[str, Any], rules: Sequence[Rule]) -> None:
    """A false rule makes the cluster unfit. One that gives no boolean could not be checked, which rules out `fit`."""
    outcomes = [(rule, *_evaluate(rule, report)) for rule in rules]
    for rule, status, detail in outcomes:
        report["rules"].append({"name": rule.name, "expression": rule.expression, "status": status})
        if status == "failed":
            summary = f"The acceptance rule is not met: {rule.name}"
            report["findings"].append({"scope": "cluster", "kind": CONFIG, "summary": summary, "evidence": []})
        elif status == "not_checked":
            summary = f"The acceptance rule could not be checked: {rule.name}: {detail}"
            next_test = "Make the rule give true or false on this report.json, then run again."
            report["open_questions"].append({"summary": summary, "next_test": next_test, "nodes": [], "evidence": []})
    report["verdict"] = verdict_of(report["findings"], report["verdict"] != FIT or bool(report["open_questions"]))


def _evaluate(rule: Rule, report: Mapping[str, Any]) -> tuple[str, str]:
    try:
        value = jmespath.search(rule.expression, report)
    except (ValueError, TypeError, RecursionError) as error:  # comparing text with a number is a bare TypeError
        return "not_checked", str(error)[:200]
    if not isinstance(value, bool):
        return "not_checked", f"it gave {'null' if value is None else repr(value)[:80]}, not true or false."
    return "passed" if value else "failed", ""
