from dataclasses import asdict

from lab.playbook import run_tasks
from tests.support.fake_node import fake_node


def test_npu_facts_reads_the_paths_of_npu_host_and_an_option_beats_them(tmp_path):
    paths, other = fake_node(tmp_path / "a", npus=2), fake_node(tmp_path / "b", npus=1)
    npu_host = {**asdict(paths), "device_dir": "{{ devices }}", "container_name": "mine"}
    task = {"npuops.ascend.npu_facts": {}, "vars": {"npu_host": npu_host, "devices": paths.device_dir}}
    given = {"npu_smi": other.npu_smi, "device_dir": other.device_dir, "gather_subset": "min"}
    play = run_tasks([task | {"register": "usual"}, task | {"npuops.ascend.npu_facts": given, "register": "given"}])
    assert play.rc == 0, play.output
    assert [port["link"] for port in play["usual"]["ansible_facts"]["npu"]["ports"]] == ["UP", "UP"]
    assert len(play["given"]["ansible_facts"]["npu"]["devices"]) == 1
