"""Faults that a run on all cards hides, and those that come and go."""

from dataclasses import replace

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.hccl.result import Outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.depths import DEEP, QUICK
from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.terms import Settings
from tests.support.scoring import place_of
from tests.support.simulated_clusters import Conditions, draw_cluster
from tests.support.simulated_reports import make_cluster
from tests.support.simulated_runs import run_search, trials_of

NOISY = {"noise": 0.02, "outliers": 0.02}
A3 = {"model": "a3", "npus": 16}
AT_DEEP = Settings(depth=DEEP)


def conclude(count, *faults, settings=None, interfere=None, **cluster):
    return run_search(make_cluster(count, faults, **cluster), settings, interfere).conclusion()


def places(conclusion):
    return {place_of(finding) for finding in conclusion.findings}


@pytest.mark.parametrize("port_test", [False, True])
@pytest.mark.parametrize(
    "layout", [{}, {"rails": True}, {**A3, "per_pod": 4}, {"constants": {"algorithm": "pipeline"}}]
)
def test_a_port_that_lost_a_sixth(port_test, layout):
    fault = {"kind": "slow", "node": "node-5", "npu": 3, "where": "port", "factor": 0.83}
    conclusion = conclude(12, fault, per_leaf=4, port_test=port_test, **layout, **NOISY)
    assert places(conclusion) == {("node-5", 3, "port")}
    assert conclusion.findings[0].confidence >= 0.99


@pytest.mark.parametrize("kind", ["slow", "dead"])
@pytest.mark.parametrize(
    ("model", "npus", "link"), [("a2", 8, (2, 7)), ("910", 8, (4, 6)), ("a2-16", 16, (9, 14)), ("a3", 16, (4, 5))]
)
def test_a_link_is_named_by_both_its_cards(kind, model, npus, link):
    fault = {"kind": kind, "node": "node-1", "npus": link, "factor": 0.8}
    assert places(conclude(6, fault, model=model, npus=npus, **NOISY)) == {("node-1", link, "inside")}


def test_a_rails_switch():
    fault = {"kind": "slow", "leaf": "leaf-1-5", "where": "switch", "factor": 0.8}
    assert places(conclude(12, fault, per_leaf=4, rails=True, **NOISY)) == {("leaf-1-5", None, "switch")}


def test_a_super_pods_switch():
    conclusion = conclude(12, {"kind": "slow", "super_pod": 1, "factor": 0.7}, per_leaf=6, per_pod=4, **A3, **NOISY)
    assert places(conclusion) == {("super-pod 1", None, "switch")}


def test_a_server_outside_the_super_pod_is_not_slow():
    conclusion = conclude(4, per_leaf=4, per_pod=3, **A3)
    assert (conclusion.verdict, conclusion.exercised["port"]) == ("fit", (64, 64))


@pytest.mark.parametrize("count", [1, 4])
def test_the_sibling_of_an_a3_chip_that_fails_inside_is_not_blamed_for_it(count):
    (finding,) = conclude(count, {"kind": "dead", "node": "node-0", "npu": 4, "where": "inside"}, **A3).findings
    assert 4 in (finding.npus or (finding.npu,))


@pytest.mark.parametrize("kind", ["slow", "stall", "dead", "corrupt"])
def test_deep_finds_a_port_that_is_bad_in_one_run_of_three(kind):
    """The port test checks no data, so it must not be the only one that is repeated."""
    fault = {"kind": kind, "node": "node-2", "npu": 6, "where": "port", "share": 1 / 3}
    runs = [conclude(8, fault, settings=AT_DEEP, per_leaf=4, port_test=True, seed=seed, **NOISY) for seed in range(5)]
    named = [(place_of(finding), finding.intermittent) for run in runs for finding in run.findings]
    assert "fit" not in [run.verdict for run in runs]
    assert {place for place, _is_intermittent in named} == {("node-2", 6, "port")}
    assert sum(bool(is_intermittent) for _place, is_intermittent in named) >= 4


@pytest.mark.parametrize("fault", [{"path": 2}, {"under_load": True}])
def test_only_deep_finds_a_bad_spine_path_or_an_uplink_that_is_slow_under_load(fault):
    fault = {"kind": "slow", "leaf": "leaf-2", "factor": 0.6, **fault}
    assert places(conclude(16, fault, settings=AT_DEEP, per_leaf=4, **NOISY)) == {("leaf-2", None, "uplink")}
    assert any("Only depth deep" in note for note in conclude(16, fault, per_leaf=4).not_covered)


@pytest.mark.parametrize("cap", [1, 6])
def test_deep_keeps_to_the_cap_on_tests_between_leaves(cap):
    search = run_search(make_cluster(8, per_leaf=4), Settings(depth=DEEP, max_cross_leaf_tests=cap))
    crossing = [trial.round for trial in trials_of(search) if search.topology.crossed_by(trial)]
    assert (max(map(crossing.count, crossing)), search.conclusion().verdict) == (cap, "fit")


@pytest.mark.parametrize("port_test", [False, True])
@pytest.mark.parametrize(("count", "per_leaf"), [(2, 2), (3, 3), (8, 4), (9, 9), (35, 7)])
def test_quick_takes_two_rounds_and_tests_every_port(count, per_leaf, port_test):
    conclusion = conclude(count, settings=Settings(depth=QUICK), per_leaf=per_leaf, port_test=port_test)
    assert (conclusion.verdict, conclusion.rounds, conclusion.exercised["port"]) == ("fit", 2, (8 * count,) * 2)


@pytest.mark.parametrize("leaf", [None, "leaf-O"])
@pytest.mark.parametrize("seed", range(10))
def test_a_missing_or_misspelt_leaf_blames_no_switch(leaf, seed):
    cluster = make_cluster(8, per_leaf=4, seed=seed, constants={"cross_leaf": 0.6}, **NOISY)
    cluster.nodes[1] = replace(cluster.nodes[1], leaf=leaf)
    assert run_search(cluster).conclusion().verdict == "fit"


def test_a_node_that_fails_three_runs_in_ten_is_never_fit_after_two_errors():
    verdicts = []
    for seed in range(40):
        search = run_search(make_cluster(8, [{"kind": "dead", "node": "node-3", "share": 0.3}], per_leaf=4, seed=seed))
        conclusion, errors = search.conclusion(), sum(seen.status == "failed" for seen in search.observed)
        assert {finding.node for finding in conclusion.findings} <= {"node-3"}
        assert conclusion.verdict != "fit" or (errors < 2 and len(conclusion.warnings) == errors)
        verdicts.append(conclusion.verdict)
    assert verdicts.count("fit") <= 4


def test_an_error_that_does_not_come_again_is_told():
    def once(_search, trial, _outcome):
        return Outcome("hccl_error", reason="EI0002") if trial.id == "r01-002" else None

    conclusion = conclude(4, interfere=once)
    assert conclusion.verdict == "fit" and "node-1" in conclusion.warnings[0] and "EI0002" in conclusion.warnings[0]


def test_ports_under_their_line_rate_are_a_warning_until_the_operator_sets_a_mark():
    slow = {"kind": "slow", "factor": 0.85}
    conclusion = conclude(4, slow, port_test=True)
    assert conclusion.verdict == "fit" and "32 ports reached less than 90% of the line rate" in conclusion.warnings[0]
    assert conclude(4, slow, port_test=True, settings=Settings(min_port_bandwidth=22)).verdict == "unfit"


def test_a_port_just_under_its_line_rate_is_a_finding_when_its_peers_are_faster():
    fault = {"kind": "slow", "node": "node-1", "npu": 0, "where": "port", "factor": 0.91}
    assert places(conclude(6, fault, port_test=True, noise=0.002)) == {("node-1", 0, "port")}


def test_a_fault_that_shows_in_one_collective_only():
    def slow_in_alltoall(_search, trial, outcome):
        if trial.collective != "alltoall" or "node-2" not in trial.nodes or len(trial.nodes) == 1:
            return None
        return replace(outcome, rows=tuple(replace(row, busbw=row.busbw / 2) for row in outcome.rows))

    conclusion = conclude(6, settings=Settings(collectives=["alltoall", "latency"]), interfere=slow_in_alltoall)
    assert [(one.node, "in alltoall" in one.summary) for one in conclusion.findings] == [("node-2", True)]


@pytest.mark.parametrize("npus", [(13,), (2, 3)])
def test_ports_that_spoil_data_are_found_inside_a_super_pod_though_the_port_test_passes(npus):
    fault = {"kind": "corrupt", "node": "node-1", "npus": npus, "where": "port"}
    conclusion = conclude(8, fault, per_leaf=4, per_pod=8, port_test=True, **A3)
    assert places(conclusion) == {("node-1", npu, "port") for npu in npus}


@pytest.mark.parametrize("seed", range(3))
def test_our_own_load_on_unknown_uplinks_blames_nobody(seed):
    constants = {"oversubscription": 4, "paths": 4}
    layout = {"per_leaf": 3, "per_pod": 4, "tell_leaves": False, "port_test": True, "constants": constants}
    assert conclude(14, seed=seed, **layout, **A3, **NOISY).findings == []


@pytest.mark.parametrize(("per_leaf", "verdict"), [(6, "unfit"), (None, "inconclusive")])
def test_a_node_that_is_slow_only_with_all_its_ports_is_blamed_only_where_no_uplink_could_be_the_cause(
    per_leaf, verdict
):
    def slow_with_all_ports(_search, trial, outcome):
        if "node-2" not in trial.nodes or len(trial.nodes) != 2 or len(trial.npus) != 8:
            return None
        return replace(outcome, rows=tuple(replace(row, busbw=row.busbw / 2) for row in outcome.rows))

    conclusion = conclude(6, per_leaf=per_leaf, interfere=slow_with_all_ports)
    assert conclusion.verdict == verdict
    assert [name for name, status in conclusion.statuses.items() if status != "healthy"] == ["node-2"]


def test_several_dead_ports_in_a_large_cluster_are_not_a_fault_of_the_whole_cluster():
    nodes = [f"node-{number}" for number in range(3, 256, 21)]
    faults = [{"kind": "dead", "node": node, "npu": 2, "where": "port"} for node in nodes]
    conclusion = conclude(256, *faults, per_leaf=16, port_test=True, **NOISY)
    assert places(conclusion) == {(node, 2, "port") for node in nodes}
    assert conclusion.rounds <= 16


@pytest.mark.parametrize("seed", [1_000_008, 1_000_028])
def test_port_tests_that_crowd_an_unknown_uplink_blame_no_node_at_deep(seed):
    cluster = draw_cluster(seed, Conditions(nodes=(8, 32), leaves_known=0, healthy_share=1))
    cluster.has_port_test = True
    conclusion = run_search(cluster, Settings(depth=DEEP, collectives=DEEP.collectives)).conclusion()
    assert conclusion.findings == []
    assert conclusion.verdict == "fit" or any("npu_leaf" in one.next_test for one in conclusion.open_questions)
    assert not any(one.summary.endswith(": .") for one in conclusion.open_questions)


@pytest.mark.parametrize("seed", [1_000_005, 1_000_030, 1_000_036])
def test_flows_that_slow_each_other_in_a_shuffled_inventory_blame_no_sound_node(seed):
    cluster = draw_cluster(seed, Conditions(nodes=(8, 48), leaves_known=0, shuffled=True))
    blamed = {finding.node for finding in run_search(cluster).conclusion().findings}
    assert blamed <= {fault.node for fault in cluster.fabric.faults}


@pytest.mark.parametrize("rails", [False, True])
def test_among_three_leaves_a_small_loss_under_load_is_found(rails):
    leaf = "leaf-2-5" if rails else "leaf-2"
    fault = {"kind": "slow", "leaf": leaf, "factor": 0.8, "under_load": True}
    assert places(conclude(12, fault, settings=AT_DEEP, per_leaf=4, rails=rails)) == {(leaf, None, "uplink")}


def test_a_leaf_with_fewer_nodes_and_a_smaller_uplink_is_told_and_not_blamed():
    conclusion = conclude(15, settings=AT_DEEP, per_leaf=4, npus=16, model="a3", constants={"oversubscription": 2})
    assert (conclusion.verdict, conclusion.findings) == ("fit", [])
    assert any("leaf-3" in warning and "fewer nodes" in warning for warning in conclusion.warnings)


def test_a_bad_uplink_is_not_excused_by_its_size_when_another_leaf_is_as_small():
    cluster = draw_cluster(1_000_003, Conditions(nodes=(8, 40), faults="loaded_uplink", healthy_share=0))
    assert places(run_search(cluster, AT_DEEP).conclusion()) == {(cluster.fabric.faults[0].leaf, None, "uplink")}


@pytest.mark.parametrize("seed", [1_000_012, 1_000_031])
def test_the_sound_leaf_at_the_far_end_of_a_bad_path_is_not_blamed(seed):
    cluster = draw_cluster(seed, Conditions(nodes=(8, 40), faults="spine_path", healthy_share=0))
    conclusion, bad = run_search(cluster, AT_DEEP).conclusion(), cluster.fabric.faults[0].leaf
    assert conclusion.verdict == "unfit"
    assert all(finding.leaf in (None, bad) and bad in finding.summary for finding in conclusion.findings)


def test_flows_on_different_rails_do_not_excuse_each_other():
    search = run_search(make_cluster(12, per_leaf=4, rails=True, port_test=True), AT_DEEP)
    crossing = [trial for trial in trials_of(search) if search.topology.crossed_by(trial) and not trial.load]
    assert len({(trial.round, trial.nodes) for trial in crossing}) < len(crossing)
    assert not any(trial.is_crowded for trial in crossing)


def test_where_most_neighbours_slow_each_other_the_report_asks_for_the_leaves():
    cluster = draw_cluster(20_041, Conditions(nodes=(8, 128), leaves_known=0, shuffled=True))
    conclusion = run_search(cluster).conclusion()
    assert (cluster.fabric.faults, conclusion.verdict, conclusion.findings) == ([], "inconclusive", [])
    assert "Give npu_leaf for every node, and test again." in [one.next_test for one in conclusion.open_questions]


def test_a_loss_under_load_that_luck_hides_in_the_mean_shows_in_the_best_flow():
    cluster = draw_cluster(30_096, Conditions(nodes=(8, 128), faults="loaded_uplink", healthy_share=0))
    assert places(run_search(cluster, AT_DEEP).conclusion()) == {(cluster.fabric.faults[0].leaf, None, "uplink")}


@pytest.mark.parametrize("missing", [1, 12])
def test_a_budget_that_ends_before_the_second_cycle_of_loads_is_over_rules_out_fit(missing):
    whole = run_search(make_cluster(12, per_leaf=4), AT_DEEP)
    last_load = max(trial.round for trial in trials_of(whole) if trial.load)
    conclusion = run_search(make_cluster(12, per_leaf=4), AT_DEEP, most_rounds=last_load - missing).conclusion()
    assert (whole.conclusion().verdict, conclusion.verdict) == ("fit", "inconclusive")
    assert any("lack tests under load" in one.summary for one in conclusion.open_questions)


def test_neither_crowding_nor_a_fluke_on_the_only_uplink_hides_the_slow_port_of_a_lone_node():
    cluster = draw_cluster(30_007, Conditions(nodes=(8, 128), lone_node=True))
    conclusion = run_search(cluster).conclusion()
    assert (places(conclusion), conclusion.warnings) == ({("node-0008", 13, "port")}, [])
