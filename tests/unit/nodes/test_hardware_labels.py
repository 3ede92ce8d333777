import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.nodes.hardware_labels import identify, labels_for
from ansible_collections.npuops.ascend.plugins.module_utils.nodes.node import NpuNode


def node(labels=None, resource="huawei.com/Ascend910", count=0):
    metadata = {"name": "n", "labels": {"kubernetes.io/arch": "arm64", **(labels or {})}}
    return NpuNode.from_object({"metadata": metadata, "status": {"capacity": {resource: str(count)}}})


def facts(chip, count, server=None):
    return {"devices": [{"name": chip}] * count, "server_model": server}


@pytest.mark.parametrize(
    ("known", "accelerator", "accelerator_type", "usage"),
    [
        (facts("910B", 8), "huawei-Ascend910", "module", None),
        (facts("910B3", 8, "Atlas 800T A2"), "huawei-Ascend910", "module-910b-8", None),
        (facts("910B4", 8, "Atlas 800I A2"), "huawei-Ascend910", "module-910b-8", "infer"),
        (facts("910B2C", 16), "huawei-Ascend910", "module-910b-16", None),
        (facts("Ascend910", 16, "Atlas 800I A3"), "huawei-Ascend910", "module-a3-16", "infer"),
        (facts("Ascend910", 16, "Atlas 900 A3 SuperPoD"), "huawei-Ascend910", "module-a3-16-super-pod", None),
        (facts("310P3", 4), "huawei-Ascend310P", None, None),
    ],
)
def test_labels_from_a_nodes_facts(known, accelerator, accelerator_type, usage):
    expected = {
        "accelerator": accelerator,
        "accelerator-type": accelerator_type,
        "server-usage": usage,
        "host-arch": "huawei-arm",
        "workerselector": "dls-worker-node",
        "node-role.kubernetes.io/worker": "worker",
    }
    assert labels_for(node(), identify(node(), known), known) == {
        key: value for key, value in expected.items() if value
    }


@pytest.mark.parametrize(
    ("cluster", "known", "model"),
    [
        (node({"node.kubernetes.io/npu.chip.name": "910B2C"}, count=16), {"devices": None}, "a2-16"),
        (node({"node.kubernetes.io/npu.chip.name": "910B3"}, count=8), facts(None, 8), "a2"),
        (node(), {"devices": [{"name": "910B3"}] * 6 + [{"name": None}] * 2}, "a2"),
        (node(), {**facts("910A", 4), "model": "910"}, "910"),
        (
            node({"node.kubernetes.io/npu.chip.name": "Ascend910"}, count=16),
            facts("Ascend910", 16, "Atlas 900 A3"),
            "a3-super-pod",
        ),
        (node(resource="huawei.com/Ascend310P", count=2), {}, "310p"),
        (node({"accelerator-type": "module-a3-16-super-pod"}), facts("Ascend910", 16), "a3-super-pod"),
        (node({"accelerator-type": "module-910b-8"}), facts("910B3", 7), "a2"),
        (node({"accelerator-type": "module"}), facts("910B3", 8), "a2"),
        (node({"accelerator-type": "module-910b-8"}), facts("910B2C", 16), "a2-16"),
    ],
)
def test_a_label_stands_unless_the_chips_contradict_it(cluster, known, model):
    assert identify(cluster, known).name == model


@pytest.mark.parametrize(
    ("cluster", "known"),
    [
        (node(count=8), {}),
        (node(), facts("910B3", 7)),
        (node(), facts("Ascend960", 8)),
        (node({"accelerator-type": "card-910b-infer"}), facts("910B4", 8)),
        (node(), {"devices": [{"name": "910B3"}, {"name": "310P3"}]}),
    ],
)
def test_unknown_hardware_is_not_guessed(cluster, known):
    with pytest.raises(InputError):
        identify(cluster, known)
