import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.hccl.collective import Collective
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.output import judge, parse_rows

THREE_SIZES = Collective(min_bytes=1024, max_bytes=4096)
BANNER = "the minbytes is 1024, maxbytes is 4096, iters is 20, warmup_iters is 10\n"
HEADER = "data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:\n"
ROWS = [f"{size:<17} | {10:<14.2f} | {size / 10000:<20.5f} | success\n" for size in (1024, 2048, 4096)]
TABLE = BANNER + HEADER + "".join(ROWS)
HCCL_ERROR = "hccl interface return err ./opbase_test/x.cc:136, retcode: 19 \n"
DIED = "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n"


def test_every_sample_gives_its_listed_values(shared):
    samples = sorted((shared / "samples/hccl_test").glob("*.txt"))
    assert samples
    for sample in samples:
        expected, text = json.loads(sample.with_suffix(".json").read_text()), sample.read_text()
        rows = [{key: getattr(row, key) for key in ("bytes", "time_us", "algbw", "check")} for row in parse_rows(text)]
        assert rows == expected["rows"], sample.name
        # Some were cut short by their authors, which is no failure line.
        status = judge(Collective(), 8, text, 0).status
        assert (status in ("passed", "cut_off")) == expected["ok"], sample.name


@pytest.mark.parametrize(
    ("sample", "status", "cause"),
    [
        ("error-libmpi-missing", "launch_error", "libmpi.so.12"),
        ("error-mpich-gethostbyname", "launch_error", "/etc/hosts"),
        ("error-openmpi-orted-missing", "launch_error", "orted"),
        ("error-retcode7-init", "busy", "retcode: 7"),
    ],
)
def test_failed_samples_are_explained(shared, sample, status, cause):
    outcome = judge(Collective(), 8, (shared / f"samples/hccl_test/{sample}.txt").read_text(), 0)
    assert outcome.status == status and cause in outcome.reason


@pytest.mark.parametrize(
    ("output", "exit_code", "hung_after", "status", "cause"),
    [
        (TABLE, 0, None, "passed", ""),
        (TABLE, 1, None, "cut_off", "exited with 1"),
        (BANNER + HEADER + ROWS[0], 0, None, "cut_off", "1 of 3 rows"),
        (BANNER, 0, None, "cut_off", "0 of 3 rows"),
        (
            TABLE + "local rank_id 9, check result failed, 4096 | 1.0 | 4.0 | failed\n",
            0,
            None,
            "check_failed",
            "rank_id 9",
        ),
        (TABLE.replace("success", "failed"), 0, None, "check_failed", "1024"),
        (TABLE + "local rank_id 2, check result failed", 0, None, "check_failed", "rank_id 2"),
        (BANNER + HCCL_ERROR + DIED, 0, None, "hccl_error", "retcode: 19 (network error)"),
        (BANNER + HCCL_ERROR.replace("return err", "errreturn err"), 0, None, "hccl_error", "retcode: 19"),
        (TABLE + "hccl_op_base execute failed, Detailed logs" + ROWS[0], 0, None, "hccl_error", "execute failed"),
        (BANNER + DIED + HCCL_ERROR, 9, None, "cut_off", "BAD TERMINATION"),
        (BANNER + ROWS[0] + DIED, 124, 200, "hang", "after 200 s with 1 of 3 rows"),
        (TABLE + DIED, 124, 200, "launch_error", "mpirun hung after it"),
        (BANNER + HCCL_ERROR, 124, 200, "hccl_error", "retcode: 19"),
        ("ssh: connect to host a port 22: No route to host\n", 124, 200, "launch_error", "No route"),
        ("Error: [-p,--npus <n>] is invalid\nThis is an error in check_cmd_line.\n", 255, None, "launch_error", "[-p"),
        (
            "acl interface return err x:1, retcode: 5.\nThis is an error in get_mpi_proc.\n",
            5,
            None,
            "launch_error",
            "driver",
        ),
        ("", 0, None, "launch_error", "nothing"),
    ],
)
def test_the_earliest_error_decides(output, exit_code, hung_after, status, cause):
    outcome = judge(THREE_SIZES, 16, output, exit_code, hung_after)
    assert outcome.status == status and cause in outcome.reason


def test_sizes_rounded_by_the_tool_are_counted_from_the_banner():
    asked = Collective(op="all_gather", min_bytes=1000, max_bytes=4000)
    rounded = "the minbytes is 999, maxbytes is 1998, iters is 20\n999 | 1.0 | 1.0 | success\n1998 | 1.0 | 2.0 | NULL\n"
    assert judge(asked, 3, rounded, 0).passed


@pytest.mark.parametrize(("op", "busbw"), [("all_reduce", 0.7168), ("all_gather", 0.3584), ("broadcast", 0.4096)])
def test_bus_bandwidth(op, busbw):
    assert judge(Collective(op, 1024, 4096), 8, TABLE, 0).rows[-1].busbw == busbw


NOISE = ["", "警告：环境变量未设置\n", "\n", "Warning: Permanently added 'a' to the list of known hosts.\n", "\x1b[0m"]


@given(st.lists(st.sampled_from(NOISE), min_size=5, max_size=5), st.booleans(), st.booleans())
def test_noise_and_line_ends_change_nothing(noise, windows, marked):
    text = "".join(before + line for before, line in zip(noise, [BANNER, HEADER, *ROWS], strict=True))
    text = "\ufeff" * marked + (text.replace("\n", "\r\n") if windows else text)
    assert judge(THREE_SIZES, 8, text, 0) == judge(THREE_SIZES, 8, TABLE, 0)


@given(st.integers(0, len(TABLE) - 2))
def test_no_cut_table_passes(length):
    assert not judge(THREE_SIZES, 8, TABLE[:length], 0).passed


@given(st.text())
def test_arbitrary_text_never_passes(text):
    assert not judge(THREE_SIZES, 8, text, 0).passed
