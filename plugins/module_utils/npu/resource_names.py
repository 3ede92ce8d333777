"""The names under which device plugins offer NPUs to Kubernetes."""

from __future__ import annotations

import re

from ..base.errors import InputError

DEFAULT_RESOURCE = "huawei.com/Ascend910"
MINDCLUSTER_RESOURCES = (DEFAULT_RESOURCE, "huawei.com/Ascend310P", "huawei.com/Ascend310", "huawei.com/npu")
CCE_RESOURCES = ("huawei.com/ascend-1980", "huawei.com/ascend-310")
# These count whole cards.
NPU_RESOURCES = (*MINDCLUSTER_RESOURCES, *CCE_RESOURCES)
# These count slices of cards. HAMi's name for the 310P is MindCluster's, so only a node's annotation tells them apart.
HAMI_RESOURCE = re.compile(r"huawei\.com/Ascend910(A|B\d(-\d)?|C)")
_PART_OF_A_CARD = re.compile(r".*-(memory|core|\d+c(\.\w+)*)")
_RESOURCE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.ASCII)


def is_part_of_a_card(resource: str) -> bool:
    """Memory, cores, or one of MindCluster's virtual NPUs."""
    return bool(_PART_OF_A_CARD.fullmatch(resource))


def require_card_resource(resource: str | None) -> None:
    if not resource:
        return
    if not _RESOURCE_NAME.fullmatch(resource):
        raise InputError(f"resource is {resource!r}. Give the name from the nodes' capacity, such as huawei.com/npu.")
    if is_part_of_a_card(resource):
        raise InputError(f"resource is {resource}, which counts parts of a card. Give the one that counts whole cards.")
