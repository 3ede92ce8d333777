import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.collective import Collective
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.mpirun import Host, Measurement, command_line
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.toolchain import Toolchain, parse_probe
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.variables import parse_hccl_environment

HOSTS = tuple(Host(name, name, "eth0") for name in "abc")


def line(hosts=HOSTS, npus=range(16), env=None, **toolchain):
    measurement = Measurement(hosts, tuple(npus), Collective(), env or {})
    return command_line(measurement, Toolchain("mpirun", bin_dir="/bin", **toolchain), hosts[0])


def test_mpich_gets_each_host_once_and_a_rank_for_each_npu():
    command = line(env={"HCCL_RDMA_TC": "100"})
    assert (
        "-hosts a:16,b:16,c:16 -genv HCCL_EXEC_TIMEOUT 136 -genv HCCL_RDMA_TC 100 -n 48 -env HCCL_SOCKET_IFNAME =eth0"
        in command
    )
    assert command.endswith("/bin/all_reduce_test -b 8K -e 64M -f 2 -d fp32 -o sum -p 16 -c 1")


def test_open_mpi_is_told_every_variable():
    words = shlex.split(line(npus=[4, 5], env={"A": "b c"}, open_mpi=True))
    passed = {words[at + 1] for at, word in enumerate(words) if word == "-x"}
    assert {"A=b c", "HCCL_TEST_USE_DEVS=4,5", "HCCL_SOCKET_IFNAME==eth0"} <= passed
    assert words[words.index("--host") + 1] == "a:2,b:2,c:2"


def test_hosts_with_another_interface_get_their_own_section():
    first, second = line((*HOSTS[:2], Host("c", "c", "bond0")), range(8)).split(" : ")
    assert "-n 16 -env HCCL_SOCKET_IFNAME =eth0" in first and second.startswith("-n 8 -env HCCL_SOCKET_IFNAME =bond0")


def test_the_operators_own_interface_variable_wins():
    assert line(env={"HCCL_SOCKET_IFNAME": "enp"}).count("HCCL_SOCKET_IFNAME") == 1


def test_a_thousand_hosts_go_in_a_file_with_a_longer_connect_timeout():
    command = line(tuple(Host(f"n{number}", f"n{number}") for number in range(1000)), range(8))
    assert "-f <(printf '%s\\n' n0:8 n1:8" in command and "HCCL_CONNECT_TIMEOUT 600" in command


@pytest.mark.parametrize("address", ["-oProxyCommand=x", "a,b", "a b", "a;b", "$(x)", ""])
def test_a_host_that_mpirun_would_misread_is_refused(address):
    with pytest.raises(InputError):
        Host("name", address)


def test_every_flag():
    options = {
        "op": "reduce",
        "step_bytes": "1M",
        "iterations": 5,
        "warmup_iterations": 0,
        "reduction": "max",
        "root": 1,
    }
    options |= {"check": "verbose", "zero_copy": True, "device_time_only": True, "nslb": True, "accelerator": "aiv"}
    expected = "-b 8K -e 64M -i 1048576 -d fp32 -o max -p 8 -n 5 -w 0 -r 1 -c 2 -z 1 -t 1 -s 1 -a aiv"
    assert " ".join(Collective.from_options(options).flags(8)) == expected


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"min_bytes": "1G", "max_bytes": "1M"}, "min_bytes"),
        ({"step_bytes": 0}, "step_bytes"),
        ({"step_factor": 1.0}, "step_factor"),
        ({"min_bytes": 1, "step_factor": 1.5}, "never reach"),
        ({"max_bytes": "9T"}, "max_bytes"),
        ({"device_time_only": True, "iterations": 101}, "iterations"),
        ({"zero_copy": True, "symmetric_memory": True}, "zero_copy"),
        ({"check": "maybe"}, "check"),
    ],
)
def test_impossible_options_are_named(options, named):
    with pytest.raises(InputError, match=named):
        Collective.from_options(options)


@pytest.mark.parametrize("env", [{"HCCL_RDMA_TC": 101}, {"HCCL_RDMA_SL": 8}, {"HCCL_BUFFSIZE": "2G"}, {"A B": 1}])
def test_variables_that_hccl_would_refuse(env):
    with pytest.raises(InputError, match=next(iter(env))):
        parse_hccl_environment(env, "env")


def test_the_deadline_outlasts_hccls_own_and_grows():
    def deadline(hosts=1, env=None, **collective):
        return Measurement(HOSTS[:1] * hosts, tuple(range(8)), Collective(**collective), env or {}).deadline

    assert 140 < deadline() < deadline(hosts=100) < 1836
    assert deadline(max_bytes=4 << 30) > deadline()
    assert deadline(env={"HCCL_CONNECT_TIMEOUT": "900"}) > 920


ROUTES = (
    "npuops route Iface Destination Mask\nnpuops route eth0 00000000 00000000\nnpuops route bond0 0000010A 0000FFFF\n"
)


@pytest.mark.parametrize(
    ("output", "interface"),
    [
        ("npuops address 10.1.2.3\nnpuops holds bmc0 10.1.2.30\nnpuops holds enp1 10.1.2.3\n" + ROUTES, "enp1"),
        ("npuops address 10.1.2.3\n" + ROUTES, "bond0"),
        ("npuops address 10.2.2.3\n" + ROUTES, "eth0"),
        ("npuops address 127.0.0.2\n" + ROUTES, None),
        ("npuops address \n" + ROUTES, None),
    ],
)
def test_the_interface_follows_the_address(output, interface):
    assert parse_probe(output).interface == interface


@given(st.lists(st.tuples(st.sampled_from(["address", "holds", "route", "env"]), st.text() | st.just("10.0.0.1"))))
def test_a_probes_stray_output_finds_no_mpirun(lines):
    assert parse_probe("".join(f"npuops {key} {value!r}\n" for key, value in lines)).mpirun is None


@given(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"])), st.booleans())
def test_a_variables_value_stays_one_word(value, open_mpi):
    words = shlex.split(line(env={"NOTE": value}, open_mpi=open_mpi))
    assert f"NOTE={value}" in words if open_mpi else words[words.index("NOTE") + 1] == value
