"""What all stand-ins share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lab.base.instance import Instance, Settings
from lab.infra.cluster import Cluster

if TYPE_CHECKING:
    from lab.standins.nodes import Node


@dataclass
class World:
    instance: Instance
    cluster: Cluster
    base_image: str
    settings: Settings = field(default_factory=Settings)
    nodes: dict[str, Node] = field(default_factory=dict)
    groups_have_status: bool = False  # whether the PodGroup CRD has the subresource
