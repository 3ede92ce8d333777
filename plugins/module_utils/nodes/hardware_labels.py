"""Works out a node's model, and the labels that MindCluster needs on it."""

from __future__ import annotations

import re
from typing import Any, Mapping

from ..base.errors import InputError
from ..npu.hardware import (
    A3,
    ACCELERATOR_TYPE,
    INFERENCE_CARD_TYPE,
    Model,
    family_of_chip,
    model_named,
    model_of_node,
    model_of_type,
)
from .node import NpuNode

MANAGER_LABELS = {"masterselector": "dls-master-node"}
_WORKER_LABELS = {"workerselector": "dls-worker-node", "node-role.kubernetes.io/worker": "worker"}
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_ARCHITECTURES = {"arm64": "aarch64", "amd64": "x86_64"}
_HOST_ARCH = {"aarch64": "huawei-arm", "x86_64": "huawei-x86"}
# Servers that the vendor labels for inference. They carry the same chips as their training twins.
_INFERENCE_SERVER = re.compile(r"\b(800I A[23]|A200I A2)\b")


def architecture_of(node: NpuNode) -> str | None:
    named = node.labels.get("kubernetes.io/arch") or node.labels.get("beta.kubernetes.io/arch")
    return _ARCHITECTURES.get(named or "")


def identify(node: NpuNode, facts: Mapping[str, Any]) -> Model:
    """From the node's own `ansible_facts.npu` if it lists chips, or else from the device plugin's labels."""
    listed_chip = _chip_in(facts)
    chip: str | None
    if listed_chip:
        chip, count = listed_chip, len(facts["devices"])
    else:
        chip, count = node.chip_name, node.capacity
    if facts.get("model"):  # it also counts the chips that npu-smi has lost
        count = model_named(facts["model"]).npus or count
    family, labelled = family_of_chip(chip or ""), node.labels.get(ACCELERATOR_TYPE)
    if chip and family is None:
        raise InputError(f"its chip {chip} is not in the hardware table")
    if labelled == INFERENCE_CARD_TYPE:
        raise InputError(f"its label {ACCELERATOR_TYPE}={labelled} is not in the hardware table")
    family = family or node.chip_family
    is_super_pod_product = family is A3 and re.search(r"\b900 A3\b", facts.get("server_model") or "")
    if node.model and (labelled or not is_super_pod_product) and model_of_node(node.model, family, count) is node.model:
        return node.model
    if labelled and not model_of_type(labelled) and family is None:
        raise InputError(f"its label {ACCELERATOR_TYPE}={labelled} is the site's own, and nothing names its chips")
    if is_super_pod_product:
        return model_named("a3-super-pod")
    found = model_of_node(None, family, count)
    if found is None:
        told = f"no known server has {count} chips {chip}" if chip else "neither it nor the cluster names its chips"
        raise InputError(told)
    return found


def _chip_in(facts: Mapping[str, Any]) -> str | None:
    names = {device["name"] for device in facts.get("devices") or [] if device["name"]}
    if len(names) > 1:
        raise InputError(f"it has several kinds of chip: {', '.join(sorted(names))}")
    return names.pop() if names else None


def has_own_type(node: NpuNode) -> bool:
    """A site's jobs select by the value that it has invented, so that one stays."""
    return ACCELERATOR_TYPE in node.labels and model_of_type(node.labels[ACCELERATOR_TYPE]) is None


def labels_for(node: NpuNode, model: Model, facts: Mapping[str, Any]) -> dict[str, str]:
    labels = {**_WORKER_LABELS, "accelerator": f"huawei-{model.family.chip}"}
    architecture = architecture_of(node)
    if architecture:
        labels["host-arch"] = _HOST_ARCH[architecture]
    if model.accelerator_type and not has_own_type(node):
        labels[ACCELERATOR_TYPE] = model.accelerator_type
    if _INFERENCE_SERVER.search(facts.get("server_model") or ""):
        labels["server-usage"] = "infer"
    if any(key in node.labels for key in _CONTROL_PLANE):
        labels.update(MANAGER_LABELS)
    return labels
