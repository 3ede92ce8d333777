"""The nodes of a run: as they were asked for, and what has been learnt about them since."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.hccl.mpirun import Host
from ...module_utils.hccl.toolchain import Toolchain
from ...module_utils.npu.hardware import Family, family_named
from .topology import Node


@dataclass(frozen=True)
class Target:
    name: str  # in the report: the Kubernetes name with the volcano launcher, else the inventory's
    inventory_name: str
    address: str
    leaf: str | None
    npu_host: Mapping[str, str] = field(default_factory=dict)
    super_pod: str | None = None
    serial: str | None = None
    model: str | None = None


@dataclass
class Member:
    target: Target
    model: str = ""
    npus: tuple[int, ...] = ()  # as the report names them
    rank_ids: Mapping[int, int] = field(default_factory=dict)  # as the ranks number them, where that differs
    leaf: str | None = None
    super_pod: str | None = None
    serial: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # for the preflight
    tools_read: bool = False  # whether the facts come from the node's own NPU tools, and not only from a cluster
    in_container: bool = False  # whether its ranks run in one
    host: Host | None = None  # set once it can run a test
    toolchain: Toolchain = field(default_factory=Toolchain)
    left_out: str | None = None  # why it takes no part

    @classmethod
    def of(cls, target: Target) -> Member:
        return cls(target, target.model or "", leaf=target.leaf, super_pod=target.super_pod, serial=target.serial)

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def family(self) -> Family | None:
        return family_named(self.model)

    def as_node(self) -> Node:
        return Node(self.name, self.model or "unknown", self.npus, self.leaf, self.super_pod, self.serial)
