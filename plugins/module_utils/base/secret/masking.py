"""The one place where secrets are masked: in results, diffs, messages and archives."""

from __future__ import annotations

import base64
import json
import shlex
from typing import Any, Iterable, Iterator
from urllib.parse import quote

from .known import secret_places
from .names import is_no_value
from .patterns import Span, credential_spans

MASK = "********"
_SHORTEST = 4  # a shorter secret is masked only where a name marks it: it would blot out half of any text
_SHORTEST_INSIDE_A_WORD = 8
_FIRST_BYTES = 3
_MOST_SEARCHES = 500  # with more secrets, one slow pass beats a quick search for each
# A playbook works on with these, even if somebody's password is `train` or `default`.
_IDENTIFIERS = ("name", "namespace", "node", "state", "phase", "archive", "folder", "root")


class Masker:
    """Masks the known secrets, and whatever else looks like a credential."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._known = {spelling for secret in secrets for spelling in _spellings(secret)}
        self._lengths: dict[bytes, set[int]] = {}  # of the known ones, by their first bytes
        for secret in self._known:
            self._lengths.setdefault(secret[:_FIRST_BYTES], set()).add(len(secret))
        self._texts: dict[str, str] = {}

    def mask(self, data: bytes, start: int = 0, end: int | None = None, keep_length: bool = False) -> bytes:
        """data[start:end]. What lies around it shows the secrets that reach into it."""
        end = len(data) if end is None else end
        parts, done = [], start
        for first, last in sorted([*credential_spans(data), *self._known_spans(data)]):
            first, last = max(first, start), min(last, end)
            if last <= max(first, done):
                continue
            if keep_length:
                parts += [data[done:first], b"*" * (last - max(first, done))]
            elif first > done or not parts:
                parts += [data[done:first], MASK.encode()]
            done = last
        return b"".join([*parts, data[done:end]])

    def value(self, value: Any) -> Any:
        """A masked copy of a text, or of a result with all that is in it."""
        if isinstance(value, str):
            if value not in self._texts:
                self._texts[value] = self.mask(_encoded(value)).decode("utf-8", "surrogatepass")
            return self._texts[value]
        if isinstance(value, dict):
            copy: Any = {key: self._entry(key, item) for key, item in value.items()}
        elif isinstance(value, (list, tuple)):
            copy = [self.value(item) for item in value]
        else:
            return value
        for holder, key in secret_places(copy):
            holder[key] = MASK
        return copy

    def _entry(self, key: Any, item: Any) -> Any:
        return item if key in _IDENTIFIERS and isinstance(item, str) else self.value(item)

    def _known_spans(self, data: bytes) -> Iterator[Span]:
        found = self._look_up(data) if len(self._known) > _MOST_SEARCHES else self._search(data)
        for start, end in found:
            inside_word = data[max(0, start - 1) : start].isalnum() or data[end : end + 1].isalnum()
            if end - start >= _SHORTEST_INSIDE_A_WORD or not inside_word:
                yield start, end

    def _search(self, data: bytes) -> Iterator[Span]:
        for secret in self._known:
            start = data.find(secret)
            while start >= 0:
                yield start, start + len(secret)
                start = data.find(secret, start + len(secret))

    def _look_up(self, data: bytes) -> Iterator[Span]:
        for start in range(len(data)):
            for length in self._lengths.get(data[start : start + _FIRST_BYTES], ()):
                if data[start : start + length] in self._known:
                    yield start, start + length


def masked(value: Any, secrets: Iterable[str]) -> Any:
    return Masker(secrets).value(value)


def _spellings(secret: str) -> set[bytes]:
    """As programs print it. Kubernetes halves `$$` in a variable, so a manifest may hold it doubled."""
    if len(secret) < _SHORTEST or is_no_value(secret):
        return set()
    spellings = {secret.strip(), secret.replace("$", "$$")}
    for text in (secret, secret.replace("$$", "$")):
        quoted = (json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text), shlex.quote(f"{text} "))
        spellings.update(spelling[1:-1].rstrip(" ") for spelling in quoted)
        spellings.update((text, text.replace("'", "'\\''"), quote(_encoded(text), safe="")))
    if len(secret) >= _SHORTEST_INSIDE_A_WORD:
        spellings.add(base64.b64encode(_encoded(secret)).decode())
    if "\n" in secret.strip():  # a log may put its own prefix before each line of a key
        spellings.update(line.strip() for line in secret.splitlines()[:200] if len(line.strip()) >= 32)
    return {_encoded(spelling) for spelling in spellings if len(spelling.strip()) >= _FIRST_BYTES}


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
