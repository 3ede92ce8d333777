"""What differs between the kinds of job. Creating, waiting and explaining are the same for all."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Mapping

from ..base.fields import Object
from . import states


@dataclass(frozen=True)
class Role:
    """Pods made from one template: a Volcano task, or a replica type."""

    name: str
    replicas: int
    template: Object
    least: int  # pods without which the role cannot start


class JobKind(ABC):
    api_version: str
    kind: str
    plural: str
    title: str
    controller: str  # what must be installed for this kind to run
    job_label: str  # on each pod, with the job's name
    changeable: str  # pattern of the paths that a live job lets us patch
    can_suspend = True
    # Types, as API version and plural, of which an object with the job's name makes its controller ignore the job.
    rivals: tuple[tuple[str, str], ...] = ()

    def title_of(self, job: Object) -> str:
        return f"{self.title} {job['metadata']['namespace']}/{job['metadata']['name']}"

    @abstractmethod
    def build(self, options: Mapping[str, Any]) -> list[Object]:
        """The job, and the objects that it needs, from short options."""

    @abstractmethod
    def complete(self, job: Object) -> None:
        """Check a manifest and write every default into it: the cluster may have no webhook that would."""

    @abstractmethod
    def roles(self, job: Object) -> list[Role]:
        """In rank order."""

    @abstractmethod
    def place_of(self, pod: Object) -> tuple[str, int]:
        """A pod's role, and its index in that role."""

    @abstractmethod
    def phase(self, job: Object) -> str | None:
        """In the controller's own words."""

    @abstractmethod
    def state(self, job: Object) -> states.JobState: ...

    @abstractmethod
    def queue(self, job: Object) -> str | None: ...

    @abstractmethod
    def priority_class(self, job: Object) -> str | None: ...

    @abstractmethod
    def survives_failed_pods(self, job: Object) -> bool:
        """Whether the job, by its own rules, goes on or tries again after a pod fails."""

    @abstractmethod
    def can_resume(self, job: Object) -> bool:
        """Whether a suspended job can go on as it is, rather than by being created anew."""
