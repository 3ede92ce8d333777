import json

import pytest
import yaml

from lab.base.instance import UNPRIVILEGED_USER

TABLE = "rings-config-train"


def task(register, module="ascend_job", **options):
    return {f"npuops.ascend.{module}": options, "register": register, "ignore_errors": True}


def train(register, module="ascend_job", **options):
    usual = {"name": "train", "image": "a", "command": "run", "replicas": 2, "npus": 8, "node_selector": {"pool": "x"}}
    return task(register, module, **{**usual, "wait_timeout": 120, **options})


def add_pool(lab):
    lab.configure(volcano="mindcluster")
    labels = {"pool": "x", "workerselector": "dls-worker-node"}
    lab.add_nodes(["x-1", "x-2", "x-3"], npus=8, containerless=True, labels=labels)


def table_of(lab, name=TABLE):
    return json.loads(lab.get("configmaps", name)["data"]["hccl.json"])


def test_life_of_an_ascend_job(lab):
    add_pool(lab)
    play = lab.run_tasks(
        [
            {**train("preview"), "check_mode": True, "diff": True},
            train("created"),
            train("again"),
            task("checked", "npu_job_info", name="train"),
            train("refused", replicas=3),
            train("recreated", replicas=3, recreate=True),
            task("suspended", name="train", state="suspended"),
            task("still_suspended", name="train", state="suspended"),
            task("resumed", name="train"),
            train("same", replicas=3),
            train("odd", name="odd", npus=9),
            train("too_few", name="big"),
            train("twin", "volcano_job", name="twin", npus=0),
            train("shadowed", name="twin"),
        ]
    )
    refused = {"refused": "recreate", "odd": "1, 2, 3, 4, 5, 6, 7, 8", "too_few": "Too few", "shadowed": "ignore"}
    for record in play.records:
        (name,), result = record["registered"], record["result"]
        assert bool(result.get("failed")) == (name in refused), (name, result)
        if name in refused:
            assert refused[name] in result["msg"]
        else:
            assert result["changed"] == (name not in ("again", "checked", "still_suspended", "same")), name
    assert [pod["name"] for pod in play["created"]["pods"]] == ["train-master-0", "train-worker-0"]
    assert play["checked"]["checks"]["rank_table"]["status"] == play["checked"]["verdict"] == "passed"
    assert play["suspended"]["pods"] == [] and len(play["resumed"]["pods"]) == 3
    assert table_of(lab)["server_count"] == "3" and not lab.get("secrets", "train-suspended")
    assert lab.run_tasks([task("gone", name="train", state="absent")])["gone"]["changed"]
    assert not lab.get("configmaps", TABLE) and not lab.get("ascendjobs", "train")


def test_each_check_fails_on_a_job_broken_for_it(lab):
    add_pool(lab)
    lab.configure(components=True)
    names = ["healthy", "unready", "restarted", "short", "disagreeing", "doubled", "torn"]
    starts = [train(name, name=name, npus=2, replicas=1, wait=False) for name in names]
    starts += [train("stuck", name="stuck", node_selector={"pool": "none"}, hardware="a2", wait=False)]
    starts += [task("cluster", "npu_cluster_info", nodes=["x-1", "x-2", "x-3"])]
    assert lab.run_tasks(starts)["cluster"]["verdict"] == "passed"
    for name in names:
        lab.wait_for(lambda: table_of(lab, f"rings-config-{name}")["status"] == "completed", name)  # noqa: B023

    def annotate(name, **notes):
        lab.patch("pods", f"{name}-master-0", {"metadata": {"annotations": notes}})

    lab.patch("pods", "unready-master-0", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    (status,) = lab.get("pods", "restarted-master-0")["status"]["containerStatuses"]
    lab.patch("pods", "restarted-master-0", {"status": {"containerStatuses": [{**status, "restartCount": 2}]}})
    pod = lab.get("pods", "short-master-0")
    annotate(
        "short", **{"huawei.com/AscendReal": pod["metadata"]["annotations"]["huawei.com/AscendReal"].split(",")[0]}
    )
    annotate("disagreeing", **{"huawei.com/Ascend910": "Ascend910-14,Ascend910-15"})
    pod = lab.get("pods", "doubled-master-0")
    thief = {"name": "thief", "labels": {"npuops-lab/idle": "true"}, "annotations": pod["metadata"]["annotations"]}
    spec = {"nodeName": pod["spec"]["nodeName"], "containers": [{"name": "a", "image": "a"}]}
    lab.create("pods", {"metadata": thief, "spec": spec})
    torn = table_of(lab, "rings-config-torn")
    torn["server_list"][0]["device"][1]["rank_id"] = "0"
    lab.patch("configmaps", "rings-config-torn", {"data": {"hccl.json": json.dumps(torn)}})
    for pod in lab.items("pods", None, labelSelector="npuops-lab/idle"):
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
        if name.endswith("x-2") or name.startswith(("volcano-scheduler", "ascend-operator")):
            lab.patch("pods", name, {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, namespace)
    lab.update_node("x-3", unhealthy=[7], labels={"pool": "x"})

    looks = [task(name, "npu_job_info", name=name) for name in [*names, "stuck"]]
    looks += [task("silent", "npu_job_info", name="healthy", expect_log="loss"), task("cluster", "npu_cluster_info")]
    lab.grant([{"apiGroups": ["mindxdl.gitee.com", ""], "resources": ["ascendjobs", "pods"], "verbs": ["get", "list"]}])
    looks += [task("confined", "npu_job_info", name="healthy", forbid_log="x", kubeconfig=lab.unprivileged_kubeconfig)]
    play = lab.run_tasks(looks)

    def failed(name):
        return {check for check, outcome in play[name]["checks"].items() if outcome["status"] == "failed"}

    assert play["healthy"]["verdict"] == "passed"
    assert {name: failed(name) for name in [*names[1:], "silent"]} == {
        "unready": {"pods"},
        "restarted": {"restarts"},
        "short": {"card_count", "card_annotations"},
        "disagreeing": {"card_annotations"},
        "doubled": {"cards_unique"},
        "torn": {"rank_table"},
        "silent": {"expect_log"},
    }
    assert "No node has the labels" in play["stuck"]["cause"]
    assert play["confined"]["verdict"] == "incomplete" and len(play["confined"]["problems"]) == 2
    assert failed("cluster") == {"device_plugin", "volcano", "operator", "npu_exporter", "node_labels", "npus"}
    nodes = play["cluster"]["nodes"]
    assert [nodes["x-3"][key] for key in ("capacity", "allocatable", "unhealthy")] == [8, 7, 1]
    assert sum(node["allocated"] for node in nodes.values()) == 14


@pytest.mark.slow
def test_every_vendor_manifest_is_unchanged_on_a_second_run(lab, shared):
    lab.configure(volcano="mindcluster", crds=str(shared / "crds"))
    for namespace in ("vcjob", "mindie"):
        if not lab.get("namespaces", namespace):
            lab.create("namespaces", {"metadata": {"name": namespace}})
    tasks, paths = [], sorted((shared / "examples").glob("*.yaml"))
    for at, path in enumerate(paths):
        kinds = {document["kind"] for document in yaml.safe_load_all(path.read_text()) if document}
        module = "ascend_job" if "AscendJob" in kinds else "volcano_job"
        tasks += [task(f"{step}_{at}", module, src=path, wait=False) for step in ("first", "second")]
        tasks.append(task(f"gone_{at}", module, src=path, state="absent"))
    play = lab.run_tasks(tasks)
    assert len(paths) == 9
    for at, path in enumerate(paths):
        results = [play[f"{step}_{at}"] for step in ("first", "second", "gone")]
        assert [(one.get("msg"), one["changed"]) for one in results] == [(None, True), (None, False), (None, True)], (
            path
        )


def test_a_check_that_saw_only_a_part_does_not_pass(lab):
    lab.configure(components=True)
    looks = [task("cluster", "npu_cluster_info", kubeconfig=lab.unprivileged_kubeconfig)]
    for resources, unread in ((["pods"], "device_plugin"), (["pods", "nodes"], "npus")):
        lab.grant([{"apiGroups": [""], "resources": resources, "verbs": ["list"]}])
        checks = lab.run_tasks(looks)["cluster"]["checks"]
        assert (checks[unread]["status"], checks["volcano"]["status"]) == ("not_checked", "passed"), checks
    assert "no check 'npu'" in lab.run_tasks([task("typo", "npu_cluster_info", skip=["npu"])])["typo"]["msg"]


def test_a_job_is_not_suspended_into_somebody_elses_secret(lab):
    lab.create("secrets", {"metadata": {"name": "train-suspended"}, "stringData": {"theirs": "a"}})
    play = lab.run_tasks(
        [task("made", name="train", image="a", wait=False), task("no", name="train", state="suspended")]
    )
    assert "somebody else's" in play["no"]["msg"] and lab.get("ascendjobs", "train")
    assert list(lab.get("secrets", "train-suspended")["data"]) == ["theirs"]


def test_a_jobs_pods_are_found_when_they_have_ended_and_with_rights_in_one_namespace(lab):
    add_pool(lab)
    assert not lab.run_tasks([train("made", "volcano_job")])["made"]["failed"]
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    lab.create("roles", {"metadata": {"name": "reader"}, "rules": rules})
    binding = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "User", "name": UNPRIVILEGED_USER}]}
    lab.create("rolebindings", {"metadata": {"name": "reader"}, **binding})

    def look(**options):
        seen = lab.run_tasks([task("seen", "npu_job_info", name="train", **options)])["seen"]
        return [pod["phase"] for pod in seen["pods"]], seen["checks"]["cards_unique"]["status"]

    assert look(kubeconfig=lab.unprivileged_kubeconfig) == (["Running", "Running"], "not_checked")
    lab.configure(volcano="off")
    first, second = (pod["metadata"]["name"] for pod in lab.items("pods"))
    lab.patch("pods", first, {"status": {"phase": "Succeeded"}})
    assert look() == (["Succeeded", "Running"], "passed")
    lab.patch("pods", second, {"status": {"phase": "Failed"}})
    assert look() == (["Succeeded", "Failed"], "not_checked")
