"""The pod template of each part of a MindIE service."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Mapping

from ..base.fields import Object
from ..jobs.ascend import ASCEND_JOB, CONTAINER
from ..jobs.mindcluster import RANK_TABLE_DIR, RANK_TABLE_PREFIX, field_variable
from ..jobs.pod_template import add_volume, build_template
from ..logs.layout import IN_CONTAINER
from ..npu.hardware import A3, ACCELERATOR_TYPE, model_named
from .ranks import GLOBAL_KEY, GLOBAL_TABLE
from .release import CONTROLLER, COORDINATOR, SERVERS, Release

_FILES_DIR = "/mnt/configmap"
_FILES_DIGEST = "npuops.ascend/files"
# As in the vendor's manifests. Those give a server either 64Gi to 256Gi or all of 1000Gi. The lower request fits every
# node, and the higher limit every model.
SERVER_LIMITS = {"memory": "1000Gi"}
_REQUESTS_AND_LIMITS = {
    CONTROLLER: ({"cpu": "4", "memory": "2Gi"}, {"cpu": "8", "memory": "4Gi"}),
    COORDINATOR: ({"cpu": "16", "memory": "12Gi"}, {"cpu": "64", "memory": "16Gi"}),
    **dict.fromkeys(SERVERS, ({"cpu": "16", "memory": "64Gi"}, SERVER_LIMITS)),
}
_LOG_VARIABLES = {CONTROLLER: "CONTROLLER_LOG_CONFIG_PATH", COORDINATOR: "COORDINATOR_LOG_CONFIG_PATH"}
# A distributed pod runs many engines, on ports that boot.sh picks, and probe.sh knows only config.json's. This finds
# and calls them as the vendor's server_prestop.sh does, and asks each what probe.sh asks of one.
_ENGINES_READY = """\
cd "$MIES_INSTALL_PATH" || exit 1
export HSECEASY_PATH=$PWD/lib LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$PWD/lib
export MINDIE_UTILS_HTTP_CLIENT_CTL_CONFIG_FILE_PATH=$PWD/conf/http_client_ctl.json
ports=$(grep -ho '"managementPort" *: *[0-9]*' conf/config[0-9]*.json | grep -o '[0-9]*$') || exit 1
for port in $ports; do bin/http_client_ctl "$POD_IP" "$port" /v2/health/ready 4 0 || exit 1; done
"""
_ENGINES_TIMING = {"periodSeconds": 5, "timeoutSeconds": 30}


def probe_script(kind: str) -> str:
    """MindIE's own client, which has the certificates. The numbers are its timeout and its retries."""
    return f"$MIES_INSTALL_PATH/scripts/http_client_ctl/probe.sh {kind} 4 0"


def pod_template(options: Mapping[str, Any], release: Release, part: str, job_name: str, leads: bool) -> Object:
    model, own = model_named(options["hardware"]), options[part]
    first_port = release.config(CONTROLLER, "ms_controller.json").get("initial_dist_server_port", 10000)
    variables = {
        "MINDIE_USER_HOME_PATH": "/usr/local",
        "MIES_INSTALL_PATH": "/usr/local/Ascend/mindie/latest/mindie-service",
        **release.variables,
        "CONFIG_FROM_CONFIGMAP_PATH": _FILES_DIR,
        "GLOBAL_RANK_TABLE_FILE_PATH": f"{RANK_TABLE_DIR}/..data/{GLOBAL_KEY}",
        **(
            {"ROLE": part[0], "INITIAL_DP_SERVER_PORT": first_port}
            if part in SERVERS
            else {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
        ),
        **({_LOG_VARIABLES.get(part, "MINDIE_LOG_PATH"): f"{IN_CONTAINER}/mindie"} if options["shared_logs"] else {}),
        **(options["env"] or {}),
    }
    short = {
        "image": options["image"],
        "command": ["/bin/bash", f"{_FILES_DIR}/boot.sh"],
        "env": variables,
        "npus": own.get("npus"),
        "hardware": model.name,
        "targeting": options.get("targeting"),
        "node_selector": {"accelerator": f"huawei-{model.family.chip}", **(options["node_selector"] or {})},
        "tolerations": options["tolerations"],
        "image_pull_secrets": options["image_pull_secrets"],
        "one_pod_per_node": True,
    }
    template = build_template(short, CONTAINER, {ASCEND_JOB.job_label: job_name})
    spec, container = template["spec"], template["spec"]["containers"][0]
    if model.family is A3:
        spec["nodeSelector"].pop(ACCELERATOR_TYPE, None)
    spec.update(
        automountServiceAccountToken=False,
        securityContext={"fsGroup": 1001},
        terminationGracePeriodSeconds=60 if part in SERVERS else 10,
    )
    container["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    fields = {"POD_IP": "status.podIP", "POD_UID": "metadata.uid", "POD_NAMESPACE": "metadata.namespace"}
    container["env"] = [field_variable(name, path) for name, path in fields.items()] + container["env"]
    for side, amounts in zip(("requests", "limits"), _REQUESTS_AND_LIMITS[part]):
        resources = container.setdefault("resources", {}).setdefault(side, {})
        resources.update(amounts)
        if own.get("memory"):
            resources["memory"] = own["memory"]
    # Of an instance that is one engine across several nodes, only the first pod listens.
    if leads or part not in SERVERS or release.is_distributed(part):
        container.update(_probes(release, part))
    _mount_files(template, release, part)
    if part in SERVERS:
        _mount_config_map(spec, "rank-table", RANK_TABLE_PREFIX + job_name, f"{RANK_TABLE_DIR}/hccl")
        model_volume = {"name": "model", "hostPath": {"path": options["model_path"], "type": "Directory"}}
        add_volume(spec, model_volume, options["model_path"], readOnly=True)
        add_volume(
            spec,
            {"name": "hccn-conf", "hostPath": {"path": "/etc/hccn.conf", "type": "File"}},
            "/etc/hccn.conf",
            readOnly=True,
        )
    return template


def _probes(release: Release, part: str) -> Object:
    def probe(kind: str, **more: int) -> Object:
        return {
            "exec": {"command": ["bash", "-c", probe_script(kind)]},
            "periodSeconds": 5,
            "timeoutSeconds": 4,
            **more,
        }

    if part not in SERVERS:
        probes = {f"{kind}Probe": probe(kind) for kind in ("readiness", "liveness")}
        # They start only once every instance has its cards, which a long image pull delays.
        return {**probes, "startupProbe": probe("startup", failureThreshold=720)}
    # Readiness only: no probe may end a server that is loading its model.
    if release.is_distributed(part):
        return {"readinessProbe": {"exec": {"command": ["bash", "-c", _ENGINES_READY]}, **_ENGINES_TIMING}}
    return {"readinessProbe": probe("readiness")}


def _mount_files(template: Object, release: Release, part: str) -> None:
    spec, files = template["spec"], release.files_of(part)
    _mount_config_map(spec, GLOBAL_TABLE, GLOBAL_TABLE, RANK_TABLE_DIR)
    for file in files:
        mode = 0o640 if file.name.endswith(".json") else 0o550
        _mount_config_map(spec, file.config_map, file.config_map, f"{_FILES_DIR}/{file.name}", mode, subPath=file.name)
        if file.name == "server_prestop.sh":
            hook = {"exec": {"command": ["/bin/bash", f"{_FILES_DIR}/{file.name}"]}}
            spec["containers"][0]["lifecycle"] = {"preStop": hook}
    # A running pod never sees a change of these files, so one must show as a change of the pod.
    digest = hashlib.sha256(json.dumps(list(files.values())).encode()).hexdigest()[:16]
    template["metadata"]["annotations"] = {_FILES_DIGEST: digest}


def _mount_config_map(spec: Object, volume: str, name: str, path: str, mode: int = 0o640, **mount: str) -> None:
    add_volume(spec, {"name": volume, "configMap": {"name": name, "defaultMode": mode}}, path, **mount)
