"""Copies a log with its secrets masked: whole, or its start and its end."""

from __future__ import annotations

from typing import IO, Callable

from ..base.secret.masking import Masker

_BLOCK = 1024**2
_CONTEXT = 20 * 1024  # read on both sides of a block, for secrets that reach into it
_GAP = b"\n[%d bytes left out]\n"


class Excerpt:
    def __init__(self, source: IO[bytes], size: int, masker: Masker | None, is_binary: bool) -> None:
        """Without a masker, the log has been masked already."""
        self._source, self._size, self._masker, self._is_binary = source, size, masker, is_binary

    def copy(self, target: IO[bytes], room: int, on_block: Callable[[int], None]) -> int:
        """Fills `target` with at most `room` bytes. Returns how many were left out."""
        budget = room
        while True:
            head_end, tail_start = self._cuts(budget)
            target.seek(0)
            target.truncate()
            self._copy(target, 0, head_end, on_block)
            if tail_start > head_end:
                target.write(_GAP % (tail_start - head_end))
            self._copy(target, tail_start, self._size, on_block)
            if target.tell() <= room or not budget:
                return tail_start - head_end
            # A mask can be longer than its secret.
            budget = min(budget, self._size) * room // target.tell()

    def _cuts(self, budget: int) -> tuple[int, int]:
        """The start says which card a rank has, and the end why it failed. A cut moves to a line's end nearby."""
        if self._size <= budget:
            return self._size, self._size
        kept = max(0, budget - len(_GAP % self._size))
        head_end = kept // 3
        tail_start = self._size - (kept - head_end)
        near = min(4096, head_end // 2)
        newline = self._read(head_end - near, head_end).rfind(b"\n")
        if newline >= 0:
            head_end -= near - newline
        return head_end, tail_start + self._read(tail_start, tail_start + near).find(b"\n") + 1

    def _copy(self, target: IO[bytes], start: int, end: int, on_block: Callable[[int], None]) -> None:
        for first in range(start, end, _BLOCK):
            last, offset = min(end, first + _BLOCK), max(0, first - _CONTEXT)
            if self._masker:
                data = self._read(offset, last + _CONTEXT)
                target.write(self._masker.mask(data, first - offset, last - offset, keep_length=self._is_binary))
            else:
                target.write(self._read(first, last))
            on_block(last - first)

    def _read(self, start: int, end: int) -> bytes:
        self._source.seek(start)
        return self._source.read(end - start)
