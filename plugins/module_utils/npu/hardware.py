"""What each model of Ascend hardware needs. Every other part of the collection looks it up here."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Sequence

from ..base.errors import InputError

ACCELERATOR_TYPE = "accelerator-type"
CHIP_NAME_LABEL = "node.kubernetes.io/npu.chip.name"
# The device plugin's own type for Atlas 300I A2 cards. They have A2's chips, but not its rules.
INFERENCE_CARD_TYPE = "card-910b-infer"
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
    joins_servers: bool = True  # HCCL can span several servers
    reduces: tuple[str, ...] = ()  # the types of its reducing collectives, beside COMMON_TYPES
    moves: tuple[str, ...] = ()  # and of the others


COMMON_TYPES = ("int8", "int32", "fp16", "fp32")
_WIDE_TYPES = ("uint8", "int16", "uint16", "uint32", "int64", "uint64", "fp64")
_NEMESIS = ("--with-device=ch3:nemesis",)

FIRST_GENERATION = Family(
    name="910",
    chip="Ascend910",
    chip_names=r"910(A|B|ProA|ProB|PremiumA)",
    ring="ascend-910",
    kernels="910",
    mpich="3.2.1",
    reduces=("int64",),
    moves=_WIDE_TYPES,
)
A2 = Family(
    name="A2",
    chip="Ascend910",
    chip_names=r"910B\d\w*(-\d)?",
    ring="ascend-910b",
    kernels="910b",
    mpich="3.2.1",
    reduces=("int16", "int64", "bfp16"),
    moves=(*_WIDE_TYPES, "bfp16"),
)
A3 = Family(
    name="A3",
    chip="Ascend910",
    chip_names=r"910(_93\d\d|C)?",
    ring="ascend-910b",
    kernels="A3",
    mpich="4.1.3",
    mpich_options=_NEMESIS,
    reduces=A2.reduces,
    moves=A2.moves,
)
ASCEND_950 = Family(
    name="950",
    chip="npu",
    chip_names=r"950(PR|DT)\w*",
    ring="ascend-npu",
    kernels="950",
    mpich="4.1.3",
    mpich_options=_NEMESIS,
    has_roce=False,
    reduces=(*A2.reduces, "uint64", "fp64"),
    moves=(*A2.moves, "hif8", "fp8e4m3", "fp8e5m2", "fp8e8m0"),
)
INFERENCE = Family(
    name="310P",
    chip="Ascend310P",
    chip_names=r"310P\d?",
    ring="ascend-310P",
    kernels="310p",
    mpich="3.2.1",
    has_roce=False,
    joins_servers=False,
    reduces=("int16",),
    moves=_WIDE_TYPES,
)
FAMILIES = (FIRST_GENERATION, A2, A3, ASCEND_950, INFERENCE)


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
    policy: str | None = None  # the schedule policy that takes any of its nodes
    super_pod_policy: str | None = None  # and the one that keeps a job's blocks inside super-pods
    in_super_pod: bool = False  # its label alone picks the rules for super-pods

    @property
    def resource(self) -> str:
        return f"huawei.com/{self.family.chip}"


_TO_8 = tuple(range(1, 9))
_TO_16 = tuple(range(1, 17))
_TO_64 = tuple(range(1, 65))
_EVEN = tuple(range(2, 17, 2))
_BOX16 = (*_TO_8, 10, 12, 14, 16)
_POWERS = (1, 2, 4, 8)

# Of several models with the same chips and count, the first is the one that is assumed.
# fmt: off
MODELS = (
    Model("910", "Atlas 800 training", FIRST_GENERATION, "module", 8, _POWERS, _POWERS, ring_size=4),
    Model("910-half", "Atlas 800 training, 4 NPUs", FIRST_GENERATION, "half", 4, (1, 2, 4), (1, 2, 4), ring_size=4,
          policy="chip4-node4"),
    Model("910-card", "Atlas 300T", FIRST_GENERATION, "card", None, _TO_8, _TO_8, policy="chip1-node2"),
    Model("a2", "Atlas 800T A2, 800I A2, 900 A2", A2, "module-910b-8", 8, _TO_8, _TO_8, policy="chip8-node8"),
    Model("a2-16", "Atlas 200T A2 Box16", A2, "module-910b-16", 16, _BOX16, _BOX16, ring_size=8,
          policy="chip8-node16"),
    Model("a2-card", "Atlas 300T A2", A2, "card-910b-2", None, _TO_8, _TO_8),
    Model("a3", "Atlas 800T A3, 800I A3", A3, "module-a3-16", 16, (1, *_EVEN), _EVEN,
          policy="chip2-node16", super_pod_policy="chip2-node16-sp"),
    Model("a3-super-pod", "Atlas 900 A3 SuperPoD", A3, "module-a3-16-super-pod", 16, (1, *_EVEN), (16,),
          policy="chip2-node16", super_pod_policy="chip2-node16-sp", in_super_pod=True),
    Model("a3-8", "Atlas 9000 A3 SuperPoD", A3, "module-a3-8-super-pod", 8, (1, 2, 4, 6, 8), (8,),
          policy="chip2-node8", super_pod_policy="chip2-node8-sp", in_super_pod=True),
    Model("950", "Atlas 850, 950", ASCEND_950, None, 8, _TO_8, _TO_8,
          policy="chip8-node8", super_pod_policy="chip8-node8-sp"),
    Model("950-card", "Atlas 350, 8 cards", ASCEND_950, None, 8, _TO_8, _TO_8, policy="chip1-node8"),
    Model("950-card-16", "Atlas 350, 16 cards", ASCEND_950, None, 16, _TO_16, _TO_16, policy="chip1-node16"),
    Model("310p", "Atlas 300I Duo, 300I Pro", INFERENCE, None, None, _TO_64, _TO_64),
)
# fmt: on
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
    return model_of_node(None, family_of_chip(chip_name), count)


def family_named(name: str) -> Family | None:
    """From what a report calls a node's model: a name from the table, or the name of its chips."""
    for model in MODELS:
        if name.lower() in (model.name, model.accelerator_type):
            return model.family
    return family_of_chip(name)


def is_same_model(one: str, other: str) -> bool:
    """One launcher calls a server a2, and another, which sees less of it, 910B3."""
    if one == other:
        return True
    if family_named(one) is None or family_named(one) is not family_named(other):
        return False
    sizes = [model.npus for model in MODELS for name in (one, other) if name.lower() == model.name]
    return len(set(sizes)) == 1


def model_of_node(labelled: Model | None, family: Family | None, count: int) -> Model | None:
    """The chips decide. A label can say more than they do, as for a super-pod or a server that has lost a card."""
    if labelled and family in (None, labelled.family) and count <= (labelled.npus or count):
        return labelled
    if family is INFERENCE:
        return model_named("310p")
    return next((model for model in MODELS if model.family is family and model.npus == count), None)


def nearest_model(family: Family, count: int) -> Model:
    """The smallest server of the family with room for so many chips, whose rules a server with fewer follows."""
    models = [model for model in MODELS if model.family is family]
    roomy = [model for model in models if model.npus and model.npus >= count and not model.in_super_pod]
    return min(roomy, key=lambda model: model.npus or 0, default=models[0])


def super_pod_id(written: object) -> str | None:
    """0 is an id. A negative number means none, and so does the same number printed without a sign."""
    text = str(written).strip()
    return str(int(text)) if re.fullmatch(r"[0-9]{1,10}", text) and int(text) < 2**31 else None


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
