import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError, NpuOpsError
from ansible_collections.npuops.ascend.plugins.module_utils.docker.client import npus_of
from ansible_collections.npuops.ascend.plugins.module_utils.docker.spec import create_arguments, describe
from ansible_collections.npuops.ascend.plugins.module_utils.npu.host import parse_npu_host
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.containers import cards
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.containers.lifecycle import workload_in
from ansible_collections.npuops.ascend.plugins.modules.npu_docker_run import ARGUMENTS
from tests.support.fake_node import fake_node


@pytest.mark.parametrize(
    ("written", "wanted_npus"),
    [("ALL", "all"), (2, 2), ("2", 2), ([2], [2]), ("0,1", [0, 1]), ("[0]", [0]), ("2-3", [2, 3])],
)
def test_npus_as_people_write_them(written, wanted_npus):
    assert cards.parse_npus(written) == wanted_npus


@given(st.text() | st.booleans() | st.floats() | st.lists(st.integers()))
def test_other_npus_are_read_or_refused(written):
    try:
        assert cards.parse_npus(written)
    except InputError as error:
        assert "npus" in str(error)


def test_a_count_stays_within_one_ring_and_names_what_is_in_the_way():
    facts = {"model": "a2-16", "devices": [{"id": npu, "health": "OK"} for npu in range(16)]}
    held = {npu: ["container a"] for npu in range(6)}
    assert cards.pick(4, facts, held) == [10, 11, 12, 13]
    with pytest.raises(NpuOpsError, match=r"10 of 16 are free.*container a"):
        cards.pick(16, facts, held)
    assert cards.pick(2, facts, held, share=True) == [6, 7]
    assert cards.pick(16, facts, held, share=True) == list(range(16))


@pytest.mark.parametrize(
    ("rows", "works"),
    [
        (["1 0 Ss bash"], False),
        (["1 0 Ss sh -c sleep infinity", "2 1 S sleep infinity"], False),
        (["1 0 Ss tail -f /dev/null", "2 1 Z [python] <defunct>"], False),
        (["1 0 Ss python serve.py"], True),
        (["1 0 Ss bash train.sh"], True),
        (["1 0 Ss bash", "2 1 S python train.py"], True),
        (["1 0 Ss sleep infinity", "2 0 S sleep 60"], True),
    ],
)
def test_what_counts_as_a_workload(rows, works):
    assert bool(workload_in("\n".join(["PID PPID STAT COMMAND", *rows]), 1)) == works


def test_the_ascend_runtime_gets_ids_instead_of_devices(tmp_path):
    options = {name: rule.get("default") for name, rule in ARGUMENTS["argument_spec"].items()}
    options.update(image="image", ascend_runtime=True, env={"TOKEN": "s3cret", "SSH_KEY": "s3cret\nlines"})
    (tmp_path / "hccn.conf").touch()
    spec = describe(options, fake_node(tmp_path), [1, 3], None)
    arguments = create_arguments("name", spec, str(tmp_path / "env"))
    assert "--runtime=ascend" in arguments
    assert not [word for word in arguments if word.startswith("--device") or "s3cret" in word]
    assert (tmp_path / "env").read_text() == "TOKEN=s3cret\nASCEND_VISIBLE_DEVICES=1,3\n"
    container = {"HostConfig": {"Runtime": "ascend"}, "Config": {"Env": ["ASCEND_VISIBLE_DEVICES=0-2,npu-5"]}}
    assert npus_of(container, "/dev") == [0, 1, 2, 5]


def test_a_misspelt_key_of_npu_host_is_refused():
    with pytest.raises(InputError, match="device_dir"):
        parse_npu_host({"devices": "/dev"}, "node")
