"""Finds credentials that nobody told us of, by what stands before them.

It reads gigabytes of logs, so each search starts with a literal, on a copy in lower case. Python sees only the hits.
"""

from __future__ import annotations

import re
from typing import Iterator, Tuple

from .names import SURE, is_no_value, kind_of

Span = Tuple[int, int]

_COLOUR = rb"(?:\x1b\[[0-9;]*m){0,3}"
_SEPARATOR = _COLOUR + rb"""\\?["']?\]?[ \t]{0,80}(?:=>[ \t]|=(?!=\s)|:(?!:)|\xef\xbc\x9a)[ \t]{0,80}""" + _COLOUR
# A quick look at the next byte first. A space alone counts only after a flag.
_NEXT = rb"""(?=[=:"'\\\]\x1b\xef \t])"""
_BEFORE_A_VALUE = _NEXT + rb"(?=" + _SEPARATOR + rb"|%s[ \t])"
# These stand in every line of a model's log, and would cost a step of Python each.
_OF_A_MODEL = rb"(?<![eb]os_token)(?<!pad_token)(?<!per_token)(?<!first_token)(?<!next_token)"
_NO_FIGURE = rb"(?!(?<=[ /]token)[=: ]{1,3}[0-9.]{1,7}[a-z]{0,2}[\s,;)])"
# The ends of the names that `kind_of` knows.
_NAME_ENDS = (
    re.compile(rb"p(?:ass(?:w(?:or)?d|phrase)[a-z0-9_]{0,20}|wd)" + _BEFORE_A_VALUE % b""),
    re.compile(rb"pass(?<!ward[_ ]pass)(?!(?<= pass):)" + _BEFORE_A_VALUE % rb"(?<=[-_]pass)"),
    re.compile(rb"cre(?:t[a-z0-9_]{0,20}|dentials?)" + _BEFORE_A_VALUE % b""),
    re.compile(rb"key(?<=[a-z_-]key)(?<!tilingkey)(?:_id)?" + _BEFORE_A_VALUE % b""),
    re.compile(rb"token" + _NEXT + _OF_A_MODEL + _NO_FIGURE + _BEFORE_A_VALUE % rb"(?<=[-_]token)"),
    re.compile(rb"k(?<=[as]k)(?<![a-z][as]k)" + _BEFORE_A_VALUE % rb"(?<=[-_][as]k)"),
)
_NAME = re.compile(rb"[A-Za-z0-9_-]{1,100}")  # matched backwards
_COLOUR_END = re.compile(rb"\x1b\[[0-9;]*m")
_SEPARATED = re.compile(_SEPARATOR)
_SPACES = re.compile(rb"[ \t]+(?=[^\s-])")
_PASSWORD_IN_CHINESE = re.compile("密码".encode() + _SEPARATOR)

_WORD = re.compile(rb"[^\s\0]*")
_LINE = re.compile(rb"[^\r\n\0]{0,4096}")
_NEXT_PAIR = re.compile(rb"""[ \t]+(?:["']?[\w.-]{1,64}["']?(?:=|: )|--\w)""")
_CLOSERS = re.compile(rb"[,;)\]}]*")
_QUOTED = {
    b'"': re.compile(rb'"(?:[^"\\\r\n]|\\.){0,8192}"'),
    b"'": re.compile(rb"'(?:[^'\\\r\n]|\\.){0,8192}'"),
    b'\\"': re.compile(rb'\\"(?:[^"\\\r\n]|\\\\\\.|\\[^"]){0,8192}\\"'),
}
_SHELL_WORD = re.compile(rb"""(?:'[^'\r\n]{0,8192}'(?:"'"|\\')?){1,99}""")
_PLAIN = re.compile(r"[A-Z]?[a-z]{1,19}[.,:;)]*|-?[0-9][0-9.,e+-]*[a-z/%]{0,4}[,;)]*|<.*>.?|[/\[({].*")
_NOT_A_LOGIN = re.compile(rb"(expected|unknown|unrecogni[sz]ed|illegal|per|next|first|last|special|generated)[ /]$")

_URL = re.compile(rb"""://[^\s/:@\[]{0,128}:(?![0-9]{1,5}[/"',?#])(\S{1,512})@(?!sha256:)""")
_AUTHORIZATION = re.compile(rb"authorization" + _SEPARATOR + rb"""\\?["']?(?:basic|bearer|token) +([^\s"'\\\0]+)""")
_BEARER = re.compile(rb"bearer +([a-z0-9._~+/=-]{8,})")
_KEY_MARK = re.compile(rb"-----(begin|end) [a-z0-9 ]{0,20}private key(?: block)?-----")
_KEY_LINES = re.compile(rb"(?:(?:\r?\n|\\n)[^\r\n\\]{0,200}?[a-z0-9+/=]{16}[a-z0-9+/=]{0,200}(?![^\r\n\\])){0,200}")
_BARE_KEY_LINES = re.compile(rb"\s*(?:[a-z0-9+/=]+\n\r?)?(?:[a-z0-9+/=]{16,}(?:\n\r?|$)){0,200}")  # backwards
_LONGEST_KEY = 16 * 1024
_MAY_HOLD_ONE = re.compile(rb"[=:\s\x80-\xff]")


def credential_spans(data: bytes) -> Iterator[Span]:
    """They may overlap, and come in no order."""
    if not _MAY_HOLD_ONE.search(data):
        return
    lower = data.lower()
    for pattern in _NAME_ENDS:
        found = pattern.search(lower)
        while found:
            span = _value_of_name(data, found.end())
            if span:
                yield span
            found = pattern.search(lower, span[1] if span else found.end())
    for needle, finder in ((b"@", _url_passwords), (b"\xe5\xaf\x86", _chinese), (b"private key", _private_keys)):
        if needle in lower:
            yield from finder(lower)
    if b"authorization" in lower:
        yield from (found.span(1) for found in _AUTHORIZATION.finditer(lower))
    if b"bearer " in lower:
        yield from (found.span(1) for found in _BEARER.finditer(lower) if _looks_secret(data[slice(*found.span(1))]))


def _value_of_name(data: bytes, name_end: int) -> Span | None:
    backwards = _NAME.match(data[max(0, name_end - 100) : name_end][::-1])
    name_start = name_end - (backwards.end() if backwards else 0)
    colour = _COLOUR_END.match(data, max(0, name_start - 2))
    name = data[colour.end() if colour else name_start : name_end].decode()
    kind = kind_of(name)
    if not kind:
        return None
    is_flag = name.startswith("--")
    separator = _SEPARATED.match(data, name_end) or (_SPACES.match(data, name_end) if is_flag else None)
    before = data[max(0, name_start - 40) : name_start]
    if not separator or (before.endswith(b"/") and name == "passwd"):
        return None
    start, end = _extent(data, separator.end(), before, separator.group())
    head = data[start : min(end, start + 100)]
    if is_no_value(head.rstrip(b",;)}").decode("latin-1")) and (head.rstrip(b",;)}") or not head):
        return None
    if kind != SURE:
        assigned = b"=" in separator.group() or is_flag
        if _NOT_A_LOGIN.search(before.lower()) or (name.lower() == "pass" and not assigned):
            return None
        if not _looks_secret(head.split(b" ")[0], assigned):
            return None
    return start, end


def _extent(data: bytes, start: int, before: bytes, separator: bytes) -> Span:
    """Where a value ends. When in doubt it is the longer reading: a password may hold any character."""
    word_end = _end(_WORD, data, start)
    has_quoted_name = b'"' in separator or b"'" in separator
    quote = b'\\"' if data.startswith(b'\\"', start) else data[start : start + 1]
    if quote in _QUOTED:
        end = _end(_QUOTED[quote], data, start)
        if quote == b"'" and not has_quoted_name:
            shell_end = _end(_SHELL_WORD, data, start)
            ends_cleanly = data[shell_end : shell_end + 1].isspace()
            end = shell_end if ends_cleanly and not _ends_word(data, end) else max(end, shell_end)
        if end == start:  # never closed
            return start, _end(_LINE, data, start)
        if has_quoted_name or _ends_word(data, end):
            return start + len(quote), end - len(quote)
        word_end = _end(_WORD, data, end)
    elif before.endswith((b'"', b"'")) and not has_quoted_name:  # 'NAME=a b', as `set -x` prints it
        closing = data.find(before[-1:], start, _end(_LINE, data, start))
        if closing >= word_end - 1 or (_ends_word(data, closing + 1) and closing >= 0):
            return start, max(closing, word_end - 1)
    return start, _rest_of_line(data, word_end) if _starts_line(before) and word_end > start else word_end


def _rest_of_line(data: bytes, start: int) -> int:
    """Up to the next name=value. Alone on its line, as in YAML or the output of env, a value may hold spaces."""
    end = _end(_LINE, data, start)
    pair = _NEXT_PAIR.search(data, start, end)
    return start + len(data[start : pair.start() if pair else end].rstrip())


def _starts_line(before: bytes) -> bool:
    rest = before.rstrip(b" \t")
    return not rest or rest.endswith((b"\n", b"\r"))


def _ends_word(data: bytes, position: int) -> bool:
    return _end(_CLOSERS, data, position) == _end(_WORD, data, position)


def _end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    found = pattern.match(data, start)
    return found.end() if found else start


def _looks_secret(value: bytes, assigned: bool = False) -> bool:
    text = value.decode("latin-1")
    if len(text) < 8 or not text[:8].isascii() or not text[:8].isprintable():
        return False
    return not _PLAIN.fullmatch(text) or (assigned and text.isalpha())


def _url_passwords(lower: bytes) -> Iterator[Span]:
    for found in _URL.finditer(lower):
        start, end = found.span(1)
        yield start, end
        # In a URL such as git's .../name@branch, the password alone may be this shorter one.
        shorter = lower.rfind(b"@", start, lower.find(b"/", start, end) + 1)
        if shorter > start:
            yield start, shorter


def _chinese(lower: bytes) -> Iterator[Span]:
    for found in _PASSWORD_IN_CHINESE.finditer(lower):
        if lower[found.end() : found.end() + 1].isascii():
            yield found.end(), _end(_WORD, lower, found.end())


def _private_keys(lower: bytes) -> Iterator[Span]:
    """A key that lacks its first or last line must not swallow the rest of the log."""
    marks = list(_KEY_MARK.finditer(lower))
    for position, mark in enumerate(marks):
        following = marks[position + 1] if position + 1 < len(marks) else None
        if mark.group(1) == b"end":
            backwards = lower[max(0, mark.start() - _LONGEST_KEY) : mark.start()][::-1]
            lines = backwards[: _end(_BARE_KEY_LINES, backwards, 0)].rstrip()
            yield mark.start() - len(lines), mark.end()
        elif following and following.group(1) == b"end" and following.start() - mark.end() < _LONGEST_KEY:
            yield mark.start(), following.end()
        else:
            yield mark.start(), _end(_KEY_LINES, lower, mark.end())
