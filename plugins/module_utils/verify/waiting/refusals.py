"""What MindCluster's scheduler plugin refuses for good: the job itself, or nodes that do not suit the job's rules."""

from __future__ import annotations

import re
from typing import Sequence

from ...base.text import counted, name_list
from .evidence import Cause, Outlook
from .hosts import Host
from .messages import Reason, reasons_in

_POLICY = "the annotation huawei.com/schedule_policy"
_COUNT_ADVICE = "Ask for a number of NPUs that this hardware allows."
_OF_THE_JOB = (
    (r"policyHandler is nil|^NotSupportPolicy", f"Name the hardware with a known accelerator-type, or {_POLICY}."),
    (r"label:ring-controller\.atlas|not right\(ascend-", "Set the label ring-controller.atlas for this hardware."),
    (
        r"sp-block\S* is (invalid|bigger|not mul?tiple)|sp-block.* should equal|multiple of sp-block",
        "Set sp-block to the NPUs of one logical super-pod: whole nodes, and a divisor of the job's total.",
    ),
    (
        r"req npu (num<\d+> )?is invalid|req npu not in|req npu num should|can request single npu|must be 2n"
        r"|job require npu|^InvalidResourceRequest",
        _COUNT_ADVICE,
    ),
    (r"^InvalidArgument", "Correct the job's annotations."),
)
_COUNT = re.compile(r"req npu num<(\d+)>|req npu: (\d+)")
_OWN_NAMES = re.compile(r"^\w+: (expected: )?|-?(job|task)<[^>]*> ?|\S+ validNPUJob fail by ")
_OTHER_TYPE = re.compile(r"label \[accelerator-type\] Failed, value is ([\w.-]+)")
_TOO_MANY_CARDS = re.compile(r"node npu top<\[([\d ]*)\]> is invalid")
_NO_SUPER_POD = re.compile(r"is not super-pod node")


def job_refusal(messages: Sequence[str]) -> Cause | None:
    for message in messages:
        for pattern, advice in _OF_THE_JOB:
            if re.search(pattern, message) and not reasons_in(message):
                quoted, count = _OWN_NAMES.sub("", message).strip(" ,."), _COUNT.search(message)
                if count:
                    quoted = f"{counted(int(count.group(1) or count.group(2)), 'NPU')} a pod is not allowed ({quoted})"
                return Cause(f"The scheduler refuses it: {quoted}. {advice}", Outlook.NEVER)
    return None


def is_by_rule(reason: Reason) -> bool:
    return any(pattern.search(reason.text) for pattern in (_OTHER_TYPE, _TOO_MANY_CARDS, _NO_SUPER_POD))


def is_barred(host: Host, reasons: Sequence[Reason]) -> bool:
    """Also a node that the scheduler did not judge, because it is full for now."""
    for reason in filter(is_by_rule, reasons):
        cards = _TOO_MANY_CARDS.search(reason.text)
        if host.name in reason.nodes or (cards and host.node.capacity >= len(cards.group(1).split())):
            return True
        if _OTHER_TYPE.search(reason.text) and host.node.labels.get("accelerator-type", "module") != "module":
            return True
    return False


def nodes_refusal(reasons: Sequence[Reason]) -> Cause:
    """`reasons` are all by rule."""
    named = sorted({node for reason in reasons for node in reason.nodes})
    count = sum(reason.count for reason in reasons)
    nodes = name_list(named, 4) if len(named) >= count else counted(count, "node")
    text = " ".join(reason.text for reason in reasons)
    types, cards = sorted(set(_OTHER_TYPE.findall(text))), _TOO_MANY_CARDS.search(text)
    if types:
        told = (
            f"its selector does not name accelerator-type={' or '.join(types)}, the label of {nodes} "
            f"(label [accelerator-type] Failed). Add `accelerator-type: {types[0]}` to the pods' nodeSelector."
        )
    elif cards:
        told = (
            f"the rules that it picks are for smaller nodes than {nodes} with {len(cards.group(1).split())} NPUs "
            f"(node npu top is invalid). Name the hardware with the nodes' accelerator-type, or {_POLICY}."
        )
    else:
        told = (
            f"it asks for a super-pod, and there is no superPodID on {nodes}. "
            f"Leave out sp-block, or set {_POLICY} to one without -sp."
        )
    return Cause(f"The scheduler refuses it: {told}", Outlook.NEVER, about_nodes=True)
