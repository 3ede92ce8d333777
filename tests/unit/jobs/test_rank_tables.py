import json

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.jobs.rank_table import table_problem


def pods(count, npus, resource="huawei.com/Ascend910", env=(), cards=None):
    container = {"resources": {"limits": {resource: npus}}, "env": [{"name": name, "value": on} for name, on in env]}
    devices = json.dumps({"devices": [{"device_id": str(card), "device_ip": ""} for card in cards or ()]})
    notes = {"ascend.kubectl.kubernetes.io/ascend-npu-configuration": devices} if cards else {}
    return [
        {"metadata": {"name": f"p{number}", "annotations": notes}, "spec": {"containers": [container]}}
        for number in range(count)
    ]


def table(addresses, super_pods=0):
    """One server for each list of addresses."""
    servers, rank = [], 0
    for number, own in enumerate(addresses):
        devices = [{"device_id": str(at), "device_ip": ip, "rank_id": str(rank + at)} for at, ip in enumerate(own)]
        servers.append({"server_id": f"s{number}", "device": devices})
        rank += len(own)
    made = {"status": "completed", "version": "1.0", "server_count": str(len(servers)), "server_list": servers}
    if super_pods:
        made.update(version="1.2", super_pod_list=[{"super_pod_id": str(at)} for at in range(super_pods)])
    return json.dumps(made)


@pytest.mark.parametrize(
    ("text", "job", "told"),
    [
        (table([["", ""]]), pods(1, 2), None),
        (table([["-1", "-1"]]), pods(1, 2), None),
        (table([[""], [""]], super_pods=1), pods(2, 1), None),
        (table([[""], [""]]), pods(2, 1, "huawei.com/npu"), None),
        (table([["127.0.0.1", "127.0.0.1"]]), pods(1, 2, "huawei.com/Ascend310P"), None),
        (table([["fd00::1"], ["fd00::2"]]), pods(2, 1), None),
        (table([[""], [""]]), pods(2, 1), "no address for rank 0, 1"),
        (table([["10.0.0.1"], [None]]), pods(2, 1), "no address for rank 1"),
        (table([["10.0.0.1"], ["0.0.0.0"]]), pods(2, 1), "no address for rank 1"),
        (table([[""], [""]], super_pods=2), pods(2, 1), "between super-pods"),
        (table([[""], [""]], super_pods=1), pods(2, 1, env=[("HCCL_INTER_HCCS_DISABLE", "TRUE")]), "HCCS_DISABLE"),
        (table([["", ""]]), pods(1, 2, env=[("HCCL_INTRA_ROCE_ENABLE", "1")]), "HCCL_INTRA_ROCE_ENABLE"),
        (table([["-.-.-.-"], ["-.-.-.-"]]), pods(2, 1), "which is no address. Check the NPUs' own with npu_facts"),
        (table([["10.0.0.300", "10.0.0.2"]]), pods(1, 2), "which is no address"),
        (table([["fd00::1"], ["fd00:0::1"]]), pods(2, 1), "twice"),
    ],
)
def test_addresses_are_demanded_where_hccl_needs_them(text, job, told):
    problem = table_problem(text, job)
    assert told in problem if told else problem is None


def version_2():
    ranks = []
    for rank in range(4):
        address = {"addr_type": "EID", "addr": f"{rank + 1:032x}", "ports": ["0/1"]}
        level = {"net_layer": 0, "net_instance_id": f"host-{rank // 2}", "rank_addr_list": [address]}
        ranks.append({"rank_id": rank, "local_id": rank % 2, "device_id": rank % 2, "level_list": [level]})
    return json.dumps({"status": "completed", "version": "2.0", "rank_count": 4, "rank_list": ranks})


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("", "", None),
        (f"{2:032x}", "", None),
        ("completed", "initializing", "not completed"),
        ('"rank_count": 4', '"rank_count": 8', "rank_count 8 but lists 4"),
        ('"rank_id": 3', '"rank_id": 2', "lacks rank 3"),
        ('"device_id": 1', '"device_id": 5', "cards of p0"),
        ('"level_list"', '"levels"', "no level_list for rank 0"),
        (f"{2:032x}", f"{1:032x}", "twice"),
        ('"EID"', '"IPV4"', "which is no address"),
        ('"2.0"', '"3.0"', "version 3.0"),
    ],
)
def test_version_2_is_checked(old, new, told):
    problem = table_problem(version_2().replace(old, new), pods(2, 2, "huawei.com/npu", cards=[0, 1]))
    assert told in problem if told else problem is None


def test_version_2_must_list_as_many_npus_as_the_pods_have():
    assert table_problem(version_2(), pods(3, 2, "huawei.com/npu")) == "lists 4 NPUs, but the pods have 6"


def test_the_shared_cases(shared):
    def problem(case, job):
        return table_problem((shared / f"cases/tools/table-{case}/hccl.json").read_text(), job)

    assert "no address for rank" in problem("empty-addresses", pods(2, 1))
    assert "npu_facts" in problem("placeholder-addresses", pods(2, 2))
    assert problem("version-2", pods(1, 2, "huawei.com/npu")) is None
    *_others, pod, config_map = json.loads((shared / "cases/sites/ascend-950.json").read_text())["objects"]
    assert table_problem(config_map["data"]["hccl.json"], [pod]) is None
