"""Finds the hardware for a job whose short options name none."""

from __future__ import annotations

from typing import Mapping

from ..errors import InputError
from ..jobs.kind import JobKind
from ..jobs.shape import dig
from ..npu.hardware import ACCELERATOR_TYPE, MODELS, model_of_type
from ..text import some
from .client import Client, Object
from .job_checks import if_allowed
from .nodes import read_nodes


def find_hardware(client: Client, kind: JobKind, selector: Mapping[str, str], live: Object | None) -> str | None:
    """The model for short options that name none. MindCluster's scheduler refuses 910B nodes to a job without it."""
    if ACCELERATOR_TYPE in selector:
        chosen = model_of_type(selector[ACCELERATOR_TYPE])
        return chosen.name if chosen else None
    for role in kind.roles(live) if live else []:
        chosen = model_of_type(dig(role.template, "spec", "nodeSelector", ACCELERATOR_TYPE))
        if chosen:
            return chosen.name
    nodes = [node for node in if_allowed(lambda: read_nodes(client), {}).values() if node.matches(selector)]
    # A model that was only inferred would put a label into the selector that its nodes do not carry.
    models = {
        node.model.name
        for node in nodes
        if node.capacity and node.model and node.model.accelerator_type == node.labels.get(ACCELERATOR_TYPE)
    }
    if live:  # it has no accelerator-type, and keeps none
        models &= {model.name for model in MODELS if not model.accelerator_type} if len(models) == 1 else set()
    if len(models) > 1:
        raise InputError(
            f"The cluster has several kinds of NPU node: {some(sorted(models))}. Choose one with hardware."
        )
    return models.pop() if models else None
