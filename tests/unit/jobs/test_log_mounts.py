import os
import signal
import subprocess

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.npuops.ascend.plugins.filter.shared_logs import shared_logs
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.log_mounts import capturing
from lab.standins.kubelet.environment import expand


def start(folder, *command):
    environment = {**os.environ, "TRAIN_LOG_DIR": f"{folder}/train_log"}
    return subprocess.Popen(capturing(command), env=environment, stdout=subprocess.PIPE, text=True)


def test_output_and_exit_code_pass_through_and_a_restart_appends(tmp_path):
    for word in ("first; $(true)", "second"):
        process = start(tmp_path, "bash", "-c", 'echo "$0" >&2; seq 50000; exit 7', word)
        lines = process.communicate()[0].splitlines()
        assert (process.returncode, lines[0], lines[-1]) == (7, word, "50000")
    log = (tmp_path / "train_log/rank-all.txt").read_text()
    assert "first; $(true)" in log and "second" in log and log.count("\n50000\n") == 2


@pytest.mark.parametrize("name", ["TERM", "USR1"])
def test_a_signal_reaches_the_command(tmp_path, name):
    script = f"trap 'echo saved; exit 5' {name}; sleep 0.3; echo up; for _ in $(seq 600); do sleep 0.1; done"
    process = start(tmp_path, "bash", "-c", script)
    assert process.stdout.readline() == "up\n"
    process.send_signal(getattr(signal, f"SIG{name}"))
    assert (process.communicate()[0], process.returncode) == ("saved\n", 5)


def test_a_folder_that_cannot_be_written_fails_before_the_command(tmp_path):
    process = start(tmp_path / "missing", "echo", "ran")
    assert (process.communicate()[0], process.returncode) == ("", 73)


def test_kubernetes_leaves_the_wrapper_as_it_is():
    script = capturing([])[2]
    assert expand(script, {"TRAIN_LOG_DIR": "x"}) == script


def deployment():
    template = {"spec": {"containers": [{"name": "a", "image": "a", "command": ["run"]}]}}
    return {"kind": "Deployment", "metadata": {"name": "mine"}, "spec": {"template": template}}


def test_the_filter_wires_any_manifest_once():
    other = {"kind": "ConfigMap", "metadata": {"name": "other"}}
    wired = shared_logs([other, deployment()], "/logs")
    spec = wired[1]["spec"]["template"]["spec"]
    assert spec["volumes"][0]["hostPath"] == {"path": "/logs/app_log", "type": "Directory"}
    assert spec["containers"][0]["volumeMounts"][0]["subPathExpr"] == "mine/$(NPU_NODE_NAME)"
    assert wired[0] == other and shared_logs(wired, "/logs") == wired


@pytest.mark.parametrize(
    "storage",
    [
        "logs",
        "/",
        "/a/../b",
        {"root": "/a", "job": "../b"},
        {"root": "/a", "job": "$(X)"},
        {"root": "/a", "claim": "b"},
    ],
)
def test_no_name_leaves_the_log_folder(storage):
    with pytest.raises(AnsibleFilterError, match="shared_logs"):
        shared_logs(deployment(), storage)
