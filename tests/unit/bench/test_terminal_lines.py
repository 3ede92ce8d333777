"""What a run tells the operator before and after its tests: a wrong name, and the next command."""

from itertools import count
from types import SimpleNamespace

import pytest

from ansible_collections.npuops.ascend.plugins.callback.cluster import CallbackModule, DefaultCallback
from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.plugin_utils.controller.role_terms import RoleTerms
from ansible_collections.npuops.ascend.plugins.plugin_utils.launchers.volcano import require_nodes_exist
from ansible_collections.npuops.ascend.plugins.plugin_utils.upkeep.repair import repair_check
from ansible_collections.npuops.ascend.plugins.plugin_utils.upkeep.routine import last_lines, routine_check
from ansible_collections.npuops.ascend.plugins.plugin_utils.upkeep.site import Site
from tests.support.fake_launcher import FakeLauncher, request_for


def refusal(folder, hostvars, **options):
    with pytest.raises(InputError) as raised:
        _task, request = request_for(folder, hostvars, hosts=["n0"], **options)
        require_nodes_exist(request.spec.targets, options["known_good"], {"n0": None})
    return RoleTerms("hccl_bench", {"ansible_role_name": "npuops.ascend.hccl_bench"}).message(str(raised.value))


@pytest.mark.parametrize("launcher", ["volcano", "docker"])
def test_an_unknown_good_node_names_its_option(tmp_path, launcher):
    told = refusal(tmp_path, {"n0": {}}, known_good=["typo"], launcher=launcher)
    assert "typo" in told and "hccl_bench_known_good" in told and "inventory" in told and "npu_node_name" not in told


def test_a_good_node_that_the_inventory_misnames_points_at_the_inventory(tmp_path):
    assert "Set npu_node_name" in refusal(tmp_path, {"n0": {}, "n1": {"npu_node_name": "typo"}}, known_good=["n1"])


@pytest.mark.parametrize(
    ("outcome", "faulty", "command"),
    [
        ("passed", [], "xdg-open /r/report.html"),
        ("found_fault", ["n1", "n2"], "npuops.ascend.repair_check --limit n1,n2"),
        ("found_fault", [], "xdg-open /r/report.html"),
        ("gave_way", [], "npuops.ascend.routine_check"),
    ],
)
def test_a_routine_check_gives_the_next_command(outcome, faulty, command):
    verdict, advice = last_lines(outcome, faulty, "/r/report.json")
    assert verdict.startswith("The routine check") and advice.startswith("Next: ") and advice.endswith(command)


def test_a_routine_check_that_finds_a_fault_ends_on_its_repair(tmp_path):
    def launcher(task, spec):
        return FakeLauncher(SimpleNamespace(spec=spec), task, [{"kind": "dead", "node": "n1", "npu": 3}], None)

    task, _request = request_for(tmp_path, hosts=["n0", "n1", "n2"], mode="routine")
    result = routine_check(task, Site({}, [], launcher, dict))
    assert result["failed"] and result["ending"][-1].endswith("repair_check --limit n1")


def test_the_test_of_a_repair_ends_on_another_repair_or_on_its_report(tmp_path):
    numbers = count()  # runs of the same second are ordered by their ids

    def site_with(*faults):
        def launcher(task, spec):
            made = FakeLauncher(SimpleNamespace(spec=spec), task, list(faults), None)
            made.run_id = f"20260102-030405-{next(numbers):06}"
            return made

        return Site({}, [], launcher, dict)

    fault, hosts = {"kind": "dead", "node": "n1", "npu": 3}, ["n0", "n1", "n2"]
    routine_check(request_for(tmp_path, hosts=hosts, mode="routine")[0], site_with(fault))
    task, _request = request_for(tmp_path, hosts=hosts, mode="repair", known_good=["n0", "n2"])
    kept, released = repair_check(task, site_with(fault)), repair_check(task, site_with())
    assert kept["failed"] and not released["failed"]
    assert kept["ending"] == ["Next: after the repair, ansible-playbook npuops.ascend.repair_check --limit n1"]
    assert released["ending"] == [f"Next: xdg-open {released['report'].removesuffix('.json')}.html"]


def test_a_routine_checks_ending_comes_after_the_later_tasks_and_the_recap(monkeypatch):
    callback, shown = CallbackModule(), []
    callback._display = SimpleNamespace(verbosity=0, display=shown.append)
    monkeypatch.setattr(DefaultCallback, "v2_runner_on_ok", lambda _self, _result: shown.append("ok"))
    monkeypatch.setattr(DefaultCallback, "v2_playbook_on_stats", lambda _self, _stats: shown.append("recap"))
    for action, result in (("npuops.ascend.hccl_bench", {"ending": ["Passed.", "Next: x"]}), ("publish", {})):
        callback.v2_runner_on_ok(SimpleNamespace(_task=SimpleNamespace(action=action), _result=result))
    callback.v2_playbook_on_stats(SimpleNamespace(failures={}, dark={}))
    assert shown == ["ok", "ok", "recap", "Passed.\nNext: x"]
