"""What each model of Ascend hardware needs. Every other part of the collection looks it up here."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Mapping, Sequence

from ..errors import InputError

ACCELERATOR_TYPE = "accelerator-type"
CHIP_NAME_LABEL = "node.kubernetes.io/npu.chip.name"
DEFAULT_RESOURCE = "huawei.com/Ascend910"
NPU_RESOURCES = (DEFAULT_RESOURCE, "huawei.com/Ascend310P", "huawei.com/Ascend310", "huawei.com/npu")
PCI_VENDOR = "19e5"
# Huawei's network and storage parts share the vendor id, so only these device ids are NPUs.
PCI_DEVICES = ("d100", "d105", "d500", "d801", "d802", "d803", "d806")


@dataclass(frozen=True)
class Family:
    """A generation of chips: what decides the software."""

    name: str
    chip: str  # as in `accelerator: huawei-<chip>` and the resource `huawei.com/<chip>`
    chip_names: str  # pattern of the name in `npu-smi info` and in the device plugin's label
    ring: str  # value of the job label `ring-controller.atlas`
    kernels: str  # the chip in the name of CANN's operator package
    mpich: str
    mpich_options: tuple[str, ...] = ()
    has_roce: bool = True


FIRST_GENERATION = Family("910", "Ascend910", r"910(A|B|ProA|ProB|PremiumA)", "ascend-910", "910", "3.2.1")
A2 = Family("A2", "Ascend910", r"910B\d\w*(-\d)?", "ascend-910b", "910b", "3.2.1")
A3 = Family("A3", "Ascend910", r"910(_93\d\d)?", "ascend-910b", "A3", "4.1.3", ("--with-device=ch3:nemesis",))
INFERENCE = Family("310P", "Ascend310P", r"310P\d?", "ascend-310P", "310p", "3.2.1", has_roce=False)
FAMILIES = (FIRST_GENERATION, A2, A3, INFERENCE)


@dataclass(frozen=True)
class Model:
    """A kind of server: what decides labels and scheduling."""

    name: str
    title: str
    family: Family
    accelerator_type: str | None
    npus: int | None  # None: cards in slots, any number
    pod_counts: tuple[int, ...]  # NPUs that the Ascend scheduler gives the pod of a one-pod job
    gang_counts: tuple[int, ...]  # and each pod of a larger job
    ring_size: int | None = None  # a smaller group must lie within one ring of this many cards

    @property
    def resource(self) -> str:
        return f"huawei.com/{self.family.chip}"


_TO_8 = tuple(range(1, 9))
_TO_64 = tuple(range(1, 65))
_EVEN = tuple(range(2, 17, 2))
_BOX16 = (*_TO_8, 10, 12, 14, 16)

MODELS = (
    Model("910", "Atlas 800 training", FIRST_GENERATION, "module", 8, (1, 2, 4, 8), (1, 2, 4, 8), ring_size=4),
    Model("910-half", "Atlas 800 training, 4 NPUs", FIRST_GENERATION, "half", 4, (1, 2, 4), (1, 2, 4), ring_size=4),
    Model("910-card", "Atlas 300T", FIRST_GENERATION, "card", None, _TO_8, _TO_8),
    Model("a2", "Atlas 800T A2, 800I A2, 900 A2", A2, "module-910b-8", 8, _TO_8, _TO_8),
    Model("a2-16", "Atlas 200T A2 Box16", A2, "module-910b-16", 16, _BOX16, _BOX16, ring_size=8),
    Model("a2-card", "Atlas 300T A2", A2, "card-910b-2", None, _TO_8, _TO_8),
    Model("a3", "Atlas 800T A3, 800I A3", A3, "module-a3-16", 16, (1, *_EVEN), _EVEN),
    Model("a3-super-pod", "Atlas 900 A3 SuperPoD", A3, "module-a3-16-super-pod", 16, (1, *_EVEN), (16,)),
    Model("310p", "Atlas 300I Duo, 300I Pro", INFERENCE, None, None, _TO_64, _TO_64),
)
MODEL_NAMES = [model.name for model in MODELS]


def model_named(name: str) -> Model:
    """A model by its own name or by its `accelerator-type`."""
    for model in MODELS:
        if str(name).lower() in (model.name, model.accelerator_type):
            return model
    raise InputError(f"Unknown hardware {name!r}. Choose one of: {', '.join(MODEL_NAMES)}.")


def model_of_type(accelerator_type: str | None) -> Model | None:
    return next((model for model in MODELS if accelerator_type and model.accelerator_type == accelerator_type), None)


def family_of_chip(chip_name: str) -> Family | None:
    """A bare `910B` is the first generation, `910B3` is A2, and A3 calls itself just `Ascend910`."""
    name = re.sub(r"^Ascend\s*", "", chip_name.strip())
    return next((family for family in FAMILIES if re.fullmatch(family.chip_names, name)), None)


def model_of_chips(chip_name: str, count: int) -> Model | None:
    """The server with this many such chips, or None where that would be a guess."""
    family = family_of_chip(chip_name)
    if family is INFERENCE:
        return model_named("310p")
    return next((model for model in MODELS if model.family is family and model.npus == count), None)


def model_of_labels(labels: Mapping[str, str], count: int) -> Model | None:
    """The model of a Kubernetes node, from its labels and its NPU capacity."""
    return model_of_type(labels.get(ACCELERATOR_TYPE)) or model_of_chips(labels.get(CHIP_NAME_LABEL, ""), count)


def allows_cards(model: Model | None, cards: Sequence[int]) -> bool:
    """Whether HCCL can use exactly these cards of a node. Unknown hardware gets the rules that all models share."""
    count, first = len(cards), min(cards)
    if count == 1:
        return True
    if model is None:
        return count & (count - 1) == 0 and first % count == 0 and sorted(cards) == list(range(first, first + count))
    if count not in model.pod_counts:
        return False
    if model.family is A3:
        return all(card ^ 1 in cards for card in cards)
    ring = model.ring_size
    if ring is None:
        return True
    if count <= ring:
        return len({card // ring for card in cards}) == 1
    return all((card + ring) % (2 * ring) in cards for card in cards)


def card_groups(model: Model | None, cards: Sequence[int], size: int) -> list[tuple[int, ...]]:
    """The cards cut into neighbouring groups of `size`, leaving out groups that the hardware refuses."""
    ordered = sorted(cards)
    groups = [tuple(ordered[start : start + size]) for start in range(0, len(ordered) - size + 1, size)]
    return [group for group in groups if allows_cards(model, group)]
