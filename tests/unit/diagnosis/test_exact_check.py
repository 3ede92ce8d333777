import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.hccl.result import Outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.exact import ExactCheck
from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.terms import Settings
from lab.simulator.fabric import Traffic
from tests.support.simulated_reports import make_cluster
from tests.support.simulated_runs import SIZES, measure, run_search


def checked(count, faults=(), first_outcome=None, seconds=1e9):
    cluster = make_cluster(count, faults)
    conclusion = run_search(cluster).conclusion()
    check, rounds = ExactCheck(cluster.nodes, conclusion, Settings()), 0
    while tests := check.next_round(seconds):
        runs = [Traffic(test.nodes, test.npus, sizes=SIZES[-1:], datatype="int32") for test in tests]
        for test, outcome in zip(tests, measure(cluster.fabric, runs), strict=True):
            check.record(test, first_outcome if first_outcome and not rounds else outcome)
        rounds += 1
    check.add_to(conclusion)
    return conclusion, rounds


@pytest.mark.parametrize("count", [1, 2, 9])
def test_a_healthy_cluster_pays_one_round(count):
    conclusion, rounds = checked(count)
    assert (conclusion.verdict, rounds) == ("fit", 1)
    assert not any("exactly" in note for note in conclusion.not_covered)


@pytest.mark.parametrize(("count", "where"), [(1, None), (4, None), (4, "port"), (9, "port")])
def test_errors_too_slight_for_floats_are_traced_to_their_card(count, where):
    conclusion, _ = checked(count, [{"kind": "corrupt", "node": "node-0", "npu": 3, "where": where, "slight": True}])
    assert [(one.node, one.npu, one.kind) for one in conclusion.findings] == [("node-0", 3, "corrupt")]
    assert (conclusion.verdict, conclusion.statuses["node-0"]) == ("unfit", "faulty")


def test_a_wrong_result_that_does_not_come_again_rules_out_fit():
    conclusion, _ = checked(4, first_outcome=Outcome("check_failed", reason="Failed check."))
    assert (conclusion.verdict, conclusion.findings) == ("inconclusive", [])


@pytest.mark.parametrize("how", [{"first_outcome": Outcome("busy", reason="In use.")}, {"seconds": 0}])
def test_a_check_that_did_not_run_is_listed(how):
    assert "not checked exactly on 4 nodes" in checked(4, **how)[0].not_covered[-1]
