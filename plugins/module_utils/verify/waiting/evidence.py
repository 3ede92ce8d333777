"""What is known about a job whose pods have no node, and the form of an answer."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Mapping, Sequence

from ...base.fields import Object, dig
from ...jobs.health import JobView
from .hosts import Host


class Outlook(enum.Enum):
    NEVER = "waiting cannot help"
    NEVER_IF_IT_LASTS = "a component seems to be down, or is only slow"
    TOO_FEW_NPUS = "it starts once NPUs are free"
    OPEN = "it may still start"


@dataclass(frozen=True)
class Cause:
    text: str
    outlook: Outlook = Outlook.OPEN
    about_nodes: bool = False  # a job that asked for fewer nodes might start
    by_node: Mapping[str, str] = field(default_factory=dict)  # a sentence for each node that stands in the way


@dataclass(frozen=True)
class Evidence:
    """A field that could not be read is empty, and `unread` holds its kind."""

    view: JobView
    job_events: Sequence[Object] = ()
    pod_group: Object | None = None
    pod_group_events: Sequence[Object] = ()
    queue: Object | None = None
    hosts: Sequence[Host] = ()
    other_groups: Sequence[Object] = ()
    missing_claims: Sequence[str] = ()
    faults: Mapping[str, str] = field(default_factory=dict)  # of switches and servers: a sentence by node
    unlisted: Sequence[str] = ()  # nodes for which the device plugin has published no list of cards
    unread: Sequence[str] = ()  # plurals, such as "nodes"

    @property
    def group_phase(self) -> str | None:
        return dig(self.pod_group, "status", "phase")

    @property
    def queue_name(self) -> str:
        return self.view.kind.queue(self.view.job) or "default"
