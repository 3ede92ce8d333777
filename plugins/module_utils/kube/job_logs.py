"""Saves what the cluster knows of a job: its pods' logs, its events and its objects."""

from __future__ import annotations

import json
import os
from typing import Any, Sequence

from ..jobs.health import JobView
from ..jobs.pods import container_statuses, main_container
from ..logs.archive import POD_LOG
from ..logs.layout import TRAIN_LOG
from ..parallel import side_by_side
from .client import CONNECTIONS, ApiError, Client, Object
from .permissions import or_refusal
from .resources import EVENTS

_MOST_LINES = 200_000
_MOST_BYTES = 64 * 1024**2


def save_from_cluster(client: Client, views: Sequence[JobView], folder: str, has_console: set[str]) -> list[str]:
    """Returns what could not be saved. `has_console` are the nodes whose train_log came from the shared storage."""
    namespace, pods = views[0].job["metadata"]["namespace"], [pod for view in views for pod in view.pods]
    objects = [*(view.job for view in views), *pods]
    _save(folder, "objects.json", json.dumps(_without_copies(objects), indent=1, ensure_ascii=False))

    # A PodGroup is named after its job, and a pod that is gone still has events.
    names = {view.job["metadata"]["name"] for view in views}
    names |= {f"{view.job['metadata']['name']}-{view.job['metadata']['uid']}" for view in views}
    roles = {
        f"{view.job['metadata']['name']}-{role.name.lower()}" for view in views for role in view.kind.roles(view.job)
    }
    events, unread = or_refusal(lambda: client.list(EVENTS, namespace))
    lines = [
        f"{event.get('lastTimestamp') or event.get('eventTime')} {event.get('type')} {event.get('reason')} "
        f"{about.get('kind')}/{about.get('name')}: {event.get('message')}\n"
        for event, about in ((event, event.get("involvedObject") or {}) for event in events or [])
        if about.get("name") in names or str(about.get("name")).rpartition("-")[0] in roles
    ]
    if not unread:
        _save(folder, "events.txt", "".join(sorted(lines)))
    gaps = side_by_side(lambda pod: _save_logs(client, pod, folder, has_console), pods, CONNECTIONS // 2)
    return [f"events.txt: {unread}"] * bool(unread) + [gap for listed in gaps for gap in listed]


def _save_logs(client: Client, pod: Object, folder: str, has_console: set[str]) -> list[str]:
    name, node, gaps = pod["metadata"]["name"], pod["spec"].get("nodeName"), []
    if not container_statuses(pod):
        return [f"the log of {name}: it has not started"]
    for status in container_statuses(pod):
        for previous in ("false", "true") if status.get("restartCount") else ("false",):
            target = f"nodes/{node}/{POD_LOG}/{name}.{status['name']}{'.previous' * (previous == 'true')}.out"
            if node not in has_console and previous == "false" and status["name"] == main_container(pod):
                target = f"nodes/{node}/{TRAIN_LOG}/rank-all.{name}.txt"  # a name that ascend-fd reads
            query = {"previous": previous, "tailLines": _MOST_LINES, "limitBytes": _MOST_BYTES}
            try:
                log = client.logs(pod["metadata"]["namespace"], name, status["name"], **query)
            except ApiError as error:
                gaps.append(f"{target}: {error}")
                continue
            if _save(folder, target, log) >= _MOST_BYTES or log.count("\n") >= _MOST_LINES:
                gaps.append(f"{target}: all but {_MOST_LINES} lines or {_MOST_BYTES} bytes")
    return gaps


def _save(folder: str, name: str, text: str) -> int:
    path = os.path.join(folder, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        return file.write(text.encode("utf-8", "replace"))


def _without_copies(value: Any) -> Any:
    """Without annotations that repeat the manifest, and without variables' values, any of which may be a secret."""
    if isinstance(value, list):
        return [_without_copies(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: _without_copies(item) for key, item in value.items() if "applied" not in key}
    if isinstance(kept.get("env"), list):
        kept["env"] = [{key: item for key, item in entry.items() if key != "value"} for entry in kept["env"]]
    return kept
