"""Thirty nights on a busy cluster, from a port's first decline to its node's return."""

import itertools

import pytest

from tests.support.bench import blamed
from tests.support.monitoring import chat_service, prometheus_over
from tests.support.stored_reports import let_days_pass
from tests.support.upkeep import Operator, Users, condition_of, files_in, taints_of

FEW = ("node-1", "node-2", "node-3", "node-4")  # the only ones that are ever idle
MANY = tuple(f"busy-{number:02}" for number in range(16))


class Month:
    def __init__(self, lab, operator):
        self.day, self.idle_nights, self._lab, self._operator, self.users = 0, 0, lab, operator, Users(lab)

    def port_runs_at(self, share):
        fault = {"kind": "slow", "node": "node-2", "npu": 1, "where": "port", "factor": share}
        self._lab.set_faults(*([fault] if share < 1 else []), noise=0.005)

    def leave_idle(self, *numbers):
        idle = {f"node-{number}" for number in numbers}
        self.users.hold({*FEW, *MANY} - idle)
        return idle

    def night(self, *numbers, passes=True):
        let_days_pass(self._operator.folder, 1)
        idle = self.leave_idle(*numbers)
        play, tested = self._operator.check()
        self.day, self.idle_nights = self.day + 1, self.idle_nights + len(idle)
        assert (play.rc == 0) == passes and tested <= idle, f"night {self.day}\n{play.output}"
        return tested


@pytest.mark.slow
def test_a_month(lab, tmp_path):
    for name in FEW:
        lab.update_node(name, leaf="leaf-1")
    lab.add_nodes(MANY, leaf="leaf-2", containerless=True)
    folder = tmp_path / "reports"
    folder.mkdir()
    with chat_service() as chat, prometheus_over(folder, tmp_path / "prometheus") as prometheus:

        def told():
            changes = [change for _path, body in chat.received for change in body["changes"]]
            return [(one["subject"], one["after"]) for one in changes if one["subject"] != "routine check"]

        def alerts_come_to(*names):
            def firing():
                return {alert for alert, node in prometheus.firing() if node == "node-2"}

            lab.wait_for(lambda: firing() == set(names), f"the alerts {names}", 60)

        health = {"conditions": True, "webhook_url": chat.url}
        options = {"quarantine": ["label", "taint"], "routine_max_nodes": 3, "depth": "quick"}
        operator = Operator(lab, folder, hosts=[*FEW, *MANY], health=health, **options)
        month = Month(lab, operator)

        # All is well.
        month.port_runs_at(1)
        for idle in ((1, 2, 3), (), (2, 3, 4), (4,), (), (1, 2, 4), (), (1, 2, 3), (), (2, 3, 4), ()):
            assert month.night(*idle) == {f"node-{number}" for number in idle}
        assert chat.received == []

        # The port loses a little, and counts errors. It is still fast enough, so its node is only a suspect.
        for share, idle in ((0.95, (1, 2, 3)), (0.94, (2, 3, 4)), (0.93, (1, 2, 4))):
            month.port_runs_at(share)
            month.night(*idle, passes=False)
            month.night()
        alerts_come_to("NPUPartDeclining", "NPUNodeSuspect")
        assert operator.history()["fleet"]["drifting"] == ["node-2"] and not taints_of(lab, "node-2")

        # It gets worse. Of four idle nodes, the suspect is among the three that are tested.
        month.port_runs_at(0.6)
        month.night(1, 2, 3, 4, passes=False)
        assert blamed(operator.report()) == {("npu", "slow", "node-2", 1)}
        assert taints_of(lab, "node-2") and condition_of(lab, "node-2") == ("True", "NPUIsQuarantined")
        alerts_come_to("NPUPartDeclining", "NPUNodeQuarantined", "NPUPortFaulty")
        assert month.night(2) == set() and month.night(2, 3) == {"node-3"}

        play = operator.run("repair_bundle", node="node-2", ssh=False)
        files = files_in(play["node_health_result"]["archive"])
        for text in ("LAB00002C01", "0000:02:00.0", "LAB2M1", "400GE1/2/0:2", "25.0.rc1.1"):
            assert text in files["README.txt"]
        assert any("BW average" in text for name, text in files.items() if name.startswith("evidence/"))
        assert "hccn_tool -i 1 -roce_test" in files["repeat.sh"]

        # The first repair helps too little.
        month.port_runs_at(0.8)
        month.leave_idle(1, 2, 3)
        play = operator.run("repair_check", "--limit=node-2")
        assert play.rc != 0 and "Not released: node-2" in play.output and taints_of(lab, "node-2"), play.output
        assert "Next: after the repair, ansible-playbook npuops.ascend.repair_check" in play.output
        assert month.night(2) == month.night(2) == set()

        month.port_runs_at(1)
        month.leave_idle(1, 2, 3)
        play = operator.run("repair_check", "--limit=node-2")
        assert play.rc == 0 and not taints_of(lab, "node-2"), play.output
        assert condition_of(lab, "node-2") == ("False", "NPUIsOnProbation")
        alerts_come_to()

        # Though it was tested last, it comes first now. After a week it is a node like any other.
        assert "node-2" in month.night(1, 2, 3, 4)
        for idle in itertools.islice(itertools.cycle(((), (), (2,))), 30 - month.day):
            month.night(*idle)
        month.users.require_undisturbed()
        node = operator.history(nodes=["node-2"])["nodes"]["node-2"]
        assert [event["kind"] for event in reversed(node["events"])] == ["fault", "quarantine", "release"]
        assert node["state"] == "healthy"
        assert told() == [("node node-2", "suspect"), ("node node-2", "quarantined"), ("node node-2", "ok")]
        assert month.day == 30 and month.idle_nights / (30 * len((*FEW, *MANY))) <= 0.1
