"""Work side by side in threads."""

from __future__ import annotations

import contextvars
import queue
import resource
import threading
from typing import Any, Callable, Iterable, Iterator, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def as_they_finish(
    work: Callable[[Item], Value],
    items: Iterable[Item],
    limit: int | None = None,
    on_quiet: Callable[[], None] | None = None,
) -> Iterator[tuple[int, Value]]:
    """Yield (position, result), with at most `limit` under way, calling `on_quiet` in each second without one.

    After an error nothing more starts, and it is raised once the work under way has ended, so that clean-up does not
    race with it. The threads are daemons, unlike those of concurrent.futures: Ctrl-C need not wait for a hung test.
    """
    waiting: queue.SimpleQueue[tuple[int, Item]] = queue.SimpleQueue()
    for entry in enumerate(items):
        waiting.put(entry)
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    errors: list[BaseException] = []
    abandoned = threading.Event()

    def serve() -> None:
        try:
            while not errors and not abandoned.is_set():
                position, item = waiting.get_nowait()
                finished.put((position, work(item)))
        except queue.Empty:
            pass
        except BaseException as error:
            errors.append(error)
        finished.put(None)

    workers = min(waiting.qsize(), limit or waiting.qsize())
    _allow_open_files(4 * workers + 256)
    try:
        for _number in range(workers):
            threading.Thread(target=contextvars.copy_context().run, args=(serve,), daemon=True).start()
        while workers:
            try:
                result = finished.get(timeout=1)
            except queue.Empty:
                if on_quiet:
                    on_quiet()
                continue
            if result is None:
                workers -= 1
            else:
                yield result
    finally:
        abandoned.set()
    if errors:
        raise errors[0]


def side_by_side(work: Callable[[Item], Value], items: Iterable[Item], limit: int | None = None) -> list[Value]:
    """Results in the order of the items."""
    return [value for _position, value in sorted(as_they_finish(work, items, limit), key=lambda done: done[0])]


def _allow_open_files(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
