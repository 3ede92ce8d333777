"""Each mistake gets one message with its cause, no traceback, and changes nothing."""

import socket
import sys

import yaml

from tests.support.bench import left_in_cluster


def test_bad_input_is_refused_before_anything_changes(lab, tmp_path):
    config = yaml.safe_load(lab.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": "expired-token-value"}
    (tmp_path / "prose").write_text("this is no kubeconfig")
    (tmp_path / "baseline.json").write_text('{"schema": 99}')
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = f"https://127.0.0.1:{closed.getsockname()[1]}"
    cases = {
        "hosts is empty": {"hosts": []},
        "names 'node-1' twice": {"hosts": ["node-1", "node-1"]},
        "no node named node-9": {"hosts": ["node-9"]},
        "unable to convert to int": {"npus_per_node": "many"},
        "npus_per_node is 0": {"npus_per_node": 0},
        "no node has more than 4": {"npus_per_node": 16},
        "'8 miles' is not a size": {"min_bytes": "8 miles"},
        "is above max_bytes": {"min_bytes": "1G"},
        "HCCL_RDMA_TC is '101'": {"env": {"HCCL_RDMA_TC": 101}},
        "'fast' is not a bandwidth": {"min_busbw_across": "fast"},
        "not valid JMESPath": {"rules": ["verdict =="]},
        "has schema 99": {"baseline": tmp_path / "baseline.json"},
        "not the name of a network interface": {"interface": "eth0; reboot"},
        "The namespace '../x'": {"namespace": "../x"},
        "queue 'nope' does not exist": {"queue": "nope"},
        "priority class 'nope' does not exist": {"priority_class": "nope"},
        "tolerations must list": {"tolerations": [{"taint": "x"}]},
        "needs an image": {"image": ""},
        "Cannot write the report": {"report_dir": tmp_path / "prose"},
        "missing does not exist": {"kubeconfig": tmp_path / "missing"},
        "Cannot use": {"kubeconfig": tmp_path / "prose"},
        "nope": {"context": "nope"},
        "wrong or expired": {"kubeconfig": config},
        "patch nodes": {"kubeconfig": lab.unprivileged_kubeconfig},
        "does not answer": {"host": nobody},
    }
    good = {"hosts": ["node-1", "node-2"], "image": lab.image, "report_dir": tmp_path / "reports"}
    tasks = [{"name": cause, "npuops.ascend.hccl_bench": good | wrong} for cause, wrong in cases.items()]
    tasks += [
        {"name": "Shorten the job's", "npuops.ascend.volcano_job": {"name": "j" * 60, "image": "x"}},
        {"name": "cannot read", "npuops.ascend.volcano_job": {"src": tmp_path / "missing"}},
        {"name": "no apiVersion or kind", "npuops.ascend.volcano_job": {"definition": 5}},
        {"name": "wait_condition is not valid", "npuops.ascend.volcano_job": {"name": "a", "wait_condition": "]"}},
        {
            "name": "Missing permission to list nodes",
            "npuops.ascend.npu_node_labels": {
                "nodes": "node-1",
                "labels": "a=b",
                "kubeconfig": lab.unprivileged_kubeconfig,
            },
        },
    ]
    before = [node["metadata"]["resourceVersion"] for node in lab.items("nodes")]
    play = lab.run_tasks([{**task, "ignore_errors": True} for task in tasks], "-vvv")

    messages = {task["name"]: play[task["name"]].get("msg", "") for task in tasks}
    assert {cause: message for cause, message in messages.items() if cause not in message} == {}
    assert "Traceback" not in play.output
    assert [node["metadata"]["resourceVersion"] for node in lab.items("nodes")] == before
    assert left_in_cluster(lab) == [] and not (tmp_path / "reports").exists()


def test_no_token_is_printed(lab):
    config, token = yaml.safe_load(lab.kubeconfig.read_text()), lab.state["tokens"]["admin"]
    job = {"name": "a", "image": lab.image, "command": "true", "env": "{{ secret_env }}", "wait": False}
    tasks = [
        {"npuops.ascend.volcano_job": {**job, "kubeconfig": "{{ config }}"}},
        {"npuops.ascend.npu_node_labels": {"nodes": "node-1", "labels": "a=b", "api_key": "{{ token }}"}},
    ]
    secrets = {"config": config, "token": token, "secret_env": {"HF_TOKEN": "hf_0123456789"}}
    play = lab.run_tasks(tasks, "-vvv", "--diff", variables=secrets)
    assert play.rc == 0 and len(play.changed) == 2, play.output
    assert token not in play.output and "hf_0123456789" not in play.output
    assert "hf_0123456789" in str(lab.get("jobs", "a")["spec"])


def test_a_missing_package_names_the_interpreter(lab, tmp_path):
    (tmp_path / "kubernetes.py").write_text("raise ImportError('not installed')")
    task = {"npuops.ascend.npu_node_labels": {"nodes": "node-1", "labels": "a=b"}, "register": "result"}
    message = lab.run_tasks([task], env={"PYTHONPATH": str(tmp_path)})["result"]["msg"]
    assert "(kubernetes)" in message and sys.prefix in message


def test_an_empty_inventory_is_no_pass(lab):
    play = lab.run_playbook("playbooks/hccl_bench.yml", hosts=[])
    assert play.rc != 0 and "npu_nodes is missing or empty" in play.output


def test_a_limit_that_leaves_no_node_is_no_pass(lab):
    play = lab.run_playbook("playbooks/hccl_bench.yml", "--inventory=gateway,", "--limit=gateway")
    assert play.rc != 0 and "--limit leaves none" in play.output
