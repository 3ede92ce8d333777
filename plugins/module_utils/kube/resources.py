"""The kinds of object that we use, and their addresses on the API server."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str
    namespaced: bool = True

    @property
    def name(self) -> str:
        """As kubectl and RBAC spell it."""
        group = self.api_version.rpartition("/")[0]
        return f"{self.plural}.{group}" if group else self.plural

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        parts = ["namespaces", namespace] if namespace and self.namespaced else []
        parts += [self.plural, name] if name else [self.plural]
        return "/".join([group_path(self.api_version), *(quote(part, safe="") for part in parts)])


def group_path(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


NODES = Resource("v1", "nodes", namespaced=False)
PODS = Resource("v1", "pods")
EVENTS = Resource("v1", "events")
CONFIG_MAPS = Resource("v1", "configmaps")
SECRETS = Resource("v1", "secrets")
PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "priorityclasses", namespaced=False)
ACCESS_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews", namespaced=False)
VOLCANO_JOBS = Resource("batch.volcano.sh/v1alpha1", "jobs")
POD_GROUPS = Resource("scheduling.volcano.sh/v1beta1", "podgroups")
QUEUES = Resource("scheduling.volcano.sh/v1beta1", "queues", namespaced=False)
COMMANDS = Resource("bus.volcano.sh/v1alpha1", "commands")
LEASES = Resource("coordination.k8s.io/v1", "leases")
