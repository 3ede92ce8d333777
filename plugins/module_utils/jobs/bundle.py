"""A job together with the objects that its manifest brings along, such as ConfigMaps and a Service."""

from __future__ import annotations

import base64
import copy
from dataclasses import dataclass
from typing import Any, Sequence

from ..base.errors import InputError
from ..base.fields import Object, dig, mapping_at
from ..base.option_values import as_text
from ..base.ownership import MANAGED_BY, MANAGER
from .diff import APPLIED
from .kind import JobKind
from .mindcluster import RANK_TABLE_PREFIX
from .names import require_dns_label, require_object_name
from .pod_template import text_labels

# On a job: its related objects, as Kind/name. On each of those: the job that it was created for.
RELATED_OBJECTS = "npuops.ascend/companions"
CREATED_FOR = "npuops.ascend/job"
# Others, such as a namespace, a queue or a claim, may hold data or serve other jobs, and so outlive this one.
REMOVED_WITH_JOB = ("ConfigMap", "Secret", "Service")


@dataclass(frozen=True)
class Bundle:
    job: Object
    related: Sequence[Object] = ()


def bundle_from(kind: JobKind, documents: Sequence[Any], name: str | None, namespace: str | None) -> Bundle:
    """Check the documents and complete the job. `name` and `namespace` replace the job's own."""
    written = [item for document in copy.deepcopy(documents) for item in _unlisted(document)]
    objects = [_checked(item) for item in written]
    jobs = [one for one in objects if (one["apiVersion"], one["kind"]) == (kind.api_version, kind.kind)]
    if len(jobs) != 1:
        raise InputError(
            f"The manifest holds {len(jobs)} objects of kind {kind.kind} in {kind.api_version}. Give just one."
        )
    job, metadata = jobs[0], jobs[0]["metadata"]
    written_namespace = metadata.get("namespace")
    written_name = metadata.get("name")
    metadata["name"] = name or written_name
    prefix = written[objects.index(job)]["metadata"].get("generateName")
    if prefix and not metadata["name"]:
        raise InputError(
            f"The job has generateName {prefix!r} and no name. A rerun needs a fixed name to find the job again. "
            "Give name, or metadata.name in its manifest."
        )
    metadata["namespace"] = namespace or written_namespace or "default"
    require_job_name(metadata["name"], metadata["namespace"])
    kind.complete(job)
    require_object_name(kind.queue(job), "The queue")
    if kind.priority_class(job):
        require_object_name(kind.priority_class(job), "The priority class")

    related = [one for one in objects if one is not job]
    _rename_rank_table(kind, job, related, written_name)
    for related_object in related:
        _complete_related(related_object, written_namespace, metadata["namespace"])
    _note_removable(metadata, related)
    # A namespace must exist before the things in it.
    return Bundle(job, sorted(related, key=lambda one: one["kind"] != "Namespace"))


def require_job_name(name: Any, namespace: Any) -> None:
    if not name:
        raise InputError("The job has no name. Give name, or metadata.name in its manifest.")
    require_object_name(name, "The job")
    require_dns_label(namespace, "The namespace")


def is_ours(found: Object) -> bool:
    return dig(found, "metadata", "labels", MANAGED_BY) == MANAGER


def with_labels(manifest: Object, labels: dict[str, str]) -> Object:
    metadata = manifest["metadata"]
    return {**manifest, "metadata": {**metadata, "labels": {**(metadata.get("labels") or {}), **labels}}}


def manifest_of(live: Object) -> Object:
    """A live object without what the server has added to its metadata, fit to be created again."""
    metadata = {key: live["metadata"][key] for key in ("name", "namespace", "labels") if key in live["metadata"]}
    notes = {key: value for key, value in (live["metadata"].get("annotations") or {}).items() if key != APPLIED}
    body = {key: value for key, value in live.items() if key != "status"}
    return {**body, "metadata": {**metadata, "annotations": notes}}


def as_applied(live: Object) -> Bundle:
    """A live job to be created again. It keeps its note, or what the server added would pass for the user's."""
    manifest, note = manifest_of(live), dig(live, "metadata", "annotations", APPLIED)
    manifest["metadata"]["annotations"].update({APPLIED: note} if note else {})
    return Bundle(manifest)


def _complete_related(related_object: Object, written_namespace: str | None, namespace: str) -> None:
    """An object that was written for the job's namespace moves with the job."""
    metadata = related_object["metadata"]
    require_object_name(metadata.get("name"), f"The {related_object['kind']}")
    if metadata.get("namespace") in (None, written_namespace):
        metadata["namespace"] = namespace
    _encode_data(related_object)


def _note_removable(job_metadata: Object, related: Sequence[Object]) -> None:
    removable = []
    for one in related:
        if one["kind"] in REMOVED_WITH_JOB and one["metadata"]["namespace"] == job_metadata["namespace"]:
            removable.append(f"{one['kind']}/{one['metadata']['name']}")
    if removable:
        mapping_at(job_metadata, "annotations", "metadata")[RELATED_OBJECTS] = ",".join(removable)


def _rename_rank_table(kind: JobKind, job: Object, related: Sequence[Object], written_name: Any) -> None:
    """The operator fills in only the ConfigMap that is named after the job."""
    old, new = f"{RANK_TABLE_PREFIX}{written_name}", RANK_TABLE_PREFIX + job["metadata"]["name"]
    naming = [one["metadata"] for one in related if one["kind"] == "ConfigMap"]
    naming += [
        volume.get("configMap") for role in kind.roles(job) for volume in dig(role.template, "spec", "volumes") or []
    ]
    for holder in naming:
        if dig(holder, "name") == old:
            holder["name"] = new


def _unlisted(document: Any) -> list[Any]:
    if isinstance(document, dict) and document.get("kind") == "List":
        document = document.get("items")
    return document if isinstance(document, list) else [document]


def _checked(document: Any) -> Object:
    if not isinstance(document, dict) or not all(isinstance(document.get(k), str) for k in ("apiVersion", "kind")):
        raise InputError("The manifest holds a document with no apiVersion or kind. Give Kubernetes objects only.")
    text_labels(mapping_at(document, "metadata", document["kind"]), f"{document['kind']}.metadata")
    return manifest_of(document)


def _encode_data(related_object: Object) -> None:
    """Write data as the server will store it, so that it can be compared."""
    where = related_object["kind"]
    if where == "ConfigMap" and related_object.get("data"):
        written = mapping_at(related_object, "data", where).items()
        related_object["data"] = {str(key): as_text(value, f"{where}.data.{key}") for key, value in written}
    if where == "Secret" and related_object.get("stringData"):
        for key, value in mapping_at(related_object, "stringData", where).items():
            if isinstance(value, (dict, list)):
                raise InputError(f"Secret.stringData.{key} must be text. Quote it.")
            mapping_at(related_object, "data", where)[key] = base64.b64encode(as_text(value, key).encode()).decode()
        del related_object["stringData"]
