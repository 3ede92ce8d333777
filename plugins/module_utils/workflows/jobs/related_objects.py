"""Creates, updates and removes the objects that come with a job."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from ...base.fields import dig
from ...base.ownership import RUN_ID, marks, new_run_id
from ...jobs.bundle import CREATED_FOR, RELATED_OBJECTS, REMOVED_WITH_JOB, is_ours, with_labels
from ...jobs.diff import Change, as_json_patch, changes_between, stamped
from ...jobs.mindcluster import INITIALIZING, RANK_TABLE_KEY, RANK_TABLE_PREFIX
from ...kube.client import ApiError, Client, Object
from ...kube.resources import Resource

_HIDDEN = "(hidden)"


@dataclass(frozen=True)
class Step:
    """What one object needs. Check mode, the diff and the real change all read this."""

    resource: Resource
    wanted: Object | None  # None: delete
    live: Object | None  # None: create
    changes: Sequence[Change] = ()

    @property
    def needed(self) -> bool:
        return self.wanted is None or self.live is None or bool(self.changes)

    def diff(self) -> Object:
        found = self.wanted or self.live or {}
        header = f"{found['kind']} {found['metadata']['name']}"
        if self.wanted and self.live:
            before = {change.field: change.before for change in self.changes if change.before is not None}
            after = {change.field: change.after for change in self.changes if change.after is not None}
        else:
            live, wanted = self.live or {}, self.wanted or {}
            before = {key: live[key] for key in _content(live)}
            after = {key: wanted[key] for key in _content(wanted)}
        if found["kind"] == "Secret":
            before, after = dict.fromkeys(before, _HIDDEN), dict.fromkeys(after, f"{_HIDDEN}, new")
        return {"before_header": header, "after_header": header, "before": before, "after": after}


def plan_step(client: Client, wanted: Object, keep_rank_table: bool = True) -> Step:
    resource, metadata = _resource(client, wanted["apiVersion"], wanted["kind"]), dict(wanted["metadata"])
    if not resource.namespaced:
        metadata.pop("namespace", None)
    wanted = {**wanted, "metadata": metadata}
    live = client.get(resource, metadata.get("namespace"), metadata["name"])
    changes = changes_between(live, wanted) if live else []
    if keep_rank_table and wanted["kind"] == "ConfigMap" and metadata["name"].startswith(RANK_TABLE_PREFIX):
        # The cluster fills the table in, and a running job reads it.
        changes = [change for change in changes if change.path[:2] != ("data", RANK_TABLE_KEY)]
    return Step(resource, wanted, live, changes)


def plan_fresh_rank_table(client: Client, job: Object) -> list[Step]:
    """For a job that starts again from its own manifest: its new pods must not read the old ones' table."""
    metadata, resource = job["metadata"], _resource(client, "v1", "ConfigMap")
    name = RANK_TABLE_PREFIX + metadata["name"]
    listed = f"ConfigMap/{name}" in (dig(metadata, "annotations", RELATED_OBJECTS) or "").split(",")
    live = client.get(resource, metadata["namespace"], name) if listed else None
    if not live:
        return []
    identity = {"name": name, "namespace": metadata["namespace"]}
    wanted = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": identity, "data": {RANK_TABLE_KEY: INITIALIZING}}
    changes = [change for change in changes_between(live, wanted) if change.path[0] == "data"]
    return [Step(resource, wanted, live, changes)]


def plan_removals(client: Client, job: Object, keep: Sequence[Object] = ()) -> list[Step]:
    """The related objects that we created for this job, as the job itself lists them."""
    metadata, steps = job["metadata"], []
    kept = {f"{one['kind']}/{one['metadata']['name']}" for one in keep}
    for entry in (dig(metadata, "annotations", RELATED_OBJECTS) or "").split(","):
        kind, _slash, name = entry.partition("/")
        if kind in REMOVED_WITH_JOB and entry not in kept:
            resource = _resource(client, "v1", kind)
            live = client.get(resource, metadata["namespace"], name)
            if live and is_ours(live) and dig(live, "metadata", "labels", CREATED_FOR) == metadata["name"]:
                steps.append(Step(resource, None, live))
    return steps


def carry_out(client: Client, step: Step, job_name: str | None = None) -> Any:
    """Returns the object as it now is."""
    if step.wanted is None:
        return client.delete(step.resource, step.live or {})
    metadata = step.wanted["metadata"]
    if step.live is None:
        return create_marked(client, step.resource, step.wanted, {CREATED_FOR: job_name} if job_name else {})
    if not step.changes:
        return step.live
    patch = as_json_patch(step.live, step.wanted, step.changes)
    return client.patch(step.resource, metadata.get("namespace"), metadata["name"], patch)


def create_marked(client: Client, resource: Resource, wanted: Object, labels: dict[str, str]) -> Object:
    metadata = wanted["metadata"]
    run_id = dig(metadata, "labels", RUN_ID) or new_run_id()
    try:
        return client.create(
            resource, metadata.get("namespace"), with_labels(stamped(wanted), {**marks(run_id), **labels})
        )
    except ApiError as error:
        # A request whose answer was lost is sent again, and then meets its own work.
        live = client.get(resource, metadata.get("namespace"), metadata["name"]) if error.status == 409 else None
        if live and dig(live, "metadata", "labels", RUN_ID) == run_id:
            return live
        raise


def _resource(client: Client, api_version: str, kind: str) -> Resource:
    if api_version == "v1" and kind in REMOVED_WITH_JOB:
        return Resource("v1", f"{kind.lower()}s")
    return client.resource_of(api_version, kind)


def _content(found: Object) -> list[str]:
    return [key for key in found if key not in ("apiVersion", "kind", "metadata", "status")]
