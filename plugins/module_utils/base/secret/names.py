"""Which names stand for a credential, in a manifest's variables and in a log alike."""

from __future__ import annotations

import functools
import re

# A name is sure to hold a credential, or does so only if its value looks like one.
SURE, MAYBE = "sure", "maybe"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ABOUT_ONE = ("file", "path", "dir", "name", "url", "len", "length", "ref", "type", "enabled", "policy", "stdin")
_KEY = re.compile(r"(api|access|private|secret|app|auth|license|encryption)key")
_ACCOUNTS = ("db", "mysql", "pg", "redis", "smtp", "ssh", "ftp", "user", "admin", "root", "proxy", "login", "registry")
_LOGINS = ("hf", "hub", "api", "auth", "access", "refresh", "session", "security", "bearer", "github", "gitlab")
_OF_A_MODEL = (
    "eos", "bos", "eod", "pad", "unk", "sep", "cls", "mask", "special", "stop", "start", "end", "image", "video",
    "per", "next", "first", "last", "new", "num", "max", "min", "input", "output", "prompt",
)  # fmt: skip
_HINT = re.compile(r"PASSW|(PASS|TOKEN)_|SECRET|CREDENTIAL|KEY$")
_NO_VALUE = ("", "none", "null", "nil", "true", "false")


@functools.lru_cache(maxsize=4096)
def kind_of(name: str) -> str | None:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT_ONE:
        return None
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if any(word.endswith(("password", "passwd", "passphrase")) for word in words) or _KEY.search("".join(words)):
        return SURE
    if any(word.endswith(("secret", "credential", "credentials")) for word in words):
        return SURE if before or name.isupper() else MAYBE
    if last.endswith("token"):
        return _kind_of_token(last[: -len("token")] or before, name.isupper())
    return _kind_of_short_word(last, before, name.isupper())


def _kind_of_token(before: str, in_capitals: bool) -> str | None:
    if before in _OF_A_MODEL:
        return None
    return SURE if before in _LOGINS or in_capitals else MAYBE


def _kind_of_short_word(last: str, before: str, in_capitals: bool) -> str | None:
    if last.endswith("pass") and (last[: -len("pass")] or before) in _ACCOUNTS:
        return SURE
    if last in ("pass", "sk", "ak"):
        if before and in_capitals:
            return SURE
        if before and last == "pass":  # such as forward_pass
            return None
        return MAYBE
    if last == "pwd":
        return SURE if before else MAYBE
    if last == "key" and in_capitals:
        return MAYBE
    return None


def is_no_value(value: str) -> bool:
    return value.lower() in _NO_VALUE or not value.strip("*")


def holds_secret(variable: str, value: object) -> bool:
    """For an environment variable, whose name says more than a word in a log does."""
    text = str(value)
    kinds = (kind_of(variable), kind_of(variable.upper()))
    if is_no_value(text) or variable == "PWD":
        return False
    if SURE in kinds:
        return True
    if MAYBE in kinds:
        return len(text) >= 8 or not (text.isalpha() or text.isdigit())
    is_about_one = variable.lower().rpartition("_")[2] in _ABOUT_ONE
    return bool(_HINT.search(variable.upper())) and not is_about_one and len(text) >= 8
