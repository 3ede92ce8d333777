"""Which of a cluster's nodes a job is for, and what it must ask for on them."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Sequence

from ..base.errors import InputError
from ..base.text import name_list
from ..jobs.targeting import Targeting, known_model, of_model
from ..npu.hardware import (
    ACCELERATOR_TYPE,
    CHIP_NAME_LABEL,
    INFERENCE_CARD_TYPE,
    Model,
    model_of_type,
    nearest_model,
)
from .node import NpuNode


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
    offering = _offering(nodes, resource)
    named = known_model(hardware)
    chosen = _of_hardware(offering, hardware) if hardware else offering
    if not chosen:
        return None
    kinds = {_kind_of(node) for node in chosen}
    if len(kinds) > 1 and not named:
        raise InputError(
            f"The cluster has several kinds of NPU node: {name_list(sorted(kinds))}. "
            "Choose one with hardware or resource."
        )
    names = {node.name for node in chosen}
    others = [node for node in offering if node.name not in names and node.resource == chosen[0].resource]
    return of_nodes(chosen, named or rules_of(chosen[0]), others)


def _kind_of(node: NpuNode) -> str:
    model = rules_of(node) if node.under_mindcluster else None
    return model.name if model else node.resource


def _offering(nodes: Sequence[NpuNode], resource: str | None) -> list[NpuNode]:
    """The nodes that offer this resource. If none is named, those that offer whole cards."""
    if resource:
        return [node for node in nodes if node.resource == resource]
    offering = [node for node in nodes if node.resource == resource or node.capacity]
    whole = [node for node in offering if not node.shared]
    if offering and not whole:
        raise InputError(
            f"HAMi offers the cards of {name_list(node.name for node in offering)} in slices, so npus would not count "
            f"cards. To ask for slices, set resource to {offering[0].resource}."
        )
    return whole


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
