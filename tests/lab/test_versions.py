"""The oldest and the newest Ansible and Kubernetes that we support."""

import os
import subprocess

import pytest

from lab.base.host import PROJECT, conda_programs
from lab.client import Lab
from lab.playbook import run_tasks
from lab.ssh_hosts import bare_hosts
from lab.standins.nodes import default_nodes
from tests.support.bench import blamed, read_report, variables
from tests.support.jobs import idle, job


@pytest.mark.slow
@pytest.mark.parametrize(
    ("python", "packages", "kubernetes"),
    [("3.11", ["ansible-core==2.16.*", "kubernetes==28.1.*"], "1.25"), ("3.13", [], "1.34")],
    ids=["oldest", "newest"],
)
def test_jobs_and_the_main_job(tmp_path, python, packages, kubernetes):
    tools = tmp_path / "venv/bin"
    subprocess.run(
        [conda_programs(f"python-{python}", f"python {python}.*") / "python", "-m", "venv", tools.parent], check=True
    )
    subprocess.run([tools / "pip", "install", "--quiet", "-r", PROJECT / "requirements.txt", *packages], check=True)
    env = {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    lab = Lab.start(tmp_path / "lab", default_nodes(4, 2), kubernetes=kubernetes)
    try:
        assert str(tools) in lab.run_playbook("playbooks/hccl_bench.yml", "--version", env=env).output
        tasks = [idle(lab, "created", npus=2), idle(lab, "again", npus=2), job("removed", name="idle", state="absent")]
        play = lab.run_tasks(tasks, env=env)
        assert [(one["result"]["changed"], one["result"].get("msg")) for one in play.records] == [
            (True, None),
            (False, None),
            (True, None),
        ]
        assert lab.run_playbook("playbooks/prepare_nodes.yml", env=env).rc == 0

        lab.set_faults({"kind": "slow", "node": "node-2", "npu": 1, "where": "port"})
        play = lab.run_playbook("playbooks/hccl_bench.yml", variables=variables(tmp_path / "reports"), env=env)
        assert blamed(read_report(tmp_path / "reports/latest")) == {("npu", "slow", "node-2", 1)}, play.output
        assert packages or "DEPRECATION WARNING" not in play.output  # 2.16 warns about a task of its own

        # The controller has no CANN, so this passes only if the play's own connection is not used for the nodes.
        lab.set_faults()
        options = {"launcher": "host", "hosts": "node-1,node-2", "max_bytes": "8K", "report_dir": tmp_path / "hosts"}
        play = run_tasks([{"npuops.ascend.hccl_bench": options}], hosts=bare_hosts(lab), env=env)
        assert play.rc == 0, play.output
    finally:
        lab.stop()
