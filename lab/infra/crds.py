"""Short CRDs for Volcano's and MindCluster's kinds. Like the vendors', they drop fields that they do not know."""

from __future__ import annotations

from pathlib import Path

import yaml

from lab.base.host import Json
from lab.infra.cluster import API_VERSIONS

VOLCANO_KINDS = ("jobs", "podgroups", "queues", "commands")

_TEXT, _NUMBER, _FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def _fields(texts: str = "", numbers: str = "", open_objects: str = "", **others: Json) -> Json:
    simple = ((texts, _TEXT), (numbers, _NUMBER), (open_objects, _ANYTHING))
    return {"type": "object", "properties": {name: kind for names, kind in simple for name in names.split()} | others}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _map(value: Json) -> Json:
    return {"type": "object", "additionalProperties": value}


_METADATA = _fields("name namespace", labels=_map(_TEXT), annotations=_map(_TEXT), finalizers=_list(_TEXT))
_TEMPLATE = _fields(open_objects="spec", metadata=_METADATA)
_POLICIES = _list(_fields("action event timeout", "exitCode", events=_list(_TEXT)))
_TASK = _fields(
    "name topologyPolicy",
    "replicas minAvailable maxRetry",
    template=_TEMPLATE,
    policies=_POLICIES,
    dependsOn=_fields("iteration", name=_list(_TEXT)),
)
_JOB = _fields(
    "queue schedulerName priorityClassName runningEstimate",
    "minAvailable minSuccess maxRetry ttlSecondsAfterFinished",
    tasks=_list(_TASK),
    policies=_POLICIES,
    plugins=_map(_list(_TEXT)),
    volumes=_list(_fields("mountPath volumeClaimName", open_objects="volumeClaim")),
)
_ASCEND_JOB = _fields(
    "schedulerName successPolicy",
    replicaSpecs=_map(_fields("restartPolicy", "replicas", template=_TEMPLATE)),
    runPolicy=_fields(
        "cleanPodPolicy",
        "activeDeadlineSeconds backoffLimit ttlSecondsAfterFinished",
        schedulingPolicy=_fields("queue priorityClass", "minAvailable", "minResources"),
    ),
)
_POD_GROUP = _fields("queue priorityClassName", "minMember", "minResources minTaskMember")
_QUEUE = _fields("parent", "weight", "capability guarantee", reclaimable=_FLAG)
_KINDS = {
    "jobs": ("Job", ["vcjob", "vj"], _fields(spec=_JOB, status=_ANYTHING)),
    "podgroups": ("PodGroup", ["pg"], _fields(spec=_POD_GROUP, status=_ANYTHING)),
    "queues": ("Queue", ["q"], _fields(spec=_QUEUE, status=_ANYTHING)),
    "commands": ("Command", [], _fields("action reason message", open_objects="target")),
    "ascendjobs": ("AscendJob", ["acjob"], _fields(spec=_ASCEND_JOB, status=_ANYTHING)),
}


def definitions(folder: str | None) -> dict[str, Json]:
    """By plural. Those in the folder's YAML files take the place of ours."""
    found = {plural: _definition(plural) for plural in _KINDS}
    for path in sorted(Path(folder).glob("*.yaml")) if folder else []:
        for crd in filter(None, yaml.safe_load_all(path.read_text())):
            found[crd["spec"]["names"]["plural"]] = {"metadata": {"name": crd["metadata"]["name"]}, "spec": crd["spec"]}
    return found


def _definition(plural: str) -> Json:
    kind, short_names, schema = _KINDS[plural]
    group, version = API_VERSIONS[plural].split("/")
    served: Json = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    if plural in ("jobs", "queues", "ascendjobs"):
        served["subresources"] = {"status": {}}
    return {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Cluster" if plural == "queues" else "Namespaced",
            "names": {"plural": plural, "singular": kind.lower(), "kind": kind, "shortNames": short_names},
            "versions": [served],
        },
    }
