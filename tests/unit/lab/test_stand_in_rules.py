"""The lab's copy of the Ascend plugin's rules for jobs."""

import json
import re

import pytest

from lab.standins.volcano.ascend_rules import ASCEND_910, ASCEND_950, NpuJob

POLICY = "huawei.com/schedule_policy"


def refusals(pods, npus, selected=None, annotations=None, resource=ASCEND_910, is_new=False):
    spec = {"containers": [{"resources": {"limits": {resource: npus}}}]}
    spec["nodeSelector"] = {"accelerator-type": selected} if selected else {}
    pod = {"metadata": {"name": "j-worker-0", "annotations": {"volcano.sh/task-spec": "worker"}}, "spec": spec}
    metadata = {"namespace": "default", "name": "j", "annotations": annotations or {}}
    group = {"metadata": metadata, "spec": {"minResources": {resource: str(pods * npus)}}}
    return [refusal.message for refusal in NpuJob(group, [pod] * pods, is_new).refusals()]


@pytest.mark.parametrize(
    ("job", "told"),
    [
        ({"pods": 1, "npus": 3}, "req npu num<3> is invalid"),
        ({"pods": 1, "npus": 3, "is_new": True}, "should small than 8, and not in map[3:{} 5:{} 6:{} 7:{}]"),
        ({"pods": 1, "npus": 3, "selected": "module", "annotations": {POLICY: "chip8-node8"}}, None),
        ({"pods": 2, "npus": 8, "selected": "module-a3-16", "annotations": {"sp-block": "16"}}, "instead of 8"),
        ({"pods": 2, "npus": 8, "annotations": {"sp-block": "16", POLICY: "chip2-node16"}}, None),
        ({"pods": 2, "npus": 16, "selected": "module-a3-16-super-pod"}, "sp-block(0) is invalid"),
        ({"pods": 2, "npus": 16, "selected": "module-a3-16-super-pod", "is_new": True}, None),
        ({"pods": 64, "npus": 16, "annotations": {"sp-block": "1024"}}, "bigger than size of super-pod(48)"),
        ({"pods": 1, "npus": 3, "selected": "module-of-our-own"}, None),
        ({"pods": 1, "npus": 8, "resource": ASCEND_950}, "policyHandler is nil"),
        ({"pods": 2, "npus": 8, "resource": ASCEND_950, "annotations": {POLICY: "chip8-node8"}}, None),
        ({"pods": 1, "npus": 3, "resource": "huawei.com/ascend-1980"}, None),
    ],
)
def test_the_policy_beats_the_block_which_beats_the_selector(job, told):
    found = refusals(**job)
    assert told in found[0] if told else not found


def test_every_recorded_count_gets_the_real_answer(shared):
    def without_names(message):
        return re.sub(r"(job|task)<.*?>", "", message)

    recorded = json.loads((shared / "cases/volcano/mindcluster-7.3-npu-counts.json").read_text())
    for selected, answers in recorded.items():
        for shape, answer in answers.items():
            pods, npus = map(int, shape.split("x"))
            annotations = {"sp-block": str(pods * npus)} if selected.endswith("super-pod") else {}
            found = refusals(pods, npus, selected, annotations)
            assert without_names("".join(found[:1])) == without_names(answer or ""), (selected, shape)
