"""What a job must say to get one kind of NPU node: the resource, the selector, and MindCluster's policy and ring."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Mapping, Sequence

from ..base.errors import InputError
from ..base.text import some
from ..nodes.node import NpuNode
from ..npu.hardware import (
    ACCELERATOR_TYPE,
    CHIP_NAME_LABEL,
    FIRST_GENERATION,
    INFERENCE_CARD_TYPE,
    MODEL_NAMES,
    MODELS,
    Model,
    model_named,
    model_of_type,
    nearest_model,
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


def rules_of(node: NpuNode) -> Model | None:
    """The model by whose rules the scheduler places pods on the node, even if it has lost cards."""
    return node.model or (nearest_model(node.family, node.capacity) if node.family else None)


def of_nodes(nodes: Sequence[NpuNode], model: Model | None, others: Sequence[NpuNode] = ()) -> Targeting:
    """For nodes of one kind. `others` are those that the job must keep off."""
    first = nodes[0]
    if not first.under_mindcluster:
        return Targeting(resource=first.resource, under_mindcluster=False)
    targeting = of_model(model) if model else Targeting()
    if first.annotations.get("cardType", "").endswith("-4p") and targeting.policy:  # cards that are linked in fours
        targeting = replace(targeting, policy=targeting.policy.replace("chip1-", "chip4-"))
    if first.labels.get(ACCELERATOR_TYPE) == INFERENCE_CARD_TYPE:
        targeting = replace(targeting, policy=None)
    super_pods = Counter(node.super_pod() for node in nodes if node.super_pod())
    return replace(
        targeting,
        resource=first.resource,
        selector=_selector(nodes, others),
        super_pod_sizes=tuple(super_pods.values()),
    )


def choose(nodes: Sequence[NpuNode], hardware: str | None, resource: str | None) -> Targeting | None:
    """Among the nodes that the user's selector leaves. None if none of them is of that hardware."""
    offering = [node for node in nodes if node.resource == resource or (node.capacity and not resource)]
    if not resource and offering and all(node.shared for node in offering):
        raise InputError(
            f"HAMi offers the cards of {some(node.name for node in offering)} in slices, so npus would not count "
            f"cards. To ask for slices, set resource to {offering[0].resource}."
        )
    offering = [node for node in offering if resource or not node.shared]
    named = known_model(hardware)
    chosen = _of_hardware(offering, hardware) if hardware else offering
    if not chosen:
        return None
    kinds = {_kind_of(node) for node in chosen}
    if len(kinds) > 1 and not named:
        raise InputError(
            f"The cluster has several kinds of NPU node: {some(sorted(kinds))}. Choose one with hardware or resource."
        )
    names = {node.name for node in chosen}
    others = [node for node in offering if node.name not in names and node.resource == chosen[0].resource]
    return of_nodes(chosen, named or rules_of(chosen[0]), others)


def model_of_policy(policy: str | None, resource: str) -> Model | None:
    """The model whose rules a schedule policy picks."""
    if policy == "chip4-node8" and resource == DEFAULT_RESOURCE:
        return model_named("910")
    for model in MODELS:
        own = model.super_pod_policy if model.in_super_pod else model.policy
        if policy and policy == own and model.resource == resource:
            return model
    return None


def _kind_of(node: NpuNode) -> str:
    model = rules_of(node) if node.under_mindcluster else None
    return model.name if model else node.resource


def _of_hardware(nodes: Sequence[NpuNode], hardware: str) -> list[NpuNode]:
    named = known_model(hardware)
    if named is None:
        return [node for node in nodes if node.labels.get(ACCELERATOR_TYPE) == hardware]
    exact = [node for node in nodes if rules_of(node) is named]
    # Without our label, the chips cannot tell a super-pod from single servers, or cards in slots from a module.
    alike = [
        node
        for node in nodes
        if node.family is named.family
        and named.npus in (None, node.capacity)
        and not model_of_type(node.labels.get(ACCELERATOR_TYPE))
    ]
    unnamed = [node for node in nodes if node.family is None and not node.under_mindcluster]
    return exact or alike or unnamed


def _selector(nodes: Sequence[NpuNode], others: Sequence[NpuNode]) -> dict[str, str]:
    """Schedulers before 7.3 ignore the policy, and need the `accelerator-type` that the nodes really carry."""
    types = Counter(node.labels.get(ACCELERATOR_TYPE) for node in nodes)
    labelled = [value for value, _count in types.most_common() if value]
    if labelled and (len(types) == 1 or all(node.needs_type_label for node in nodes)):
        return {ACCELERATOR_TYPE: labelled[0]}
    chips = {node.labels.get(CHIP_NAME_LABEL, "") for node in nodes}
    if others and len(chips) == 1 and "" not in chips:
        return {CHIP_NAME_LABEL: chips.pop()}
    return {}
