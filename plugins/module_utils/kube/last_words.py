"""Reads a failing job's pods before its controller deletes them, for a later task of the playbook to collect."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import threading
from typing import Iterator

from ..errors import NpuOpsError
from ..jobs.kind import JobKind
from ..jobs.pods import container_statuses, is_leaving, is_owned, phase_of
from ..parallel import side_by_side
from .client import Client, Object
from .resources import PODS
from .watch import Selection, Watch

_AT_ONCE = 256  # a stream that is open outlives its pod, so as many as possible are opened at once
_MOST_SECONDS = 60  # to finish reading, once the wait has ended
_FOR_EVER = 366 * 86400
_POD = "pod.json"


@contextlib.contextmanager
def keeping_last_words(client: Client, kind: JobKind, job: Object, scratch: str | None) -> Iterator[None]:
    """While the caller waits for the job. Whatever fails here shows in the archive, as a pod whose log is missing."""
    if not scratch:
        yield
        return
    ended = threading.Event()

    def keep() -> None:
        metadata = job["metadata"]
        kept: set[tuple[str, bool]] = set()
        selection = Selection(PODS, metadata["namespace"], {"labelSelector": f"{kind.job_label}={metadata['name']}"})
        with contextlib.suppress(NpuOpsError, OSError), Watch(client, pods=selection) as watch:
            for _waited in watch.looks(_FOR_EVER):
                is_last_look = ended.is_set()
                pods = [pod for pod in watch.objects("pods") if is_owned(pod, job)]
                new = [pod for pod in pods if _moment(pod) not in kept and phase_of(pod) != "Pending"]
                if any(phase_of(pod) == "Failed" or is_leaving(pod) for pod in pods):
                    kept.update(map(_moment, new))
                    side_by_side(lambda pod: _keep_pod(client, pod, _folder_of(job, scratch)), new, _AT_ONCE)
                if is_last_look:
                    return

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    except NpuOpsError:
        ended.set()
        keeper.join(_MOST_SECONDS)
        raise
    finally:
        ended.set()


def kept_pods(job: Object, scratch: str | None) -> list[tuple[Object, str]]:
    """Each pod as it last was, and the folder that has a file <container>.log for each container that was read."""
    found = []
    for path in sorted(glob.glob(f"{glob.escape(_folder_of(job, scratch))}/*/{_POD}")) if scratch else []:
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
    os.makedirs(folder, 0o700, exist_ok=True)
    for status in reversed(container_statuses(pod)):  # init containers last
        path = f"{folder}/{status['name']}"
        with contextlib.suppress(NpuOpsError):
            with open(f"{path}.part", "wb") as file:
                client.save_log(metadata["namespace"], metadata["name"], status["name"], file)
            # Of a container that is being removed, the kubelet may serve an excuse in place of the log.
            if not os.path.exists(f"{path}.log") or os.path.getsize(f"{path}.part") > os.path.getsize(f"{path}.log"):
                os.replace(f"{path}.part", f"{path}.log")
    with open(f"{folder}/{_POD}.part", "w", encoding="utf-8") as text:
        json.dump(pod, text)
    os.replace(f"{folder}/{_POD}.part", f"{folder}/{_POD}")
