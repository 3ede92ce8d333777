"""Kubernetes' rules for names and labels, checked before anything is sent."""

from __future__ import annotations

import re
from typing import Any, Mapping

from ..base.errors import InputError
from ..base.option_values import as_text

LONGEST_NAME = 63
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_LABEL_PART = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")


def require_dns_label(name: Any, what: str) -> None:
    if not isinstance(name, str) or len(name) > LONGEST_NAME or not re.fullmatch(_DNS_LABEL, name):
        raise InputError(
            f"{what} {name!r} is not a valid name. Use at most {LONGEST_NAME} lower-case letters, digits and hyphens, "
            "with no hyphen at either end."
        )


def require_object_name(name: Any, what: str) -> None:
    if not _is_subdomain(name):
        raise InputError(f"{what} {name!r} is not a valid name. Use lower-case letters, digits, hyphens and dots.")


def require_label_key(key: Any, option: str) -> None:
    prefix, slash, name = str(key).rpartition("/")
    if not _LABEL_PART.fullmatch(name) or (slash and not _is_subdomain(prefix)):
        raise InputError(
            f"{option}: {key!r} is not a valid key. Use up to 63 letters, digits, '-', '_' and '.', "
            "after an optional prefix such as example.com/."
        )


def label_value(value: Any, option: str) -> str:
    text = as_text(value, option)
    if text and not _LABEL_PART.fullmatch(text):
        raise InputError(
            f"{option}: {text!r} is not a valid label value. Use up to 63 letters, digits, '-', '_' and '.', "
            "starting and ending with a letter or digit."
        )
    return text


def parse_labels(labels: Mapping[Any, Any] | None, option: str) -> dict[str, str]:
    for key in labels or {}:
        require_label_key(key, option)
    return {
        str(key): label_value("" if value is None else value, f"{option}.{key}")
        for key, value in (labels or {}).items()
    }


def _is_subdomain(name: Any) -> bool:
    return isinstance(name, str) and len(name) <= 253 and bool(_SUBDOMAIN.fullmatch(name))
