"""Sends a workload's logs to its node's folder on the shared storage."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..base.errors import InputError
from ..base.fields import Object, dig, mapping_at
from ..logs.layout import (
    APP_LOG,
    CACHE,
    IN_CONTAINER,
    NODE_FOLDERS,
    PERF_DIR,
    RUNNING,
    TRAIN_LOG,
    WORK,
    absolute_folder,
    folder_name,
)
from .mindcluster import field_variable
from .pod_template import main_container_in

LOG_FOLDER = "npuops.ascend/log-folder"
VARIABLES = {
    "ASCEND_WORK_PATH": f"{IN_CONTAINER}/{WORK}",
    "ASCEND_CACHE_PATH": f"{IN_CONTAINER}/{CACHE}",
    "TRAIN_LOG_DIR": f"{IN_CONTAINER}/{TRAIN_LOG}",
}
_VOLUME, _PERF_VOLUME, _NODE_VARIABLE = "shared-logs", "ascend-perf", "NPU_NODE_NAME"
_KEYS = ("root", "nfs_server", "claim", "job", "perf_dir", "create")

# The shell stays the command's parent: were it replaced, the container would end before tee wrote the last lines.
# Its lock tells pruning that a silent workload still runs. A lock server that hangs must not delay it.
# Kubernetes rewrites "$$" and "$(NAME)" in a command, so neither appears here.
_CAPTURE = """\
log=$TRAIN_LOG_DIR/rank-all.txt lock=${TRAIN_LOG_DIR%/*}/LOCK
(cd "${TRAIN_LOG_DIR%/*}" && mkdir -p FOLDERS) && : >>"$log" >>"$lock" || {
  echo "Cannot write $log as user $UID. Give app_log a mode that allows it: see the role shared_logs." >&2; exit 73; }
rank_log() { local rank=$1; shift; "$@" 2>&1 | tee -a "$TRAIN_LOG_DIR/rank-$rank.txt"; return "${PIPESTATUS[0]}"; }
export -f rank_log
printf '== %s started at %(%FT%T%z)T\\n' "$HOSTNAME" -1 >>"$log"
exec 4<"$lock"; flock -sn 4 >/dev/null 2>&1 &
exec 3> >(trap '' TERM INT HUP QUIT; exec tee -a "$log")
copier=$!
(trap - INT QUIT; exec "$@") <&0 >&3 2>&1 3>&- 4<&- &
child=$! again=1
for signal in TERM INT HUP QUIT USR1 USR2; do trap "again=1; kill -s $signal $child 2>/dev/null" $signal; done
exec 3>&-
while [ "$again" ]; do again=; wait $child; code=$?; done
for _ in {1..200}; do kill -0 $copier 2>/dev/null || break; sleep 0.05; done
exit $code
""".replace("FOLDERS", " ".join(NODE_FOLDERS)).replace("LOCK", RUNNING)


@dataclass(frozen=True)
class Storage:
    job: str
    root: str | None
    nfs_server: str | None
    claim: str | None
    perf_dir: str | None
    create: bool  # whether the kubelet may make app_log

    @classmethod
    def parse(cls, given: Any, job: Any) -> Storage:
        """`given` is the option shared_logs: a dictionary, or just the root."""
        settings = _settings_in(given)
        root = settings.get("root") or None
        server = settings.get("nfs_server") or None
        claim = settings.get("claim") or None
        _require_one_place(root, server, claim)
        create = settings.get("create") or False
        if not isinstance(create, bool) or (create and (server or claim)):
            raise InputError("shared_logs.create is true or false, and only for a path on the nodes. Leave it out.")
        perf_dir = settings.get("perf_dir")
        if perf_dir is None and not server and not claim:
            perf_dir = PERF_DIR
        return cls(
            folder_name(settings.get("job") or job, "shared_logs.job"),
            root and absolute_folder(root, "shared_logs.root"),
            server and str(server),
            claim and str(claim),
            absolute_folder(perf_dir, "shared_logs.perf_dir") if perf_dir else None,
            create,
        )


def _settings_in(given: Any) -> Mapping[str, Any]:
    settings = {"root": given} if isinstance(given, str) else given
    if not isinstance(settings, Mapping) or set(settings) - set(_KEYS):
        raise InputError(f"shared_logs is the log root's path, or a dictionary of: {', '.join(_KEYS)}.")
    return settings


def _require_one_place(root: Any, server: Any, claim: Any) -> None:
    if bool(root) == bool(claim) or (claim and server):
        raise InputError("shared_logs needs root (with nfs_server for an export), or else claim. Give one of them.")


def capturing(command: Sequence[str]) -> list[str]:
    """The command with its output also appended to rank-all.txt."""
    return ["bash", "-c", _CAPTURE, "shared-logs", *command]


def wire_pod(template: Object, storage: Storage) -> None:
    """Change a pod, or a pod's template. One that is wired already stays as it is."""
    spec = template["spec"]
    if any(volume.get("name") == _VOLUME for volume in spec.get("volumes") or []):
        return
    container = main_container_in(spec)
    if not container.get("command") or not isinstance(container["command"], list):
        raise InputError(
            f"shared_logs must wrap the command of container {container.get('name')}, and cannot see the image's own. "
            "Give the container a command."
        )
    if any(str(mount.get("mountPath")).startswith(IN_CONTAINER) for mount in container.get("volumeMounts") or []):
        raise InputError(f"The container already mounts {IN_CONTAINER}. Remove that mount, or shared_logs.")
    folder = f"{APP_LOG}/{storage.job}" if storage.claim else storage.job
    volumes = [{"name": _VOLUME, **_source(storage)}]
    mounts = [{"name": _VOLUME, "mountPath": IN_CONTAINER, "subPathExpr": f"{folder}/$({_NODE_VARIABLE})"}]
    if storage.perf_dir:
        volumes.append({"name": _PERF_VOLUME, "hostPath": {"path": storage.perf_dir, "type": "DirectoryOrCreate"}})
        mounts.append({"name": _PERF_VOLUME, "mountPath": PERF_DIR})
    variables = [field_variable(_NODE_VARIABLE, "spec.nodeName")]
    variables += [{"name": name, "value": value} for name, value in VARIABLES.items()]
    own = [entry for entry in container.get("env") or [] if entry.get("name") not in (*VARIABLES, _NODE_VARIABLE)]
    container["env"] = variables + own
    container["command"] = capturing(container["command"])
    container["volumeMounts"] = (container.get("volumeMounts") or []) + mounts
    spec["volumes"] = (spec.get("volumes") or []) + volumes
    mapping_at(mapping_at(template, "metadata", "template"), "annotations", "metadata")[LOG_FOLDER] = storage.job


def log_folder_of(template: Mapping[str, Any]) -> str | None:
    return dig(template, "metadata", "annotations", LOG_FOLDER)


def log_root_of(template: Mapping[str, Any]) -> str | None:
    """Known only where it is a path on the nodes."""
    for volume in dig(template, "spec", "volumes") or []:
        if volume.get("name") == _VOLUME and "hostPath" in volume:
            return volume["hostPath"]["path"].rpartition("/")[0]
    return None


def advice_on_missing_path(pod: Mapping[str, Any], told: str) -> str:
    """`told` is the kubelet's event about a hostPath."""
    root = log_root_of(pod)
    if not root or f"{root}/{APP_LOG}" not in told:
        return "Mount the storage on that node, or correct the path."
    return (
        f"Either the folder {APP_LOG} has never been made, or that node does not have the storage mounted. The role "
        f"shared_logs makes it over SSH. With no SSH, run `mkdir -p -m 1777 {root}/{APP_LOG}` once on the storage, or "
        f"remove the job and give it shared_logs (train_job_shared_logs) as {{root: {root}, create: true}}."
    )


def _source(storage: Storage) -> Object:
    if storage.claim:
        return {"persistentVolumeClaim": {"claimName": storage.claim}}
    if storage.nfs_server:
        return {"nfs": {"server": storage.nfs_server, "path": f"{storage.root}/{APP_LOG}"}}
    # app_log exists only on the share, so a node that has not mounted it starts no pod.
    kind = "DirectoryOrCreate" if storage.create else "Directory"
    return {"hostPath": {"path": f"{storage.root}/{APP_LOG}", "type": kind}}
