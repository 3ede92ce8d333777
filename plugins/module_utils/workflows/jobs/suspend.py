"""Suspends a kind of job that cannot be suspended: the job is deleted, and its manifest waits in a Secret."""

from __future__ import annotations

import base64
import json

from ...base.errors import InputError
from ...base.fields import dig
from ...jobs import states
from ...jobs.bundle import Bundle, is_ours, manifest_of
from ...jobs.kind import JobKind
from ...kube.client import Client, Object
from ...kube.permissions import if_allowed
from ...kube.resources import SECRETS
from .lifecycle import Plan, require_ours
from .prerequisites import resource_of
from .related_objects import Step, plan_step

# In a Secret, not a ConfigMap: the manifest's variables may hold credentials.
_KEY = "job.json"


def read_suspended(client: Client, namespace: str, name: str) -> tuple[Bundle | None, list[Step]]:
    """The suspended job, if there is one, and the step that forgets it."""
    secret = if_allowed(lambda: client.get(SECRETS, namespace, f"{name}-suspended"))
    if not secret or not is_ours(secret) or not dig(secret, "data", _KEY):
        return None, []
    return Bundle(json.loads(base64.b64decode(secret["data"][_KEY]))), [Step(SECRETS, None, secret)]


def plan_suspension(client: Client, kind: JobKind, live: Object | None, bundle: Bundle, force: bool) -> Plan:
    if live and kind.state(live) in states.ENDED:
        return Plan(kind, Step(resource_of(kind), manifest_of(live), live))
    if live:
        require_ours(kind, live, force, "suspend")
    metadata = bundle.job["metadata"]
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": f"{metadata['name']}-suspended", "namespace": metadata["namespace"]},
        "data": {_KEY: base64.b64encode(json.dumps(bundle.job, sort_keys=True).encode()).decode()},
    }
    first = [plan_step(client, one) for one in (*bundle.related, secret)]
    if first[-1].live and not is_ours(first[-1].live):
        raise InputError(
            f"The job's manifest would be kept in the Secret {metadata['name']}-suspended, which is somebody else's. "
            "Rename that Secret, or remove the job instead."
        )
    return Plan(kind, Step(resource_of(kind), None, live) if live else None, name=metadata["name"], first=first)
