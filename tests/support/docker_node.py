"""A lab node as a Docker host."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import docker
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from lab.base.host import PROJECT, conda_programs, engine
from lab.ssh_hosts import docker_hosts
from lab.standins.installers import ansible_environment


def call(module, options, check=False, also_import=(), sdk_path=None):
    spec = importlib.import_module(f"ansible_collections.npuops.ascend.plugins.modules.{module}").ARGUMENTS
    checked = ArgumentSpecValidator(spec["argument_spec"]).validate(options)
    assert not checked.error_messages
    python = sys.executable if sdk_path else conda_programs("python-3.7", "python 3.7.*") / "python"
    done = subprocess.run(
        [python, Path(__file__).parents[1] / "support" / "on_python37.py", *also_import, module],
        input=json.dumps([checked.validated_parameters, check]),
        env={**ansible_environment(), "PYTHONPATH": str(PROJECT / ".collections"), **(sdk_path or {})},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return json.loads(done.stdout)


class Node:
    def __init__(self, lab, sdk_path=None):
        self.sdk_path = sdk_path
        self.lab, self.name = lab, f"{lab.name}-mine"
        npu_host = docker_hosts(lab)["node-1"]["npu_host"]
        self.paths = {key: npu_host[key] for key in ("device_dir", "driver_dir", "npu_smi", "hccn_conf")}

    def run(self, check=False, **options):
        usual = {"image": self.lab.image, "command": "bash", "network_mode": "none", "stop_timeout": 0}
        given = {**self.paths, **usual, "name": self.name, "labels": self.lab.labels, **options}
        return call("npu_docker_run", given, check, sdk_path=self.sdk_path)

    def train(self, **options):
        return call("npu_docker_train", {"container": self.name, "stop_timeout": 1, **options}, sdk_path=self.sdk_path)

    def inspect(self):
        try:
            return engine().inspect_container(self.name)
        except docker.errors.NotFound:
            return None
