"""Every object of a MindIE service, from its options."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from ..base.errors import InputError
from ..base.fields import Object, dig, mapping_at
from ..base.option_values import require_range
from ..jobs.ascend import ASCEND_JOB, WORKER
from ..jobs.bundle import Bundle, bundle_from, with_labels
from ..jobs.log_mounts import Storage, wire_pod
from ..jobs.mindcluster import FAULT_RETRIES, POLICY, RING, SP_BLOCK, rank_table_map, require_schedulable
from ..jobs.overlay import overlaid
from ..jobs.pod_template import check_template
from ..logs.layout import absolute_folder
from ..npu.hardware import A3, model_named
from .ranks import COORDINATOR_APP, DEPLOY_SERVER, GLOBAL_KEY, GLOBAL_TABLE, SERVER_APP, UNMERGED
from .release import CONTROLLER, COORDINATOR, DECODE, PREFILL, SERVERS, Release, read_release
from .templates import pod_template

JOB_ID = "jobID"
# Not the coordinator's own name: Kubernetes would then set a variable that the controller misreads.
SERVICE_NAME = "mindie-ms-coordinator-infer"
_INFERENCE_PORT = 1025
# As in the vendor's template: MindCluster moves an instance off a faulty card, however often that takes.
FAULT_LABELS = {"fault-scheduling": "force", FAULT_RETRIES: "10000"}


@dataclass(frozen=True)
class Service:
    job_id: str
    namespace: str
    common: Sequence[Object]  # what no single job owns
    bundles: Sequence[Bundle]  # servers first

    @property
    def job_names(self) -> set[str]:
        return {bundle.job["metadata"]["name"] for bundle in self.bundles}

    @property
    def namespace_manifest(self) -> Object:
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}

    @property
    def manifests(self) -> list[Object]:
        return [*self.common, *(one for bundle in self.bundles for one in (*bundle.related, bundle.job))]


def describe_service(given: Mapping[str, Any], namespace: str) -> Service:
    missing = [name for name in ("image", "model_path", "release_dir", "hardware") if not given[name]]
    if missing:
        raise InputError(f"A service needs {', '.join(missing)}. Give each.")
    model = model_named(given["hardware"])
    options = {**given, "model_path": absolute_folder(given["model_path"], "model_path")}
    for part in SERVERS:
        options[part] = own = {
            **given[part],
            "npus": model.npus if given[part]["npus"] is None else given[part]["npus"],
        }
        for key, most in (("instances", 1000), ("nodes", 1000), ("npus", 64)):
            require_range(own[key], f"{part}.{key}", 1, most)
        if own["memory"] is not None and not re.fullmatch(r"[1-9][0-9]{0,9}(\.[0-9]{1,3})?[MGT]i?", own["memory"]):
            raise InputError(f"{part}.memory is {own['memory']!r}. Give an amount with its unit, such as 512Gi.")
        if own["sp_block"] is not None and model.family is not A3:
            raise InputError(f"{part}.sp_block is for A3 hardware only. Leave it out.")
    for part in (CONTROLLER, COORDINATOR):
        require_range(options[part]["replicas"], f"{part}.replicas", 1, 1000)
    release = read_release(options["release_dir"], options["model_path"], model.family is A3, options["env"] or {})

    names = [(part, f"mindie-server-{part[0]}{at}") for part in SERVERS for at in range(options[part]["instances"])]
    names += [(part, f"mindie-ms-{part}") for part in (CONTROLLER, COORDINATOR)]
    bundles = [_bundle(options, release, part, name, namespace) for part, name in names]
    common = [_config_map(file.config_map, file.name, text) for file, text in release.texts.items()]
    common += [_config_map(GLOBAL_TABLE, GLOBAL_KEY, json.dumps(UNMERGED)), _front(options, release)]
    for one in common:
        one["metadata"]["namespace"] = namespace
    return Service(given["job_id"], namespace, [with_labels(one, {JOB_ID: given["job_id"]}) for one in common], bundles)


def _bundle(options: Mapping[str, Any], release: Release, part: str, name: str, namespace: str) -> Bundle:
    own, family = options[part], model_named(options["hardware"]).family
    identity = {JOB_ID: options["job_id"], RING: family.ring}
    labels = {**identity, "app": SERVER_APP if part in SERVERS else f"mindie-ms-{part}", "framework": "pytorch"}
    metadata: Object = {"name": name, "labels": dict(labels)}
    related, pods = [], own["nodes"] if part in SERVERS else own["replicas"]
    if part in SERVERS:
        role = {DEPLOY_SERVER: _deploy_server(release, part)}
        metadata["labels"].update({**role, **FAULT_LABELS})
        related.append(rank_table_map(name, {**identity, **role, "mx-consumer-cim": "true"}))
        if family is A3:
            metadata["annotations"] = {
                SP_BLOCK: str(pods * own["npus"] if own["sp_block"] is None else own["sp_block"])
            }
        elif options.get("targeting") and options["targeting"].policy:
            metadata["annotations"] = {POLICY: options["targeting"].policy}

    def template(leads: bool) -> Object:
        usual = overlaid(pod_template(options, release, part, name, leads), options["pod_template"])
        made = overlaid(usual, own["pod_template"])
        check_template(made, "pod_template")
        mapping_at(made["metadata"], "labels", "metadata").update(labels)
        return made

    roles = {"Master": (1, template(leads=True)), WORKER: (pods - 1, template(leads=False))}
    job = ASCEND_JOB.manifest(metadata, roles, "Always", options)
    bundle = bundle_from(ASCEND_JOB, [*related, job], None, namespace)
    require_schedulable(ASCEND_JOB, bundle.job)
    if options["shared_logs"]:
        for each in ASCEND_JOB.roles(bundle.job):
            wire_pod(each.template, Storage.parse(options["shared_logs"], options["job_id"]))
    return bundle


def _deploy_server(release: Release, part: str) -> str:
    """The vendor's rule: whether it is distributed, unless that would not tell prefill from decode."""
    if release.is_distributed(PREFILL) != release.is_distributed(DECODE):
        return str(int(release.is_distributed(part)))
    return "2" if part == PREFILL else "1"


def _config_map(name: str, key: str, text: str) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {key: text}}


def _front(options: Mapping[str, Any], release: Release) -> Object:
    configured = str(dig(release.config(COORDINATOR, "ms_coordinator.json"), "http_config", "predict_port"))
    port = {"name": "infer-http", "port": _INFERENCE_PORT, "protocol": "TCP"}
    port["targetPort"] = int(configured) if configured.isdecimal() else _INFERENCE_PORT
    if options["node_port"] is not None:
        require_range(options["node_port"], "node_port", 1, 65535)
        if options["service_type"] == "ClusterIP":
            raise InputError("A Service of type ClusterIP has no node_port. Leave one of them out.")
        port["nodePort"] = options["node_port"]
    spec = {
        "type": options["service_type"],
        "ports": [port],
        "selector": {"app": COORDINATOR_APP, JOB_ID: options["job_id"]},
    }
    metadata = {"name": SERVICE_NAME, "labels": {"app": COORDINATOR_APP}}
    return {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
