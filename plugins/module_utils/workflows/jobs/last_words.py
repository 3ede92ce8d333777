"""Reads a failing job's pods before its controller deletes them, for a later task of the playbook to collect."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import threading
import time
from dataclasses import replace

from ...base.errors import NpuOpsError
from ...base.files import replacing
from ...base.parallel import side_by_side
from ...jobs.health import JobView
from ...jobs.pods import container_statuses, is_leaving, phase_of
from ...kube.client import Client, Object
from .wait import Goal

_AT_ONCE = 256  # a stream that is open outlives its pod, so as many as possible are opened at once
_MOST_SECONDS = 60  # to finish reading, once the wait has ended
_POD = "pod.json"


class LastWords:
    """Whatever fails here shows in the archive, as a pod whose log is missing."""

    def __init__(self, client: Client, scratch: str | None) -> None:
        self._client, self._scratch = client, scratch
        self._read: set[tuple[str, bool]] = set()
        self._readers: list[threading.Thread] = []

    def watching(self, goal: Goal) -> Goal:
        """The same goal, which also shows us each view of the job that the wait sees."""

        def reached(view: JobView) -> bool:
            if goal.reached(view):
                return True
            self._look(view)
            return False

        return replace(goal, reached=reached) if self._scratch and goal.needs_pods else goal

    def finish(self) -> None:
        deadline = time.monotonic() + _MOST_SECONDS
        for reader in self._readers:
            reader.join(max(0, deadline - time.monotonic()))

    def _look(self, view: JobView) -> None:
        if not any(phase_of(pod) == "Failed" or is_leaving(pod) for pod in view.pods):
            return
        pods = [pod for pod in view.pods if _moment(pod) not in self._read and phase_of(pod) != "Pending"]
        self._read.update(map(_moment, pods))
        top = _folder_of(view.job, self._scratch)

        def read() -> None:
            with contextlib.suppress(OSError):
                side_by_side(lambda pod: _keep_pod(self._client, pod, top), pods, _AT_ONCE)

        if pods:
            self._readers.append(threading.Thread(target=read, daemon=True))
            self._readers[-1].start()


def kept_pods(job: Object, scratch: str | None) -> list[tuple[Object, str]]:
    """Each pod as it last was, and the folder that has a file <container>.log for each container that was read."""
    if not scratch:
        return []
    found = []
    for path in sorted(glob.glob(f"{glob.escape(_folder_of(job, scratch))}/*/{_POD}")):
        with open(path, encoding="utf-8") as file:
            found.append((json.load(file), os.path.dirname(path)))
    return found


def _moment(pod: Object) -> tuple[str, bool]:
    """A pod is read again when it is deleted: its job may have run on long after another pod failed."""
    return pod["metadata"]["uid"], is_leaving(pod)


def _folder_of(job: Object, scratch: str | None) -> str:
    return f"{scratch}/npuops-last-words/{job['metadata']['uid']}"


def _keep_pod(client: Client, pod: Object, top: str) -> None:
    metadata = pod["metadata"]
    folder = f"{top}/{metadata['uid']}"
    part = f"{folder}/{threading.get_ident()}.part"  # both readings of a pod may be under way
    os.makedirs(folder, 0o700, exist_ok=True)
    for status in reversed(container_statuses(pod)):  # init containers last
        path = f"{folder}/{status['name']}.log"
        with contextlib.suppress(NpuOpsError), replacing(path, part) as draft:
            with open(draft.path, "wb") as file:
                client.save_log(metadata["namespace"], metadata["name"], status["name"], file)
            # Of a container that is being removed, the kubelet may serve an excuse in place of the log.
            draft.keep = not os.path.exists(path) or os.path.getsize(draft.path) > os.path.getsize(path)
    with replacing(f"{folder}/{_POD}", part) as draft, open(draft.path, "w", encoding="utf-8") as text:
        json.dump(pod, text)
