"""The benchmark and the training playbook on hosts that Ansible reaches over real SSH."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.base.host import CACHE, PROJECT, cache_lock, conda_programs, engine
from lab.base.instance import write_file
from lab.infra import containers
from lab.playbook import run_playbook
from lab.ssh_hosts import bare_hosts, docker_hosts, remove_hosts
from lab.standins.installers import ansible_environment
from tests.support.bench import blamed, of_runs, read_report, start_bench, statuses, variables

PAIR = ("node-1", "node-2")


@pytest.fixture
def hosts(lab):
    """Makes hosts of one kind from some of the lab's nodes."""

    def make(launcher, names=PAIR, image=None):
        made = docker_hosts(lab) if launcher == "docker" else bare_hosts(lab, image)
        return {name: made[name] for name in names}

    yield make
    remove_hosts(lab)
    for container in of_runs(lab):
        containers.remove(container["Id"])


def bench(folder, hosts, *arguments, env=None, **options):
    given = variables(folder, **{"npus_per_node": 2, "min_bytes": "64M", **options})
    play = run_playbook("playbooks/hccl_bench.yml", *arguments, variables=given, hosts=hosts, env=env)
    assert (folder / "latest").exists(), play.output
    report = read_report(folder / "latest")
    assert (play.rc == 0) == (report["verdict"] == "fit"), play.output
    return play, report


def leave_container(lab, host, name, npu, controller):
    labels = {"npuops.ascend/run-id": name, "npuops.ascend/controller": controller}
    paths = {key: value for key, value in host["npu_host"].items() if key != "container_name"}
    options = {**paths, "name": f"{lab.name}-{name}", "image": lab.image, "npus": [npu], "labels": labels}
    return {"npuops.ascend.npu_docker_run": {**options, "command": "bash", "env": {"HF_TOKEN": "s3cret-value"}}}


def ended_process():
    script = "from ansible_collections.npuops.ascend.plugins.module_utils.base.liveness import *; print(own_identity())"
    return subprocess.check_output([sys.executable, "-c", script], cwd=PROJECT / ".collections", text=True).strip()


def test_busy_and_unreachable_hosts_are_untested_and_only_dead_runs_are_removed(lab, hosts, tmp_path):
    nodes = hosts("docker", lab.nodes)
    dead = ended_process()
    left = [("node-1", "dead", dead), ("node-2", "alive", "elsewhere unknown 1"), ("node-4", "dead-too", dead)]
    made = lab.run_tasks(
        [leave_container(lab, nodes[node], name, 0, who) for node, name, who in left], "-vvv", "--diff"
    )
    assert (made.rc, "s3cret-value" in made.output) == (0, False), made.output
    (lab.folder / "ssh/node-3.conf").unlink()

    three = {name: nodes[name] for name in ("node-1", "node-2", "node-3")}
    play, report = bench(tmp_path, three, "-vvv", launcher="docker", image=lab.image)
    assert report["verdict"] == "inconclusive"
    assert [run["nodes"] for run in report["runs"]][:1] == [["node-1"]]
    assert f"container {lab.name}-alive" in json.dumps(report["nodes"]["node-2"])
    assert "cannot reach" in json.dumps(report["nodes"]["node-3"])
    assert "PRIVATE KEY" not in play.output
    assert {one["Labels"]["npuops.ascend/run-id"] for one in of_runs(lab)} == {"alive", "dead-too"}

    rest = {name: nodes[name] for name in ("node-2", "node-4")}
    cleaned = run_playbook("playbooks/cleanup.yml", variables={"hccl_bench_launcher": "docker"}, hosts=rest)
    assert cleaned.rc == 0, cleaned.output
    assert [one["Labels"]["npuops.ascend/run-id"] for one in of_runs(lab)] == ["alive"]


def test_the_training_playbook_in_check_mode_makes_nothing_and_shows_no_secret(lab, hosts):
    given = {
        "npu_container_image": f"{lab.registry}/not-pulled:1",
        "npu_container_registry_username": "operator",
        "npu_container_registry_password": "s3cret-1",
        "npu_container_env": {"HF_TOKEN": "s3cret-2"},
        "npu_container_train_env": {"WANDB_API_KEY": "s3cret-3"},
        "npu_container_train_command": "python train.py",
    }
    nodes = hosts("docker", PAIR[:1])
    play = run_playbook("playbooks/docker_train.yml", "--check", "--diff", "-vvv", variables=given, hosts=nodes)
    assert (play.rc, len(play.changed), of_runs(lab)) == (0, 2, []), play.output
    assert "s3cret" not in play.output


def test_with_the_preflight_off_only_mpirun_is_called_and_a_dead_head_is_replaced(tmp_path):
    write_file(
        tmp_path / "bin/mpirun",
        f"""#!/bin/bash
        [ "$1" = --version ] && exit
        echo "$*" >>{tmp_path}/calls
        [[ $* == *"-localhost 192.0.2.1 "* ]] && rm {tmp_path}/python-a && exit 255
        echo 'the minbytes is 67108864, maxbytes is 67108864, iters is 20, warmup_iters is 5'
        echo 'data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:'
        echo '67108864 | 2000.00 | 33.55443 | success'""",
        0o755,
    )
    for tool in ("npu-smi", "hccn_tool", "ssh", "docker"):
        write_file(tmp_path / "bin" / tool, f"#!/bin/sh\ntouch {tmp_path}/forbidden\n", 0o755)
    nodes = {}
    for number, name in enumerate("abc", 1):
        python = tmp_path / f"python-{name}"
        write_file(python, f'#!/bin/sh\nexec {sys.executable} "$@"\n', 0o755)
        local = {"ansible_connection": "local", "ansible_python_interpreter": str(python)}
        nodes[name] = {**local, "ansible_host": f"192.0.2.{number}"}
    env = {"PATH": f"{tmp_path}/bin:{ansible_environment()['PATH']}"}
    _play, report = bench(tmp_path / "reports", nodes, env=env, launcher="host", preflight=False)
    assert (statuses(report), blamed(report)) == ({"a": "untested", "b": "healthy", "c": "healthy"}, set())
    calls = (tmp_path / "calls").read_text().splitlines()
    assert all("-hosts 192.0.2." in call for call in calls)
    assert any("-hosts 192.0.2.2:2,192.0.2.3:2 " in call for call in calls)
    assert not (tmp_path / "forbidden").exists()


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["docker", "host"])
def test_open_mpi_and_a_fault_that_the_preflight_finds(lab, hosts, tmp_path, launcher):
    image = lab.image_with(cann="8.0.RC2", mpi="openmpi")
    lab.set_tools("node-3", missing={2: "yes"})
    nodes = hosts(launcher, (*PAIR, "node-3"), image)
    _play, report = bench(tmp_path, nodes, launcher=launcher, image=image)
    assert statuses(report) == {"node-1": "healthy", "node-2": "healthy", "node-3": "faulty"}
    assert blamed(report) == {("npu", "dead", "node-3", 2)}
    assert all("--allow-run-as-root" in run["command"] for run in report["runs"])
    assert of_runs(lab) == []


@pytest.mark.slow
def test_a_head_whose_container_is_killed_is_replaced(lab, hosts, tmp_path):
    nodes = hosts("docker", (*PAIR, "node-3"))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bench, tmp_path, nodes, launcher="docker", image=lab.image, preflight=False)
        lab.wait_for(lambda: lab.runs() or running.done(), "the first test", 600)
        (head,) = [one for one in of_runs(lab) if one["Names"][0].endswith("-node-1")]
        engine().kill(head["Id"])
        report = running.result()[1]
    assert statuses(report) == {"node-1": "untested", "node-2": "healthy", "node-3": "healthy"}
    assert (blamed(report), of_runs(lab)) == (set(), [])


@pytest.mark.slow
@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_hccl_test_on_hosts_and_in_a_container(lab, hosts, tmp_path, mpi):
    nodes = hosts("host", image=lab.image_with(cann="8.0.RC2", mpi=mpi) if mpi == "openmpi" else None)
    addresses = [node["ansible_host"] for node in nodes.values()]
    (head,) = engine().containers(
        filters={"label": [f"npuops.ascend.lab={lab.name}", "npuops.ascend.lab.ssh-host=node-1"]}
    )
    test = {"hosts": addresses, "npus_per_node": 2, "min_bytes": "64M"}
    inside = {**test, "launcher": "docker", "container": head["Id"], "address": addresses[0]}
    tasks = [
        {"npuops.ascend.hccl_test": {**test, "launcher": "host"}, "register": "host"},
        {"npuops.ascend.hccl_test": inside, "register": "docker", "delegate_to": "localhost"},
    ]
    write_file(tmp_path / "play.yml", json.dumps([{"hosts": "node-1", "gather_facts": False, "tasks": tasks}]))
    play = run_playbook(tmp_path / "play.yml", hosts=nodes)
    assert play.rc == 0, play.output
    assert [(play[name]["status"], play[name]["ranks"]) for name in ("host", "docker")] == [("passed", 4)] * 2


def test_hccl_test_starts_and_removes_its_own_containers(lab, hosts, tmp_path):
    test = {"launcher": "docker", "image": lab.image, "hosts": PAIR, "npus": "2-3", "op": "broadcast", "root": 3}
    tasks = [
        {"npuops.ascend.hccl_test": test, "register": "planned", "check_mode": True},
        {"npuops.ascend.hccl_test": {**test, "min_bytes": "32M", "env": {"HCCL_RDMA_SL": 3}}, "register": "measured"},
        {"npuops.ascend.hccl_test": {**test, "npus": "3-4"}, "register": "too_many", "ignore_errors": True},
        {"npuops.ascend.hccl_test": {**test, "mpirun": "absent"}, "register": "no_mpi", "ignore_errors": True},
    ]
    write_file(tmp_path / "play.yml", json.dumps([{"hosts": "node-1", "gather_facts": False, "tasks": tasks}]))
    play = run_playbook(tmp_path / "play.yml", hosts=hosts("docker"))
    assert play.rc == 0, play.output

    assert "broadcast_test" in play["planned"]["command"] and play["planned"]["rows"] == []
    assert [row["bytes"] >> 20 for row in play["measured"]["rows"]] == [32, 64]
    (run,) = lab.runs()
    ranks = sorted((rank["node"], rank["device"], rank["env"]["HCCL_RDMA_SL"]) for rank in run["ranks"])
    assert ranks == [(node, card, "3") for node in PAIR for card in (2, 3)]
    assert "has only 4 NPUs" in play["too_many"]["msg"]
    assert play["no_mpi"]["status"] == "launch_error" and "absent was not found" in play["no_mpi"]["msg"]
    assert of_runs(lab) == []


@pytest.mark.slow
def test_the_oldest_ansible_with_python_37_on_the_nodes(lab, hosts, tmp_path):
    folder = CACHE / "ansible-core-2.16"
    with cache_lock(folder.name):
        if not folder.exists():
            install = ["install", "--quiet", "--no-deps", f"--target={folder}", "ansible-core==2.16.*"]
            subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    python, env = conda_programs("python-3.7", "python 3.7.*") / "python", {"PYTHONPATH": str(folder)}
    nodes = {name: {**host, "ansible_python_interpreter": str(python)} for name, host in hosts("docker").items()}
    assert "core 2.16" in run_playbook("playbooks/hccl_bench.yml", "--version", env=env).output
    assert bench(tmp_path, nodes, env=env, launcher="docker", image=lab.image)[1]["verdict"] == "fit"

    training = {
        "npu_container_image": lab.image,
        "npu_container_npus": [1],
        "npu_container_train_command": "/usr/local/Ascend/driver/lib64/lab/train 1",
    }
    play = run_playbook("playbooks/docker_train.yml", "--limit=node-1", variables=training, hosts=nodes, env=env)
    assert play.rc == 0, play.output
    assert play["npu_container_training"]["busy_npus"] == [1]


@pytest.mark.parametrize("how", ["ctrl-c", "power cut"])
def test_ranks_on_bare_hosts_do_not_outlive_their_run(lab, hosts, tmp_path, how):
    nodes = hosts("host")
    (host,) = engine().containers(
        filters={"label": [f"npuops.ascend.lab={lab.name}", "npuops.ascend.lab.ssh-host=node-2"]}
    )

    def left():
        return containers.run_inside(host["Id"], ["sh", "-c", "pgrep -r R,S all_reduce; ls -d /tmp/npuops-*"])[1]

    lab.set_faults({"kind": "hang", "node": "node-2"})
    with start_bench(lab, tmp_path, nodes, launcher="host", npus_per_node=2, preflight=False) as running:
        lab.wait_for(lambda: any(run["outcome"] == "hang" for run in lab.runs()), "the hang")
        if how == "ctrl-c":
            running.send_signal(signal.SIGINT)
        else:
            running.kill_with_workers()
    if how == "ctrl-c":
        lab.wait_for(lambda: (tmp_path / "latest").exists(), "the report")
        assert "someone else's job" in read_report(tmp_path / "latest")["warnings"][0]
    else:
        assert left()[0].isdigit()
        assert run_playbook("playbooks/cleanup.yml", variables={"hccl_bench_launcher": "host"}, hosts=nodes).changed
    assert left().startswith("ls: cannot access")
