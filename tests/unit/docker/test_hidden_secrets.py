import json
import subprocess
import sys

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.secret.masking import masked
from lab.base.host import PROJECT
from tests.support.module_runs import RUN

ENV = {"HF_TOKEN": "s3cret-1", "https_proxy": "http://me:s3cret-2@proxy.example.com:3128", "PLAIN": "shown"}


@pytest.mark.parametrize("state", ["stopped", "misspelt"])
@pytest.mark.parametrize(("module", "key"), [("npu_docker_run", "name"), ("npu_docker_train", "container")])
def test_secret_variables_reach_neither_the_result_nor_the_hosts_log(tmp_path, module, key, state):
    options = {key: "mine", "state": state, "env": ENV, "docker_host": f"unix://{tmp_path}/none.sock"}
    done = subprocess.run(
        [sys.executable, "-c", RUN, module],
        input=json.dumps({"ANSIBLE_MODULE_ARGS": options}),
        cwd=PROJECT / ".collections",
        capture_output=True,
        text=True,
    )
    result = json.loads(done.stdout)
    assert result["failed"]
    assert ("proxy.example.com" in done.stderr) == (state == "stopped")
    assert "s3cret" not in str(result) + done.stderr


def test_the_diff_hides_the_old_containers_secrets():
    assert masked({"env": ENV}, ())["env"] == {
        "HF_TOKEN": "********",
        "https_proxy": "http://me:********@proxy.example.com:3128",
        "PLAIN": "shown",
    }
