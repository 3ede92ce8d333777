import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError, NpuOpsError
from ansible_collections.npuops.ascend.plugins.module_utils.docker import by_command, by_sdk
from ansible_collections.npuops.ascend.plugins.module_utils.docker.connect import connect
from ansible_collections.npuops.ascend.plugins.module_utils.docker.limits_and_ports import parse_ports, parse_ulimits
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.containers import cards
from tests.support.smi_tables import HEADER, read


def test_without_a_process_table_a_card_is_busy_by_its_load_or_its_memory():
    rows = "".join(
        f"| {card} 910B3 | OK | 90.1 45 0 / 0 |\n| 0 | NA | {load} 0 / 0 {memory} / 65536 |\n"
        for card, (load, memory) in enumerate([(0, 3400), (37, 3400), (0, 30000), ("NA", 0)])
    )
    facts = read(info=HEADER + rows)
    assert [device["processes"] for device in facts["devices"]] == [None] * 4
    assert cards.holders(facts, [], "/dev") == {1: ["a process"], 2: ["a process"]}


@pytest.mark.parametrize("setting", [{"DOCKER_HOST": "ssh://127.0.0.1"}, {"DOCKER_CONTEXT": "rootless"}])
def test_ssh_and_contexts_are_left_to_the_command(monkeypatch, tmp_path, setting):
    assert by_sdk.HAS_SDK
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    for name, value in {**setting, "PATH": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(NpuOpsError, match="no `docker` command"):
        connect({})
    (tmp_path / "docker").touch(0o755)
    assert isinstance(connect({}), by_command.CommandEngine)


@pytest.mark.parametrize("port", ["", "80:", "70000", "9-1", "1-2:3-5", "1.2.3:80:80", "80/icmp"])
def test_bad_ports(port):
    with pytest.raises(InputError, match="ports"):
        parse_ports([port])


@pytest.mark.parametrize("ulimit", ["nofile", "files=1", "nofile=2:1", "nofile=-1:5", "nofile=unlimited"])
def test_bad_ulimits(ulimit):
    with pytest.raises(InputError, match="ulimits"):
        parse_ulimits([ulimit])


@given(st.text("0123456789:-./[]udp", max_size=12))
def test_any_port_is_read_or_refused(port):
    try:
        assert parse_ports([port])
    except InputError as error:
        assert "8080:80" in str(error)
