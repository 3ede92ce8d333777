"""The benchmark on Docker hosts whose engine goes away."""

import json

import pytest

from lab.infra import containers
from lab.playbook import run_playbook
from lab.ssh_hosts import docker_hosts, remove_hosts
from tests.support.bench import blamed, of_runs, read_report, statuses, variables
from tests.support.vanishing import engine_until


@pytest.mark.slow
def test_a_host_whose_engine_goes_away_is_untested(lab, tmp_path):
    nodes = {name: host for name, host in docker_hosts(lab).items() if name in ("node-1", "node-2")}
    given = variables(tmp_path, launcher="docker", image=lab.image, npus_per_node=2, min_bytes="64M", preflight=False)
    try:
        with engine_until(b" -hosts ") as until_mpirun:
            nodes["node-1"]["npu_host"]["docker_host"] = until_mpirun
            nodes["node-2"]["npu_host"]["docker_host"] = f"unix://{tmp_path}/gone.sock"
            play = run_playbook("playbooks/hccl_bench.yml", variables=given, hosts=nodes)
    finally:
        remove_hosts(lab)
        for container in of_runs(lab):
            containers.remove(container["Id"])
    assert (play.rc != 0, "Traceback" in play.output) == (True, False), play.output
    report = read_report(tmp_path / "latest")
    assert (statuses(report), blamed(report)) == (dict.fromkeys(nodes, "untested"), set())
    assert until_mpirun in json.dumps(report["nodes"]["node-1"])
    assert "gone.sock does not answer" in json.dumps(report["nodes"]["node-2"])
    assert "node-1 may still have the container" in play.output
