"""hccl_test over the pods of a user's own job, written like the one in the vendor's procedure."""

import collections

import pytest

KEEP_LAB = True
NODES = ["big-1", "big-2", "big-3"]
PRIORITY = "extreme-high-priority-preempting"
RANKS_LEFT = "grep -l _test /proc/[0-9]*/comm; true"


def manifest(image):
    npus = {"huawei.com/Ascend910": 16}
    own_pods = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["hccl-test"]}]}
    container = {
        "name": "hccl-test",
        "image": image,
        "imagePullPolicy": "Always",
        "command": [
            "/bin/sh",
            "-c",
            "ssh-keygen -A; mkdir -p /run/sshd; /usr/sbin/sshd; trap exit TERM; sleep 3000 & wait",
        ],
        "resources": {"requests": {"cpu": 1, **npus}, "limits": npus},
    }
    apart = [{"labelSelector": own_pods, "topologyKey": "kubernetes.io/hostname"}]
    pod = {
        "containers": [container],
        "nodeSelector": {"hccl-test": "true"},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}},
    }
    task = {
        "name": "hccl-test",
        "replicas": 3,
        "policies": [{"event": "TaskCompleted", "action": "CompleteJob"}],
        "template": {"metadata": {"labels": {"app": "hccl-test"}}, "spec": pod},
    }
    spec = {
        "minAvailable": 3,
        "schedulerName": "volcano",
        "queue": "default",
        "priorityClassName": PRIORITY,
        "policies": [{"event": "PodEvicted", "action": "RestartJob"}],
        "plugins": {"env": [], "svc": [], "ssh": []},
        "tasks": [task],
    }
    return {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "hccl-test"}, "spec": spec}


@pytest.fixture(scope="module")
def pods(lab):
    lab.add_nodes(NODES, model="a2-16", npus=16)
    lab.create("priorityclasses", {"metadata": {"name": PRIORITY}, "value": 1000})
    apply = {"npuops.ascend.volcano_job": {"definition": manifest(lab.image)}}
    label = {"npuops.ascend.npu_node_labels": {"nodes": NODES, "labels": {"hccl-test": True}}}
    play = lab.run_tasks([label, apply, {**apply, "register": "again"}])
    assert play.rc == 0 and not play["again"]["changed"], play.output
    for pod in play["again"]["pods"]:
        lab.wait_for(lambda name=pod["name"]: lab.execute(name, "test -s /run/sshd.pid")[0] == 0, "sshd")
    return play["again"]["pods"]


def measure(register, **options):
    return {"npuops.ascend.hccl_test": {"job": "hccl-test", **options}, "register": register, "ignore_errors": True}


def test_three_nodes_of_sixteen_run_as_48_ranks(lab, pods):
    env = {"HCCL_RDMA_TC": 100, "HCCL_RDMA_SL": 3, "HCCL_BUFFSIZE": 2048, "HCCL_NOTE": "a b; $(touch /x) 'q\" :"}
    play = lab.run_tasks([measure("result", env=env)])
    result = play["result"]
    assert result["status"] == "passed", play.output
    assert result["ranks"] == 48
    assert [row["bytes"] for row in result["rows"]] == [8192 << power for power in range(14)]
    assert result["rows"][-1]["busbw"] == pytest.approx(result["rows"][-1]["algbw"] * 2 * 47 / 48)

    ranks = lab.runs()[-1]["ranks"]
    assert collections.Counter(rank["node"] for rank in ranks) == dict.fromkeys(NODES, 16)
    assert len({rank["hostname"] for rank in ranks}) == 3
    assert {(rank["node"], rank["device"]) for rank in ranks} == {(node, card) for node in NODES for card in range(16)}
    assert all(rank["env"][name] == str(value) for rank in ranks for name, value in env.items())


def test_flags_subsets_and_the_repeat_command(lab, pods):
    two = [pods[2]["node"], pods[0]["name"]]
    before = len(lab.runs())
    play = lab.run_tasks(
        [
            {**measure("preview"), "check_mode": True},
            measure("twice", hosts=[pods[0]["name"], pods[0]["node"]]),
            measure(
                "alone",
                hosts=two[:1],
                npus_per_node=3,
                op="alltoall",
                min_bytes="1k",
                max_bytes="10KiB",
                step_bytes=1000,
            ),
            measure("subset", hosts=two, npus="4-5", op="all_gather", min_bytes="1M", max_bytes="1M", check=False),
        ]
    )
    assert "-n 48" in play["preview"]["command"] and len(lab.runs()) == before + 2
    assert "twice" in play["twice"]["msg"]
    assert (play["alone"]["status"], len(play["alone"]["rows"])) == ("passed", 10)
    assert [row["check"] for row in play["subset"]["rows"]] == ["NULL"]
    assert [rank["device"] for rank in lab.runs()[-1]["ranks"]] == [4, 5, 4, 5]

    code, output = lab.execute(pods[2]["name"], play["subset"]["command"])
    assert (code, output.count("| NULL")) == (0, 1), output


def test_failures_are_told_apart_and_a_hang_leaves_no_rank(lab, pods):
    lab.set_faults(
        {"kind": "corrupt", "node": pods[1]["node"], "npu": 0},
        {"kind": "dead", "node": pods[1]["node"], "npu": 1},
        {"kind": "hang", "node": pods[1]["node"], "npu": 2},
    )
    play = lab.run_tasks(
        [
            measure("corrupt", npus=[0]),
            measure("dead", npus=[1]),
            measure("hang", npus=[2], timeout=6),
            measure("no_tool", npus=[3], bin_dir="/nowhere"),
            measure("after", npus=[2], hosts=[pods[0]["name"], pods[2]["name"]]),
        ]
    )
    statuses = [play[name]["status"] for name in ("corrupt", "dead", "hang", "no_tool", "after")]
    assert statuses == ["check_failed", "hccl_error", "hang", "launch_error", "passed"], play.output
    assert play["corrupt"]["rc"] == 0 and {row["check"] for row in play["corrupt"]["rows"]} == {"success"}
    assert "retcode" in play["dead"]["msg"] and "/nowhere/all_reduce_test" in play["no_tool"]["msg"]
    assert [lab.execute(pod["name"], RANKS_LEFT)[1] for pod in pods] == ["", "", ""]


def test_it_waits_for_an_sshd_that_starts_late(lab):
    late = ["sh", "-c", "sleep 4; ssh-keygen -A; mkdir -p /run/sshd; exec /usr/sbin/sshd -D"]
    job = {"name": "late", "image": lab.image, "command": late, "replicas": 2, "npus": 2, "plugins": ["ssh"]}
    test = {"job": "late", "min_bytes": "64M", "timeout": 30}
    play = lab.run_tasks(
        [
            {"npuops.ascend.volcano_job": {**job, "node_selector": {"accelerator-type": "module-910b-8"}}},
            {"npuops.ascend.hccl_test": test, "register": "test"},
        ]
    )
    assert (play["test"]["status"], play["test"]["verified"]) == ("passed", True), play.output
