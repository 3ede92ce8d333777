"""Gathers the lines of one error on a console: its tracebacks, its exception and what CANN adds below."""

from __future__ import annotations

import re

from .cause import MOST_EXCERPT_LINES
from .clues import clues_in
from .evidence import Incident, Launch
from .origins import signature_of_exception
from .shapes import Form, Shape, codes_in
from .signatures import TIME_OUT, Role, Signature
from .speakers import process_of
from .stamps import moment_in

_MOST_LINES = 200
_SHOWN_FRAMES = 4  # lines, so two frames
_SHOWN_OF_A_WAIT = 6
_LONGEST_FRAME = 1000
# Ray and PyTorch's loader raise these for an exception of another process, which they print below.
_RELAYS = re.compile(r"RayTaskError|: Caught \w+ in |ProcessRaisedException")
# HCCL returns its time-out code for these too. As a report's first code, they say that the rank itself failed.
_OWN_UNDER_A_TIME_OUT = ("EL0001", "EZ1001")


class ErrorReport:
    def __init__(self, prefix: str, position: int, first_line: str) -> None:
        self.prefix, self.position, self.last_position = prefix, position, position
        self.is_in_frames = self.is_chained = self.has_exception = self.is_aside = False
        self.has_marker = False  # torch_npu's line with the pid
        self._tells_of_waiting = False  # in words, and not only by a return code
        self._first_line = first_line
        self._lines: list[str] = []
        self._frames: list[str] = []
        self._signature: Signature | None = None
        self._key = 0
        self._exception: int | None = None
        self._code: str | None = None
        self._last_frame = ""  # with its line of source
        self._origin: tuple[str, str] | None = None  # the exception that began it, and its last frame

    def begin_traceback(self) -> None:
        self.is_in_frames, self.is_chained = True, False

    def add_frame(self, message: str) -> None:
        self._last_frame = message if 'File "' in message else f"{self._last_frame[:_LONGEST_FRAME]}\n{message}"
        if self.is_in_frames:
            self._frames.append(message)
            del self._frames[:-_SHOWN_FRAMES]

    def add(self, message: str, shape: Shape, of_site: Signature | None) -> None:
        if len(self._lines) >= _MOST_LINES:
            return
        if self.is_in_frames or shape.form is Form.EXCEPTION:
            self._lines += self._frames
            self._frames, self.is_in_frames, self.has_exception = [], False, True
            self._exception = len(self._lines) if self._exception is None else self._exception
            if self._origin is None or _RELAYS.search(self._origin[0]):
                self._origin = message, self._last_frame
            self.is_in_frames = "RayTaskError" in message and "ray::" in message  # the worker's frames follow
        code, signatures = codes_in(message, shape)
        self._tells_of_waiting = self._tells_of_waiting or shape.signature is TIME_OUT
        if code in _OWN_UNDER_A_TIME_OUT and not (self._code or self._tells_of_waiting):
            self._signature = None if self._signature is TIME_OUT else self._signature
        self._code = self._code or code
        self.has_marker = self.has_marker or "(PID:" in message
        for signature in (of_site, shape.signature, *signatures):
            if signature and (self._signature is None or signature.order < self._signature.order):
                self._signature, self._key = signature, len(self._lines)
        self._lines.append(message)

    def as_incident(self, file: str, launch: Launch) -> Incident | None:
        # C++ gives its reason on the next line. Without one, the abort only ends the error above it.
        if self._signature is None and (self._origin is None or "terminate called" in self._lines[-1]):
            return None
        signature = self._signature or signature_of_exception(*(self._origin or ("", "")))
        key = self._key if self._signature else self._exception or 0
        text = "\n".join(self._lines)
        process = process_of(self.prefix, f"{self._first_line}\n{text}", launch)
        if signature.role is not Role.ECHO:
            process.clues = [(clue, file) for clue in clues_in(text)]
        shown = MOST_EXCERPT_LINES if signature.role in (Role.CAUSE, Role.BROAD) else _SHOWN_OF_A_WAIT
        first = max(0, min(key - shown // 2, len(self._lines) - shown))
        incident = Incident(process, signature, file, self._lines[first : first + shown], self._lines[key])
        incident.position, incident.code = self.position, self._code
        incident.time = moment_in(self._first_line) or moment_in(text)
        incident.is_fatal = self.has_exception and not self.is_aside
        process.incidents.append(incident)
        return incident

    @property
    def exception_line(self) -> str | None:
        return None if self._exception is None else self._lines[self._exception].strip()
