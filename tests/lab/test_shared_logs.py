import json
import os
import shutil
import tarfile

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.logs.tree import stale_jobs
from lab import ssh_hosts
from lab.base.host import engine
from lab.playbook import run_playbook
from tests.support.docker_node import Node

ROOT = "/mnt/shared/logs"
TOKEN = "hunter2hunter2"
FAILS_ON_RANK_1 = """
rank_log "$RANK" echo "step of $RANK"; echo plog >$ASCEND_WORK_PATH/log/plog-1.log; echo "using $HF_TOKEN"
[ "$RANK" = 1 ] && sleep 2 && echo no such dataset && exit 3
trap 'echo stopped; exit 0' TERM; sleep 3000 & wait
"""


def over_ssh(lab, playbook, *arguments, down=(), apart=(), **variables):
    """Hosts behind a real sshd. Those that are `down` do not answer, and those `apart` have disks of their own."""
    hosts = ssh_hosts.docker_hosts(lab)
    hosts |= {name: host for name, host in (ssh_hosts.bare_hosts(lab) if apart else {}).items() if name in apart}
    for name in down:
        hosts[name] |= {"ansible_control_path": "none"}
        (lab.folder / f"ssh/{name}.conf").unlink()
    usual = {"shared_logs_root": lab.shared / "logs", "shared_logs_perf_dir": lab.shared / "perf"}
    usual |= {"npu_kubeconfig": lab.kubeconfig}
    try:
        return run_playbook(playbook, *arguments, hosts=hosts, variables=usual | variables)
    finally:
        ssh_hosts.remove_hosts(lab)


def one_at_a_time(folder, role, **options):
    task = {"ansible.builtin.include_role": {"name": f"npuops.ascend.{role}", **options}}
    play = {"hosts": "npu_nodes", "gather_facts": False, "serial": 1, "tasks": [task]}
    (folder / "serial.yml").write_text(json.dumps([play]))
    return folder / "serial.yml"


def files_in(folder):
    (path,) = folder.iterdir()
    with tarfile.open(path) as archive:
        return {member.name.partition("/")[2]: archive.extractfile(member).read().decode("gbk") for member in archive}


@pytest.mark.slow
def test_a_failed_job_names_its_first_rank_frees_its_npus_and_leaves_an_archive(lab, tmp_path):
    # Only a lab that runs as root can make sub-paths as the kubelet does.
    user = {"spec": {"securityContext": {"runAsUser": 4242}}} if os.geteuid() == 0 else {}
    variables = {
        "shared_logs_dest": tmp_path / "ssh",
        "train_job_name": "bert",
        "train_job_image": lab.image,
        "train_job_command": ["bash", "-c", FAILS_ON_RANK_1],
        "train_job_env": {"HF_TOKEN": TOKEN},
        "train_job_replicas": "2",
        "train_job_npus": 4,
        "train_job_wait_for": "completed",
        "train_job_shared_logs": ROOT,
        "train_job_options": {"pod_template": user},
    }
    lab.patch("nodes", "node-1", {"spec": {"unschedulable": True}})
    play = over_ssh(lab, "playbooks/train.yml", "--diff", "-vvv", down=["node-1"], **variables)
    message = play["Fail with the cause"]["msg"]
    assert play.rc and "exited with code 3" in message and "no such dataset" in message, play.output
    assert str(tmp_path / "ssh/bert-") in message and TOKEN not in play.output
    lab.wait_for(lambda: len(lab.items("pods")) == 1, "the other rank to end")

    pods, files = play["train_job_result"]["pods"], files_in(tmp_path / "ssh")
    for pod in pods:
        node = f"nodes/{pod['node']}"
        assert files[f"{node}/train_log/rank-{pod['rank']}.txt"] == f"step of {pod['rank']}\n"
        assert "using ********" in files[f"{node}/train_log/rank-all.txt"]
        assert (
            f"{node}/process_log/plog-1.log" in files and f"{node}/device_log/hisi_logs/device-0/history.log" in files
        )
        for moment in ("before", "after"):
            assert "link status: UP" in files[f"{node}/environment_check/npu_info_{moment}.txt"]
    assert "no such dataset" in files[f"nodes/{pods[1]['node']}/pod_log/bert-worker-0.ascend.out"]
    assert {"events.txt", "objects.json", "left_out.txt"} <= set(files) and TOKEN not in str(files)
    assert "stopped" in (lab.shared / f"logs/app_log/bert/{pods[0]['node']}/train_log/rank-all.txt").read_text()

    # Later, only the share still knows the other rank's node. One of the two is down by then.
    shutil.rmtree(lab.shared / "logs/device_log")
    gone, failed = (pod["node"] for pod in pods)
    later = {"shared_logs_job": "bert", "shared_logs_dest": tmp_path / "later"}
    play = over_ssh(lab, "playbooks/collect_logs.yml", down=["node-1", failed], **later)
    assert play.rc == 0, play.output
    files = files_in(tmp_path / "later")
    assert f"nodes/{gone}/device_log/hisi_logs/device-0/history.log" in files
    assert f"nodes/{failed}/train_log/rank-1.txt" in files
    assert f"new device logs of {failed}: Ansible cannot reach it" in files["left_out.txt"]
    assert [path.name for path in (lab.shared / "logs/device_log").iterdir()] == [gone]

    # With a kubeconfig alone.
    play = lab.run_tasks(
        [
            {"npuops.ascend.npu_job_info": {"name": "bert", "forbid_log": "no such"}, "register": "job"},
            {"npuops.ascend.npu_job_logs": {"name": "bert", "dest": tmp_path / "api"}},
        ]
    )
    failure = play["job"]["first_failure"]
    assert (failure["rank"], failure["last_lines"][-1]) == (1, "no such dataset")
    assert play["job"]["checks"]["forbid_log"]["status"] == "failed" and TOKEN not in str(play["job"])
    files = files_in(tmp_path / "api")
    assert "no such dataset" in files[f"nodes/{pods[1]['node']}/train_log/rank-all.bert-worker-0.txt"]
    assert f"{ROOT}/app_log/bert: No such file" in files["left_out.txt"]


VICTIM_FIRST = r"""
trap 'exit 143' TERM; printf 'rank %s \321\265\301\267 password=Huawei@123\n' $RANK
[ "$RANK" = 1 ] || { sleep 3; echo timed out; exit 1; }
sleep 3000 & wait
"""


def test_pods_that_are_deleted_when_their_job_fails_are_in_the_archive(lab, tmp_path):
    job = {"name": "bert", "image": lab.image, "command": ["bash", "-c", VICTIM_FIRST], "replicas": 2, "npus": 4}
    play = lab.run_tasks(
        [
            {"npuops.ascend.ascend_job": job | {"wait_for": "completed"}, "ignore_errors": True},
            {
                "npuops.ascend.npu_job_info": {"name": "bert"},
                "register": "job",
                "until": "job.pods | length == 1",
                "retries": 30,
                "delay": 1,
            },
            {"npuops.ascend.npu_job_logs": {"name": "bert", "dest": tmp_path / "now"}},
        ]
    )
    assert play.rc == 0 and "Huawei" not in play.output, play.output
    (culprit,) = [text for name, text in files_in(tmp_path / "now").items() if name.endswith("bert-worker-0.txt")]
    assert culprit == "rank 1 训练 password=********\n"
    lab.run_tasks([{"npuops.ascend.npu_job_logs": {"name": "bert", "dest": tmp_path / "later"}}])
    assert "the log of bert-worker-0: the pod has been deleted" in files_in(tmp_path / "later")["left_out.txt"]


@pytest.mark.slow
def test_a_node_without_the_share_stops_the_role_and_leaves_nothing(lab, tmp_path):
    job = {"train_job_name": "bert", "train_job_image": "a", "train_job_command": "run", "shared_logs_proof_timeout": 1}
    for playbook, blind in (("playbooks/train.yml", "node-3"), (one_at_a_time(tmp_path, "shared_logs"), "node-2")):
        play = over_ssh(lab, playbook, apart=[blind], **job)
        assert play.rc and f"not shared: {blind} cannot see" in play["Prove that the storage is shared"]["msg"]
        assert not (lab.shared / "logs").exists() and not lab.items("ascendjobs")

    play = over_ssh(lab, "playbooks/train.yml", "--limit", "node-1,node-2", down=["node-1", "node-2"], **job)
    assert play.rc and "shared_logs_ssh: false" in play["Prove that the storage is shared"]["msg"]
    # A lone host is on its system disk here, and has nobody to show that the disk is shared.
    play = over_ssh(lab, "playbooks/train.yml", "--limit", "node-3", apart=["node-3"], **job)
    assert play.rc and "system disk" in play["Make the node's log folders"]["msg"]
    play = over_ssh(lab, "playbooks/train.yml", "--check", **job)
    assert play.rc == 0 and not (lab.shared / "logs").exists() and not lab.items("ascendjobs"), play.output


def test_a_mistake_in_the_job_is_named_before_a_log_folder_is_made(lab):
    play = over_ssh(lab, "playbooks/train.yml", train_job_name="Bert_1", train_job_image="a", train_job_command="run")
    assert "Bert_1" in play["train_job_result"]["msg"], play.output
    assert play.rc and not (lab.shared / "logs").exists()


@pytest.mark.slow
def test_under_serial_every_node_is_prepared_and_the_job_starts_once(lab, tmp_path):
    job = {"train_job_name": "bert", "train_job_image": lab.image, "train_job_command": "echo hello"}
    job |= {"train_job_npus": 1, "train_job_state": "restarted", "train_job_wait_for": "completed"}
    play = over_ssh(lab, one_at_a_time(tmp_path, "train_job"), down=["node-1"], train_job_shared_logs=ROOT, **job)
    assert play.rc == 0, play.output
    assert sorted(os.listdir(lab.shared / "logs/device_log")) == ["node-2", "node-3", "node-4"]
    (log,) = lab.shared.glob("logs/app_log/bert/*/train_log/rank-all.txt")
    assert log.read_text().count("hello") == 1

    collecting = one_at_a_time(tmp_path, "shared_logs", tasks_from="collect")
    play = over_ssh(lab, collecting, shared_logs_job="bert", shared_logs_dest=tmp_path / "out")
    assert play.rc == 0 and "hello" in str(files_in(tmp_path / "out")), play.output


@pytest.mark.slow
def test_a_pod_writes_to_each_kind_of_volume_and_does_not_start_without_it(lab):
    def job(name, storage):
        options = {"name": name, "image": lab.image, "command": "echo hello", "shared_logs": storage}
        options |= {"wait_for": "completed", "wait_timeout": 120}
        return {"npuops.ascend.volcano_job": options, "register": name, "ignore_errors": True}

    (lab.shared / "export/app_log").mkdir(parents=True)
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    lab.create("persistentvolumeclaims", {"metadata": {"name": "logs"}, "spec": claim})
    nfs = {"root": "/mnt/shared/export", "nfs_server": "nas"}
    new = job("new", {"root": "/mnt/shared/new", "create": True})
    play = lab.run_tasks([job("lost", "/unmounted"), job("nfs", nfs), job("claim", {"claim": "logs"}), new])
    assert "mkdir -p -m 1777 /unmounted/app_log" in play["lost"]["msg"]
    assert "hostPath type check failed" in play["lost"]["msg"] and "Timed out" not in play["lost"]["msg"]
    for name, root in (("nfs", "export"), ("new", "new"), ("claim", "claims/default/logs")):
        node = play[name]["pods"][0]["node"]
        assert "hello" in (lab.shared / root / f"app_log/{name}/{node}/train_log/rank-all.txt").read_text()


@pytest.mark.slow
def test_pruning_previews_and_spares_running_jobs(lab):
    top = lab.shared / "logs/app_log"
    for name in ("old", "running", "recent", "mine", "yours"):
        (top / name).mkdir(parents=True)
        os.utime(top / name, None if name == "recent" else (0, 0))
    lab.run_tasks([{"npuops.ascend.ascend_job": {"name": "running", "image": "a", "wait": False}}])
    variables = {"shared_logs_root": top.parent, "shared_logs_prune_days": "30", "shared_logs_keep": "mine, yours"}
    play = lab.run_playbook("playbooks/collect_logs.yml", "--limit", "node-2", "--check", variables=variables)
    assert play["shared_logs_pruned"]["removed"] == ["old"] and (top / "old").exists()
    play = over_ssh(lab, "playbooks/collect_logs.yml", down=["node-1"], apart=["node-2"], **variables)
    assert play.rc == 0 and sorted(os.listdir(top)) == ["mine", "recent", "running", "yours"], play.output


def test_a_docker_container_gets_the_same_wiring(lab):
    node, top = Node(lab), lab.shared / "logs/app_log"
    storage = {"root": str(top.parent), "job": "bert", "node": "node-1", "perf_dir": str(lab.shared / "perf")}
    options = {"npus": "1", "user": "4242", "shared_logs": storage}
    options["command"] = ["bash", "-c", "echo work in $ASCEND_WORK_PATH; exec sleep 3000"]
    assert "Mount the storage" in node.run(**options)["msg"]
    top.mkdir(parents=True)
    top.chmod(0o1777)
    try:
        assert [node.run(**options).get("changed") for _ in range(2)] == [True, False]
        log, line = top / "bert/node-1/train_log/rank-all.txt", "work in /var/log/ascend_log/ascend_work_path"
        lab.wait_for(lambda: log.exists() and line in log.read_text(), "the log")
        lab.wait_for(lambda: line in engine().logs(node.name).decode(), "the container's own log")
        assert node.run(**options, env={"NEW": "1"}).get("changed")
        lab.wait_for(lambda: log.read_text().count(line) == 2, "the second container's log")
        for path in top.rglob("*"):
            os.utime(path, (0, 0))
        lab.wait_for(lambda: stale_jobs(str(top.parent), 1, []) == [], "pruning to spare the silent container")
    finally:
        node.run(state="absent")
    assert stale_jobs(str(top.parent), 1, []) == ["bert"]


def test_a_failed_collection_does_not_hide_why_the_job_failed(lab, tmp_path):
    (tmp_path / "file").touch()
    job = {"train_job_name": "bert", "train_job_image": f"{lab.registry}/nothing:1", "train_job_npus": 1}
    play = lab.run_playbook("playbooks/train.yml", variables=job | {"shared_logs_dest": tmp_path / "file"})
    message = play["Fail with the cause"]["msg"]
    assert play.rc and "cannot pull" in message and "none were collected" in message
