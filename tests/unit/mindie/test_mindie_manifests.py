import json
import shutil
import subprocess

import pytest
import yaml

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.base.task import Task
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.ascend import ASCEND_JOB
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.diff import changes_between
from ansible_collections.npuops.ascend.plugins.module_utils.mindie.fit import misfit
from ansible_collections.npuops.ascend.plugins.module_utils.mindie.service import describe_service
from ansible_collections.npuops.ascend.plugins.module_utils.mindie.upgrade import unless_deployed_earlier
from ansible_collections.npuops.ascend.plugins.module_utils.nodes.node import NpuNode
from ansible_collections.npuops.ascend.plugins.module_utils.npu.hardware import A2, A3
from ansible_collections.npuops.ascend.plugins.modules import mindie_service
from lab.base.host import STANDINS
from tests.support.mindie import objects, options


@pytest.fixture
def release(tmp_path):
    return shutil.copytree(STANDINS / "mindie", tmp_path / "release")


def test_labels_stand_on_jobs_pods_and_tables():
    made = objects(prefill={"instances": 2}, decode={"nodes": 2}, coordinator={"replicas": 3})
    jobs = {name: one for name, one in made.items() if one["kind"] == "AscendJob"}
    assert {name[7:]: sum(role.replicas for role in ASCEND_JOB.roles(job)) for name, job in jobs.items()} == {
        "server-p0": 1,
        "server-p1": 1,
        "server-d0": 2,
        "ms-controller": 1,
        "ms-coordinator": 3,
    }
    for name, job in jobs.items():
        app = "mindie-ms-server" if "server" in name else name
        wanted = {"app": app, "jobID": "chat", "framework": "pytorch", "ring-controller.atlas": "ascend-910b"}
        for holder in (job, *(role.template for role in ASCEND_JOB.roles(job))):
            assert wanted.items() <= holder["metadata"]["labels"].items()
    for name, role in (("mindie-server-p1", "2"), ("mindie-server-d0", "1")):
        table = made[f"rings-config-{name}"]["metadata"]["labels"]
        assert table["grt-group/deploy-server"] == made[name]["metadata"]["labels"]["grt-group/deploy-server"] == role
        assert table["mx-consumer-cim"] == "true"
    assert '"modelWeightPath": "/model"' in made["mindie-server-decode-config"]["data"]["config.json"]


def test_scaling_changes_no_other_object():
    before, after = objects(prefill={"instances": 2}), objects(decode={"instances": 2})
    assert all(before[name] == after[name] for name in before.keys() & after.keys())


def test_a3_gets_its_block_and_no_selector():
    job = objects(hardware="a3", decode={"nodes": 4})["mindie-server-d0"]
    assert (job["metadata"]["annotations"]["sp-block"], job["metadata"]["labels"]["fault-scheduling"]) == (
        "64",
        "force",
    )
    assert ASCEND_JOB.roles(job)[1].template["spec"]["nodeSelector"] == {"accelerator": "huawei-Ascend910"}
    with pytest.raises(InputError, match="16, 32, 64"):
        objects(hardware="a3", decode={"nodes": 4, "sp_block": 48})


def test_a_distributed_decode_changes_the_labels(release):
    config = (release / "conf/config.json").read_text()
    (release / "config_d.json").write_text("\ufeff" + config.replace("false", "true"))
    made = objects(release_dir=str(release))
    assert [made[f"mindie-server-{at}"]["metadata"]["labels"]["grt-group/deploy-server"] for at in ("p0", "d0")] == [
        "0",
        "1",
    ]


def test_every_missing_file_is_named(release):
    (release / "conf/ms_controller.json").unlink()
    (release / "boot_helper/boot.sh").write_text("cp node_manager.json .")
    with pytest.raises(InputError) as refusal:
        objects(release_dir=str(release))
    assert refusal.value.details["missing"] == ["ms_controller.json", "node_manager.json"]


def test_the_releases_variables_stay_text_in_the_boot_script(release):
    (release / "boot_helper/boot.sh").write_bytes(b'#!/bin/bash\r\nset_decode_env\r\necho "$A"\r\n')
    (release / "conf/mindie_env.json").write_text(json.dumps({"mindie_server_decode_env": {"A": "it's $(id)"}}))
    script = objects(release_dir=str(release))["boot-bash-script"]["data"]["boot.sh"]
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout == "it's $(id)\n"


def test_any_part_of_a_pod_can_be_overridden():
    own = {"spec": {"containers": [{"resources": {"limits": {"memory": "1Ti"}}}]}}
    made = objects(pod_template={"spec": {"hostIPC": True}}, decode={"pod_template": own})
    specs = [ASCEND_JOB.roles(made[f"mindie-server-{at}"])[0].template["spec"] for at in ("p0", "d0")]
    assert [(s["hostIPC"], s["containers"][0]["resources"]["limits"]["memory"]) for s in specs] == [
        (True, "1000Gi"),
        (True, "1Ti"),
    ]


def test_the_whole_service_must_fit_node_by_node():
    labels = {"accelerator": "huawei-Ascend910", "accelerator-type": "module-910b-8"}
    nodes = [NpuNode(name, labels, {}, [], True, False, None, "huawei.com/Ascend910", 8, 8) for name in "ab"]

    def problem(family=A2, **given):
        return misfit([one for one in objects(**given).values() if one["kind"] == "AscendJob"], nodes, family)

    assert problem(prefill={"instances": 2, "npus": 4}) is None
    assert "need 15 NPUs" in problem(prefill={"instances": 2, "npus": 5}, decode={"npus": 5})
    assert problem(A3, hardware="a3", prefill={"npus": 2}, decode={"npus": 2})


def test_manifests_are_written_without_a_cluster(tmp_path):
    def render(**given):
        return mindie_service.run(Task(options(state="rendered", dest=str(tmp_path), kubeconfig="/missing", **given)))

    (tmp_path / "1-mine.yaml").write_text("kind: Mine")
    assert [render(prefill={"instances": 2})["changed"] for _ in range(2)] == [True, False]
    render()
    kinds = [yaml.safe_load(path.read_text())["kind"] for path in sorted(tmp_path.iterdir())]
    assert (kinds[0], kinds[-4:], kinds.count("AscendJob"), "Mine" in kinds) == (
        "Namespace",
        ["AscendJob"] * 4,
        4,
        True,
    )
    with pytest.raises(InputError, match="its own dest"):
        render(job_id="other")


def server_resources(job):
    return job["spec"]["replicaSpecs"]["Master"]["template"]["spec"]["containers"][0]["resources"]


@pytest.mark.parametrize("hardware", ["a2", "a3"])
def test_servers_are_rescheduled_after_a_fault_on_all_hardware(hardware):
    labels = objects(hardware=hardware)["mindie-server-d0"]["metadata"]["labels"]
    assert (labels["fault-scheduling"], labels["fault-retry-times"]) == ("force", "10000")


def test_a_servers_memory_is_an_option():
    made = objects(decode={"memory": "600Gi"})
    usual, given = server_resources(made["mindie-server-p0"]), server_resources(made["mindie-server-d0"])
    assert (usual["requests"]["memory"], usual["limits"]["memory"]) == ("64Gi", "1000Gi")
    assert "cpu" not in usual["limits"]
    assert (given["requests"]["memory"], given["limits"]["memory"]) == ("600Gi", "600Gi")
    with pytest.raises(InputError, match=r"prefill\.memory"):
        objects(prefill={"memory": "600"})


def test_a_server_that_the_first_release_deployed_is_left_running():
    bundle = describe_service(options(), "chat").bundles[0]
    live = json.loads(json.dumps(bundle.job))
    for label in ("fault-scheduling", "fault-retry-times"):
        del live["metadata"]["labels"][label]
    server_resources(live)["limits"].update(cpu="64", memory="256Gi")
    assert changes_between(live, bundle.job)
    assert not changes_between(live, unless_deployed_earlier(bundle, live).job)
    changed = describe_service(options(image="b"), "chat").bundles[0]
    assert unless_deployed_earlier(changed, live) is changed
