"""What a job must say to get one kind of NPU node: the resource, the selector, and MindCluster's policy and ring."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Mapping, Sequence

from ..npu.hardware import (
    ACCELERATOR_TYPE,
    FIRST_GENERATION,
    MODEL_NAMES,
    MODELS,
    Model,
    model_named,
    model_of_type,
)
from ..npu.resource_names import DEFAULT_RESOURCE

LARGEST_SUPER_POD = 48  # nodes, by the scheduler's default


@dataclass(frozen=True)
class Targeting:
    resource: str = DEFAULT_RESOURCE
    selector: Mapping[str, str] = field(default_factory=dict)
    ring: str = FIRST_GENERATION.ring
    policy: str | None = None
    super_pod_policy: str | None = None  # takes the place of `policy` for a job with sp-block
    needs_block: bool = False
    block: int | None = None  # the sp-block that a live job already has
    super_pod_sizes: Sequence[int] = ()  # in nodes
    under_mindcluster: bool = True

    def default_block(self, replicas: int, npus: int) -> int:
        """The largest equal blocks that the super-pods have room for: traffic inside a block uses HCCS."""
        sizes = self.super_pod_sizes or [LARGEST_SUPER_POD] * replicas
        for nodes in range(min(replicas, LARGEST_SUPER_POD), 1, -1):
            if replicas % nodes == 0 and sum(size // nodes for size in sizes) >= replicas // nodes:
                return nodes * npus
        return npus


def targeting_in(options: Mapping[str, Any]) -> Targeting:
    """The one that was worked out from the cluster, or else what the option `hardware` alone says."""
    if options.get("targeting"):
        return options["targeting"]
    model = known_model(options.get("hardware"))
    targeting = of_model(model) if model else Targeting()
    return replace(targeting, resource=options.get("resource") or targeting.resource)


def known_model(hardware: str | None) -> Model | None:
    """None also for a site's own `accelerator-type`, which only its nodes can explain."""
    name = str(hardware).lower()
    return model_named(name) if name in MODEL_NAMES else model_of_type(name)


def of_model(model: Model) -> Targeting:
    return Targeting(
        resource=model.resource,
        selector={ACCELERATOR_TYPE: model.accelerator_type} if model.accelerator_type else {},
        ring=model.family.ring,
        policy=model.policy,
        super_pod_policy=model.super_pod_policy,
        needs_block=model.in_super_pod,
    )


def model_of_policy(policy: str | None, resource: str) -> Model | None:
    """The model whose rules a schedule policy picks."""
    if policy == "chip4-node8" and resource == DEFAULT_RESOURCE:
        return model_named("910")
    for model in MODELS:
        own = model.super_pod_policy if model.in_super_pod else model.policy
        if policy and policy == own and model.resource == resource:
            return model
    return None
