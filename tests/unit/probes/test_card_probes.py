"""The tests of single cards and the burn-in, from the request to the stored report."""

import gc
import json
import os
import signal
import tracemalloc
from pathlib import Path

import jsonschema
import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.shell.script import Finished
from ansible_collections.npuops.ascend.plugins.plugin_utils.report.convictions import Retrial, convictions_in
from lab.simulator.cards import Faults
from tests.support.fake_launcher import request_for, run_benchmark
from tests.support.instant_cards import InstantCards

SCHEMA = json.loads((Path(__file__).parents[3] / "schemas/report.schema.json").read_text())


@pytest.fixture
def clock(monkeypatch):
    """It moves by 10 s with each node's card test."""
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    return now


def run(folder, fault=None, clock=None, also=None, rounding=False, **options):
    cards = InstantCards(faults={("n1", 2): fault} if fault else {}, rounding=rounding)

    def answer(launcher, node, script):
        if clock and "npuops-card-ended" in script:
            clock[0] += 10
        printed = cards.answer(node, script)
        return (also and also(launcher, node, script)) or (printed and Finished(printed, 0)) or None

    report = run_benchmark(folder, interfere=answer, **options)[2]
    jsonschema.validate(report, SCHEMA)
    return report


def named(report):
    return [(one.get("node"), one.get("npu"), one["kind"]) for one in report["findings"]]


@pytest.mark.parametrize("rounding", [False, True])
def test_sound_cards_are_fit_in_two_more_rounds_even_if_each_rounds_its_own_way(tmp_path, rounding):
    without, report = run_benchmark(tmp_path / "without")[2], run(tmp_path, rounding=rounding)
    assert (report["verdict"], report["rounds"] - without["rounds"]) == ("fit", 2)
    assert without["verdict"] == "fit" and "card_test did not run on n0" in " ".join(without["not_covered"])
    assert "card_test" not in " ".join(report["not_covered"])
    assert [run["purpose"] for run in report["runs"]] == [run["purpose"] for run in without["runs"]]


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (Faults(compute=0.88), "slow"),
        (Faults(memory=0.92), "slow"),
        (Faults(host_link=0.4), "slow"),
        (Faults(corrupt=0.3), "corrupt"),
        (Faults(stuck_bit=1), "corrupt"),
        (Faults(crash=1), "dead"),
    ],
)
def test_a_bad_card_is_named_and_only_the_same_test_clears_it(tmp_path, fault, kind):
    report = run(tmp_path, fault)
    assert named(report) == [("n1", 2, kind)]
    assert all(one["logs"] for one in report["observations"] if one["source"] == "card_test")
    convictions = convictions_in(report)["n1"]
    assert Retrial(run(tmp_path / "repaired"), ["n1"]).why_not_cleared("n1", 4, convictions) is None
    untested = run_benchmark(tmp_path / "no torch")[2]
    assert "card_test" in Retrial(untested, ["n1"]).why_not_cleared("n1", 4, convictions)


def test_a_required_card_test_that_cannot_run_rules_out_fit(tmp_path):
    report = run_benchmark(tmp_path, probes={"card_test": {"required": True}})[2]
    assert (report["verdict"], report["findings"]) == ("inconclusive", [])


def test_card_tests_that_the_budget_has_no_time_for_leave_the_verdict_as_it_is(tmp_path):
    report = run(tmp_path, Faults(crash=1), time_budget=80)
    assert report["verdict"] == "fit" and "card_test did not run on n0, n1, n2, n3: the time" in str(
        report["not_covered"]
    )


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"burn_in": "8"}, "such as 8h"),
        ({"burn_in": "169h"}, "168h"),
        ({"limits": {"heat": {"warn": 1}}}, "Choose from"),
        ({"probes": {"vendor_stress": True}}, "needs tests"),
        ({"probes": {"vendor_stress": {"tests": ["asys_aicore"]}}}, "needs the host launcher"),
        ({"probes": {"card_test": {"seconds": 0}}}, "probes.card_test.seconds"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, told):
    with pytest.raises(InputError, match=told):
        request_for(tmp_path, hosts=["n0"], **options)


def test_bare_hosts_without_the_preflight_run_no_card_probe_unasked(tmp_path):
    _, request = request_for(tmp_path, {"n0": {}}, hosts=["n0"], launcher="host", preflight=False)
    assert not {"card_test", "ascend_dmi"} & set(request.spec.probes)


def test_a_burn_in_outlasts_the_budget_changes_partners_and_plots_every_card(tmp_path, clock):
    report = run(tmp_path, clock=clock, burn_in="10m", time_budget=300)
    assert (report["verdict"], report["complete"], report["burn_in"]["cycles"]) == ("fit", True, 15)
    assert {len(series["lines"]) for series in report["burn_in"]["series"]} == {4, 16}
    lines = map(json.loads, (tmp_path / "latest/measurements.jsonl").read_text().splitlines())
    assert len({frozenset(line["nodes"]) for line in lines if line.get("purpose") == "port"}) == 6
    assert "Compute of each card" in (tmp_path / "latest/report.html").read_text()
    assert request_for(tmp_path, hosts=["n0"], burn_in="8h")[1].spec.lifetime(8) > 8 * 3600


@pytest.mark.parametrize(
    ("fault", "kind"),
    [(Faults(crash=1, sometimes=0.1), "dead"), (Faults(compute=0.7, sometimes=0.15), "slow")],
)
def test_a_burn_in_catches_a_card_that_is_seldom_bad(tmp_path, clock, fault, kind):
    report = run(tmp_path, fault, clock, burn_in="1h", probes={"ascend_dmi": False})
    assert named(report) == [("n1", 2, kind)]
    assert "n1 NPU 2" in (tmp_path / "latest/report.html").read_text().partition('id="burn-in"')[2]


def test_a_card_that_fails_too_seldom_to_be_blamed_keeps_a_burn_in_from_fit(tmp_path, clock):
    report = run(tmp_path, Faults(crash=1, sometimes=0.1), clock, burn_in="30m", probes={"ascend_dmi": False})
    assert (report["verdict"], named(report)) == ("inconclusive", [])
    assert report["open_questions"][0]["summary"].startswith("n1 NPU 2 failed in 2 of 25 tests")


def test_a_burn_in_survives_a_node_that_dies(tmp_path, clock):
    def die(launcher, node, script):
        if clock[0] > 200 and (node == "n3" or launcher.addresses["n3"] in script):
            launcher.gone["n3"] = "It is gone."
            return Finished("", None, "the stream broke")
        return None

    report = run(tmp_path, clock=clock, also=die, burn_in="10m")
    assert [node["status"] for node in report["nodes"].values()] == ["healthy"] * 3 + ["untested"]
    assert report["findings"] == [] and report["burn_in"]["seconds"] >= 600


def test_a_burn_in_keeps_a_report_on_disk_and_gives_one_after_ctrl_c(tmp_path, clock):
    on_disk = []

    def interrupt(_launcher, _node, _script):
        if clock[0] > 400 and not on_disk:
            on_disk.append(json.loads((tmp_path / "latest/report.json").read_text()))
            os.kill(os.getpid(), signal.SIGINT)

    report = run(tmp_path, clock=clock, also=interrupt, burn_in="8h")
    for one in (on_disk[0], report):
        assert (one["verdict"], one["complete"]) == ("inconclusive", False) and one["burn_in"]["cycles"] >= 6


def test_a_longer_burn_in_holds_no_more_memory_and_no_more_logs(tmp_path, clock):
    held = {}

    def weigh(launcher, _node, script):
        launcher.scripts.clear()
        if "npuops-card-ended" in script and clock[0] in (240, 640):
            gc.collect()
            held[clock[0]] = tracemalloc.get_traced_memory()[0], len(list(tmp_path.glob("2*/logs/*")))

    tracemalloc.start()
    try:
        run(tmp_path, clock=clock, also=weigh, burn_in="11m")
    finally:
        tracemalloc.stop()
    assert held[640][0] < held[240][0] + 50_000
    assert abs(held[640][1] - held[240][1]) < 4  # the other three nodes may have written their logs, or not yet


def run_with_faults(folder, faults, **options):
    cards = InstantCards(faults=faults)

    def answer(_launcher, node, script):
        printed = cards.answer(node, script)
        return Finished(printed, 0) if printed else None

    return run_benchmark(folder, interfere=answer, **options)[2]


@pytest.mark.parametrize("node", ["n0", "n3"])
@pytest.mark.parametrize("bad_cards", [2, 4])
def test_wrong_results_are_found_whichever_node_answers_first(tmp_path, node, bad_cards):
    report = run_with_faults(tmp_path, {(node, npu): Faults(corrupt=0.5) for npu in range(bad_cards)})
    assert report["verdict"] == "unfit"
    assert {(name, kind) for name, _npu, kind in named(report)} == {(node, "corrupt")}


def test_one_exact_card_convicts_the_others_of_a_single_server(tmp_path):
    report = run_with_faults(tmp_path, {("n0", npu): Faults(corrupt=0.5) for npu in range(3)}, hosts=["n0"])
    assert report["verdict"] == "unfit"
    assert {kind for _name, _npu, kind in named(report)} == {"corrupt"}
    assert ("n0", 3, "corrupt") not in named(report)


def test_results_that_vary_on_every_card_blame_none_and_are_reported(tmp_path):
    report = run_with_faults(tmp_path, {("n0", npu): Faults(corrupt=0.5) for npu in range(4)}, hosts=["n0"])
    assert named(report) == []
    assert sum("could not be judged" in warning for warning in report["warnings"]) == 4
