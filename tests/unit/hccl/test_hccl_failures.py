"""What is not the hardware's fault must never get a status that blames it."""

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.collective import Collective
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.mpirun import Host, Measurement, command_line
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.output import (
    judge,
    locate_ranks,
    with_cann_logs,
    with_ranks_named,
)
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.toolchain import Toolchain
from ansible_collections.npuops.ascend.plugins.module_utils.npu.hardware import model_named
from ansible_collections.npuops.ascend.plugins.module_utils.shell.script import Finished
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.ranks.runner import Site

ONE_SIZE = Collective(min_bytes=1024, max_bytes=1024)
BANNER = "the minbytes is 1024, maxbytes is 1024, iters is 20, warmup_iters is 10\n"


def hccl(code):
    return f"hccl interface return err ./x.cc:1, retcode: {code} \n"


def acl(code):
    return f"acl interface return err ./x.cc:1, retcode: {code}.\n"


def logged(message):
    return f"[ERROR] HCCL(7,):2026-01-01-00:00:00.000.000 [x.cc:1] [7]{message}\n"


@pytest.mark.parametrize("others", ["", hccl(9), hccl(11) + acl(507048)])
@pytest.mark.parametrize(
    ("cause", "status", "advice"),
    [
        ("EJ0003: Failed to bind the IP port.\n", "busy", "HCCL_IF_BASE_PORT"),
        ("[PID: 1] T Communication_Error_Bind_IP_Port(EI0019): x\n", "busy", "60000"),
        (hccl(7), "busy", "Another process"),
        (hccl(3), "busy", "memory"),
        (hccl(24), "busy", "memory"),
        (acl(207001), "busy", "memory"),
        (hccl(5), "launch_error", "another op"),
        ("no match datatype\n", "launch_error", "datatype"),
        (hccl(1), "launch_error", "never joined"),
        (acl(107001), "launch_error", "cannot see"),
        ("EI0004: The ranktable is invalid.\n", "launch_error", "stale"),
        ("EI0008: The CANN versions are inconsistent\n", "launch_error", "versions"),
        ("Process 0 HcclGetRootInfo failed, notify other process to exit\n", "launch_error", "interface"),
        ("EJ0002: The network port is down.\n", "hccl_error", "cable"),
        (acl(507054), "hccl_error", "card's memory"),
    ],
)
def test_the_cause_beats_the_time_outs_of_the_other_ranks(others, cause, status, advice):
    for output in (others + cause, cause + others):
        outcome = judge(ONE_SIZE, 16, BANNER + output, 0)
        assert outcome.status == status and advice in outcome.reason


def test_a_link_time_out_lists_a_late_rank_beside_links_and_tls():
    reason = judge(ONE_SIZE, 16, BANNER + "EI0006: Getting socket times out.\n" + hccl(9), 0).reason
    assert all(word in reason for word in ("late or dead", "HCCL_CONNECT_TIMEOUT", "links", "TLS"))


@pytest.mark.parametrize(("codes", "status"), [([9], "launch_error"), ([9, 139], "cut_off"), ([6], "cut_off")])
def test_a_rank_that_was_only_killed_says_nothing_of_the_hardware(codes, status):
    banners = "".join(f"=   BAD TERMINATION OF ONE OF YOUR PROCESSES\n=   EXIT CODE: {code}\n" for code in codes)
    assert judge(ONE_SIZE, 8, BANNER + banners, codes[0]).status == status


def test_a_faulty_card_beats_a_mistake_that_follows_from_it():
    assert judge(ONE_SIZE, 8, BANNER + hccl(7) + acl(507054), 0).status == "hccl_error"
    assert judge(ONE_SIZE, 8, hccl(1) + acl(507033) + "This is an error in device_init.\n", 0).status == "hccl_error"


@pytest.mark.parametrize(
    ("printed", "logs", "status", "cause"),
    [
        (hccl(11), logged("host nic listen start failed, port[60000]"), "busy", "port[60000]"),
        (hccl(1), logged("Some ranks tlsStatus are inconsistent."), "launch_error", "TLS switch differs"),
        (hccl(9), logged("topo exchange server get socket timeout! timeout[120 s]"), "launch_error", "own network"),
        (hccl(1), logged("HBM MULTI BIT ECC, Uncorrectable ECC, device_id=1"), "hccl_error", "ECC"),
        (hccl(9), logged("Task run failed, taskType[Notify Wait]"), "hccl_error", "retcode: 9"),
        (hccl(9), "[INFO] HCCL(7,): tlsStatus[0]\n", "hccl_error", "retcode: 9"),
        (acl(507054), logged("topo exchange server get socket timeout!"), "hccl_error", "507054"),
    ],
)
def test_canns_logs_decide_what_a_return_code_leaves_open(printed, logs, status, cause):
    outcome = with_cann_logs(judge(ONE_SIZE, 16, BANNER + printed, 0), BANNER + printed, logs)
    assert outcome.status == status and cause in outcome.reason


def test_a_failed_rank_is_named_by_node_and_card():
    outcome = judge(ONE_SIZE, 8, BANNER + "local rank_id 6, check result failed\n", 0)
    assert locate_ranks(outcome.failed_ranks, ["a", "b"], [7, 4, 5, 6]) == [{"rank": 6, "node": "b", "npu": 6}]
    assert "b NPU 14 (rank 6)" in with_ranks_named(outcome, ["a", "b"], [12, 13, 14, 15]).reason
    assert locate_ranks([99], ["a"], [0, 1]) == []


def test_a_run_that_the_tool_did_not_verify_says_so():
    outcome = judge(Collective(min_bytes=1024, max_bytes=1024, datatype="bfp16"), 64, BANNER + "1024 | 1 | 1 | NULL", 0)
    assert (outcome.status, outcome.verified) == ("passed", False) and outcome.reason.startswith("Not verified")
    assert judge(ONE_SIZE, 64, BANNER + "1024 | 1 | 1 | success", 0).verified


@pytest.mark.parametrize(
    ("op", "datatype", "taken_by"),
    [
        ("all_reduce", "int32", "910 a2 a3 950 310p"),
        ("all_reduce", "fp64", "950"),
        ("all_reduce", "int64", "910 a2 a3 950"),
        ("reduce_scatter", "int16", "a2 a3 950 310p"),
        ("all_reduce", "bfp16", "a2 a3 950"),
        ("all_reduce", "uint8", ""),
        ("all_gather", "fp64", "910 a2 a3 950 310p"),
        ("alltoall", "hif8", "950"),
    ],
)
def test_a_type_that_the_hardware_lacks_is_refused_beforehand(op, datatype, taken_by):
    taking = []
    for model in ("910", "a2", "a3", "950", "310p"):
        try:
            Collective(op, datatype=datatype).require_supported(model_named(model).family)
            taking.append(model)
        except InputError as error:
            assert "Choose from" in str(error)
    assert taking == taken_by.split()


@pytest.mark.parametrize(("connect", "execute"), [(None, 136), ("240", 272), ("600", 612)])
def test_hccls_own_time_outs_come_before_our_deadline(connect, execute):
    env = {"HCCL_CONNECT_TIMEOUT": connect} if connect else {}
    measurement = Measurement((Host("a", "a"),), (0, 1), ONE_SIZE, env)
    assert f"HCCL_EXEC_TIMEOUT {execute} " in command_line(measurement, Toolchain("mpirun"), None)
    assert measurement.deadline > execute + 20


def test_hosts_with_ipv6_addresses_go_into_a_host_file():
    measurement = Measurement((Host("a", "2001:db8::1"), Host("b", "2001:db8::2")), (0,), ONE_SIZE)
    assert "'2001:db8::2 slots=1'" in command_line(measurement, Toolchain("mpirun", open_mpi=True), None)


def test_the_largest_size_is_run_by_itself_when_rounding_makes_the_steps_miss_it():
    def shell(script, _timeout):
        sizes = [4080] if "-b 4K" in script else [1008, 2016]
        rows = "".join(f"{size} | 1.0 | 1.0 | success\n" for size in sizes)
        last = 4080 if len(sizes) == 1 else 4000
        return Finished(f"the minbytes is {sizes[0]}, maxbytes is {last}\n{rows}\nnpuops exit 0 after 1\n", 0)

    measurement = Measurement((Host("a", "a"),), (0, 1), Collective("all_gather", 1024, 4096))
    run = Site(shell, Toolchain("mpirun"), None).measure(measurement)
    assert (run.outcome.status, [row.bytes for row in run.outcome.rows]) == ("passed", [1008, 2016, 4080])


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("hccl-ei0006-late-rank", "hccl_error", "HCCL_CONNECT_TIMEOUT"),
        ("hccl-ej0002-port-down", "hccl_error", "cable"),
        ("hccl-host-port-60000", "busy", "60000, with HCCL_IF_BASE_PORT"),
        ("hccl-op-not-supported", "launch_error", "another op"),
    ],
)
def test_the_shared_cases(shared, case, status, words):
    outcome = judge(Collective(), 16, (shared / "cases/tools" / case / "output.txt").read_text(), 0)
    assert outcome.status == status and words in outcome.reason
