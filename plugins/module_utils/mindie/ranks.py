"""The state of a service's jobs, and the global rank table that is merged from theirs."""

from __future__ import annotations

from typing import Mapping, Sequence

from ..base.fields import Object, dig
from ..jobs import states
from ..jobs.health import JobView
from ..jobs.mindcluster import RANK_TABLE_KEY, RANK_TABLE_PREFIX
from ..jobs.pods import is_leaving, is_ready, phase_of
from ..jobs.rank_table import entries, parse_object, table_problem

GLOBAL_TABLE = "global-ranktable"
GLOBAL_KEY = "global_ranktable.json"
UNMERGED = {"status": "initializing", "version": "1.0"}
DEPLOY_SERVER = "grt-group/deploy-server"
SERVER_APP, CONTROLLER_APP, COORDINATOR_APP = (f"mindie-ms-{part}" for part in ("server", "controller", "coordinator"))

ConfigMaps = Mapping[str, Object]  # by name


def name_of(view: JobView) -> str:
    return view.job["metadata"]["name"]


def app_of(job: Object) -> str | None:
    return dig(job, "metadata", "labels", "app")


def is_up(view: JobView) -> bool:
    """A standby controller or coordinator runs without being ready."""
    if view.state != states.ACTIVE:
        return False
    if app_of(view.job) == SERVER_APP:
        return view.ready
    running = [pod for pod in view.pods if phase_of(pod) == "Running" and not is_leaving(pod)]
    return len(running) == view.replicas and any(map(is_ready, running))


def gap_in(view: JobView, config_maps: ConfigMaps) -> str | None:
    """What this job still owes the global table."""
    if app_of(view.job) != SERVER_APP:
        known = [pod for pod in view.pods if dig(pod, "status", "podIP") and not is_leaving(pod)]
        return None if len(known) == view.replicas else "a pod has no address yet"
    name = RANK_TABLE_PREFIX + name_of(view)
    if name not in config_maps:
        return f"{name} does not exist"
    if len(view.pods) < view.replicas:
        return f"it has {len(view.pods)} of {view.replicas} pods"
    problem = table_problem(dig(config_maps[name], "data", RANK_TABLE_KEY), view.pods)
    return problem and f"{name} {problem}"


def merged_table(views: Sequence[JobView], config_maps: ConfigMaps) -> Object:
    """For jobs that have no gap. Group 0 is the coordinator, 1 the controller, then come prefill and decode."""
    servers = [view for view in views if app_of(view.job) == SERVER_APP]
    servers.sort(key=lambda view: ("-d" in name_of(view)[-6:], len(name_of(view)), name_of(view)))
    groups = [_server_group(at, config_maps[RANK_TABLE_PREFIX + name_of(view)]) for at, view in enumerate(servers, 2)]
    for group_id, app in (("1", CONTROLLER_APP), ("0", COORDINATOR_APP)):
        listed = [{"server_ip": p["status"]["podIP"]} for view in views if app_of(view.job) == app for p in view.pods]
        groups.append({"group_id": group_id, "server_count": str(len(listed)), "server_list": listed})
    return {"version": "1.0", "server_group_list": groups, "status": "completed"}


def live_table(config_maps: ConfigMaps) -> Object | None:
    return parse_object(dig(config_maps.get(GLOBAL_TABLE), "data", GLOBAL_KEY))


def _server_entry(server: Object) -> Object:
    devices = [{**device, "device_logical_id": str(at)} for at, device in enumerate(entries(server, "device"))]
    return {"server_id": server.get("server_id"), "server_ip": server.get("container_ip"), "device": devices}


def _server_group(group_id: int, config_map: Object) -> Object:
    table = parse_object(config_map["data"][RANK_TABLE_KEY]) or {}
    servers = [_server_entry(server) for server in entries(table, "server_list")]
    return {
        "group_id": str(group_id),
        "deploy_server": dig(config_map, "metadata", "labels", DEPLOY_SERVER),
        "server_count": str(len(servers)),
        "server_list": servers,
        **({"super_pod_list": table["super_pod_list"]} if "super_pod_list" in table else {}),
    }
