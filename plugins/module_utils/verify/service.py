"""Checks of a MindIE service as a whole."""

from __future__ import annotations

from typing import Sequence

from ..base.fields import dig
from ..base.text import name_list
from ..jobs.health import JobView
from ..jobs.mindcluster import RANK_TABLE_PREFIX
from ..jobs.rank_table import entries
from ..mindie.ranks import (
    CONTROLLER_APP,
    COORDINATOR_APP,
    DEPLOY_SERVER,
    GLOBAL_TABLE,
    SERVER_APP,
    ConfigMaps,
    app_of,
    live_table,
    name_of,
)
from .checks import Check, blocked, judged

_ROLE_LABELS = (DEPLOY_SERVER, "grt-server/deploy-server")


def check_service(views: Sequence[JobView], config_maps: ConfigMaps | None, unread: str) -> list[Check]:
    """`config_maps` is None if `unread` says why."""
    if config_maps is None:
        return [blocked(name, unread) for name in ("service", "global_rank_table")]
    apps = {app_of(view.job) for view in views}
    problems = [f"no job is labelled app={app}" for app in (CONTROLLER_APP, COORDINATOR_APP) if app not in apps]
    roles = {}
    for name in (RANK_TABLE_PREFIX + name_of(view) for view in views if app_of(view.job) == SERVER_APP):
        roles[name] = next(
            filter(None, (dig(config_maps, name, "metadata", "labels", key) for key in _ROLE_LABELS)), None
        )
    problems += [f"{name} lacks the label {DEPLOY_SERVER}" for name, role in roles.items() if role is None]
    if not problems and len(set(roles.values())) < 2:
        problems.append("it needs both a prefill and a decode instance")
    return [
        judged("service", problems, f"A controller, a coordinator and {len(roles)} instances."),
        judged("global_rank_table", _table_problems(views, config_maps), "Complete, and lists exactly the pods."),
    ]


def _table_problems(views: Sequence[JobView], config_maps: ConfigMaps) -> list[str]:
    table = live_table(config_maps)
    if dig(table, "status") != "completed":
        return [f"{GLOBAL_TABLE} is {dig(table, 'status') or 'missing or unreadable'}, and every pod waits for it"]
    listed = {
        str(s.get("server_ip")) for group in entries(table, "server_group_list") for s in entries(group, "server_list")
    }
    pods = {pod["metadata"]["name"]: dig(pod, "status", "podIP") for view in views for pod in view.pods}
    missing, gone = [name for name, ip in pods.items() if ip not in listed], sorted(listed - set(pods.values()))
    return [
        f"{GLOBAL_TABLE} {verb} {name_list(names)}: deploy the service again to refresh it"
        for verb, names in (("lacks", missing), ("still lists", gone))
        if names
    ]
