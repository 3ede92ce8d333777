"""Keeps a live copy of some objects by list and watch, and lets a caller wait for a change."""

from __future__ import annotations

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from typing import Any, Iterator, Mapping
from urllib.parse import urlencode

from ..base.errors import NpuOpsError
from .client import ApiError, Client, Object, lean
from .resources import Resource

_WATCH_SECONDS = 240
# A look may read a thousand pods. Looking all through a burst would starve the reader, and the server drops a slow one.
_LEAST_PAUSE, _LONGEST_PAUSE, _PAUSE_PER_LOOK = 0.03, 0.3, 5


@dataclass(frozen=True)
class Selection:
    resource: Resource
    namespace: str | None = None
    selectors: Mapping[str, str] = field(default_factory=dict)


class Watch:
    """`with Watch(client, pods=Selection(...)) as watch: for _ in watch.looks(60): watch.objects("pods")`."""

    def __init__(self, client: Client, **selections: Selection) -> None:
        self._client, self._selections = client, selections
        self._objects: dict[str, dict[str, Object]] = {}
        self._streams: dict[str, Any] = {}
        self._changed, self._closed = threading.Event(), threading.Event()
        self._failure: NpuOpsError | None = None

    def __enter__(self) -> Watch:
        versions = {key: self._list(key) for key in self._selections}
        for key, version in versions.items():
            threading.Thread(target=self._follow, args=(key, version), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        for stream in list(self._streams.values()):
            # Old urllib3 cannot interrupt a read. Its thread then ends with the next event, or with the process.
            with contextlib.suppress(Exception):
                stream.shutdown()

    def objects(self, key: str) -> list[Object]:
        if self._failure:
            raise self._failure
        return list(self._objects[key].values())

    def looks(self, timeout: float) -> Iterator[float]:
        """Yield the seconds waited: now, after every change, and each second, until the time is up."""
        started = time.monotonic()
        while True:
            self._changed.clear()
            looked = time.monotonic()
            yield looked - started
            pause = min(max(_LEAST_PAUSE, _PAUSE_PER_LOOK * (time.monotonic() - looked)), _LONGEST_PAUSE)
            left = started + timeout - time.monotonic()
            if left <= 0:
                return
            self._changed.wait(min(1, left))
            time.sleep(max(0, looked + pause - time.monotonic()))

    def _list(self, key: str) -> str:
        selection, found, version = self._selections[key], {}, ""
        for page in self._client.pages(selection.resource, selection.namespace, False, **selection.selectors):
            found.update({item["metadata"]["uid"]: lean(item) for item in page["items"] or []})
            version = page["metadata"]["resourceVersion"]
        self._objects[key] = found
        self._changed.set()
        return version

    def _follow(self, key: str, version: str | None) -> None:
        while not self._closed.is_set():
            try:
                version = self._read_events(key, version or self._list(key))
            except NpuOpsError as error:
                if not (isinstance(error, ApiError) and error.status == 410):
                    self._failure = error
                    self._changed.set()
                    return
                version = None
            self._closed.wait(0.1)

    def _read_events(self, key: str, version: str) -> str | None:
        """Apply events until the stream ends. Returns where to go on from, or None if only a new list can tell."""
        selection = self._selections[key]
        query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true", **selection.selectors}
        path = f"{selection.resource.path(selection.namespace)}?{urlencode(query)}&timeoutSeconds={_WATCH_SECONDS}"
        self._streams[key] = stream = self._client.retrying(
            lambda: self._client.send(
                "watch", selection.resource.name, "GET", path, preload_content=False, timeout=_WATCH_SECONDS + 30
            )
        )
        try:
            for event in _events(stream):
                if event["type"] == "ERROR" or self._closed.is_set():
                    return None
                changed = lean(event["object"])
                version = changed["metadata"]["resourceVersion"]
                if event["type"] == "DELETED":
                    self._objects[key].pop(changed["metadata"]["uid"], None)
                elif event["type"] != "BOOKMARK":
                    self._objects[key][changed["metadata"]["uid"]] = changed
                self._changed.set()
        finally:
            stream.close()
        return version


def _events(stream: Any) -> Iterator[Object]:
    pending = b""
    # However the stream breaks, the caller opens another from the last whole event.
    with contextlib.suppress(Exception):
        for chunk in stream.stream(65536):
            *lines, pending = (pending + chunk).split(b"\n")
            yield from (json.loads(line) for line in lines if line)
