from ansible_collections.npuops.ascend.plugins.module_utils.jobs.nodes import NpuNode
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.quarantine import (
    FAULTY,
    MARKS,
    plan_quarantine,
    retest_tolerations,
)


def cluster(**special):
    def node(name, marks=None, cordoned=False):
        notes = {} if marks is None else {FAULTY: marks}
        return NpuNode(name, {}, notes, [], True, cordoned, None, "huawei.com/Ascend910", 8, 8)

    return {name: node(name, **special.get(name, {})) for name in "abcdefghij"}


def test_the_share_counts_nodes_marked_earlier():
    plan = plan_quarantine(cluster(a={"marks": "taint"}), dict.fromkeys("bcd", "slow"), [], ["taint"], 0.2)
    assert (plan.marked, plan.over_limit) == (["b"], ["c", "d"])


def test_a_released_node_makes_room():
    plan = plan_quarantine(cluster(a={"marks": "cordon", "cordoned": True}), {"b": "slow"}, ["a", "c"], MARKS, 0.1)
    assert (plan.released, plan.marked, plan.wishes["a"].cordoned) == (["a"], ["b"], False)
    assert "c" not in plan.wishes


def test_someone_elses_cordon_is_never_claimed_lifted_or_tolerated():
    marking = plan_quarantine(cluster(a={"cordoned": True}), {"a": "slow"}, [], MARKS, 1).wishes["a"]
    nodes = cluster(a={"cordoned": True, "marks": marking.annotations[FAULTY]})
    assert plan_quarantine(nodes, {}, ["a"], MARKS, 1).wishes["a"].cordoned is None
    assert nodes["a"].obstacle(retest_tolerations(nodes["a"])) == "cordoned"
