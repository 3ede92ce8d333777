"""Reads what hccl_test and mpirun printed. The exit code is 0 after most failures, so the text decides."""

from __future__ import annotations

import re
from dataclasses import replace

from ..text import clean, last_lines
from .collective import Collective
from .result import BUSY, CHECK_FAILED, CUT_OFF, HANG, HCCL_ERROR, LAUNCH_ERROR, PASSED, Outcome, Row

_NUMBER = r"(\d{1,20}(?:\.\d{1,20})?)"
_ROW = re.compile(rf"^[ \t]*(\d{{1,20}}) *\| *{_NUMBER} *\| *{_NUMBER} *\| *(success|failed|NULL)", re.M | re.A)
_BANNER = re.compile(r"the minbytes is (\d{1,20}), maxbytes is (\d{1,20})", re.A)
_FAILED_RANK = re.compile(r"rank_id (\d{1,9}), check result failed", re.A)
_RETCODE = re.compile(r"hccl interface \w*return err.{0,300}?retcode: (\d{1,9})", re.A)

_TITLES = {
    CHECK_FAILED: "Failed check",
    CUT_OFF: "Cut-off table",
    HCCL_ERROR: "HCCL error",
    BUSY: "HCCL error, NPUs in use",
    LAUNCH_ERROR: "Launch error",
}
_RETCODES = {
    1: "bad parameter", 2: "null pointer", 3: "out of memory", 4: "internal error", 5: "not supported",
    6: "not found", 7: "resource unavailable", 9: "time-out", 11: "TCP connection failed",
    12: "RoCE connection failed", 15: "runtime error", 16: "driver error", 19: "network error",
}  # fmt: skip

# (status, pattern of a line, what to do). The first line that matches any explains the run; the order settles ties.
_FAILURES = [
    (status, re.compile(pattern), advice)
    for status, pattern, advice in (
        (CHECK_FAILED, r"check result failed|\| *failed|buf\[\d+\] (error|is not right)", "The result was wrong."),
        (
            BUSY,
            r"hccl interface .{0,300}retcode: 7\b|EJ0001|EI0019|ret is -8020",
            "Another process holds an NPU or one of HCCL's ports. End it and wait 10 s.",
        ),
        (LAUNCH_ERROR, r"EI0001", "HCCL refused one of its variables."),
        (HCCL_ERROR, r"HcclGetRootInfo failed|received invalid data|EI0015", "Check the network interface."),
        (
            HCCL_ERROR,
            r"(hccl|acl) interface \w*return err|\w execute failed|\bE[IJ]\d{4}\b|memory allocation error"
            r"|This is an error in (device_init|init_hcclComm|opbase_test|release_env)",
            "CANN's logs are in ~/ascend/log on the node.",
        ),
        (LAUNCH_ERROR, r"error while loading shared libraries", "Add the library's folder to LD_LIBRARY_PATH in env."),
        (LAUNCH_ERROR, r"UCX +ERROR +Not enough memory", "Give the container a larger /dev/shm."),
        (LAUNCH_ERROR, r"gethostbyname failed", "Add the node's own name to its /etc/hosts."),
        (
            LAUNCH_ERROR,
            r"^ssh: |Permission denied \(|Host key verification failed|kex_exchange_identification",
            "mpirun needs ssh without a password to every host.",
        ),
        (
            LAUNCH_ERROR,
            r"execvp error|not found$|未找到命令|failed to run command|(mpirun|_test|_proxy|orted)\W*: No such file"
            r"|unable to (find|launch) the specified",
            "Check mpirun and bin_dir: MPI and hccl_test must be at the same paths on every host.",
        ),
        (
            LAUNCH_ERROR,
            r"^Error: ?(\[-|The number of device|In judge)|^invalid (option|size)|^Check whether HCCL_"
            r"|This is an error in \w+|Alloc memory size is larger",
            "hccl_test refused its options, or sees too few NPUs.",
        ),
        (CUT_OFF, r"BAD TERMINATION|Segmentation fault|exited on signal", "A rank died."),
        (
            LAUNCH_ERROR,
            r"Fatal error in \w*_?Init|\[(mpiexec|proxy)[@:].*(error|unable|failed)|died unexpectedly"
            r"|ORTE (was unable|has lost)|not enough slots|Connection to \S+ closed",
            "MPI could not start or reach its ranks.",
        ),
    )
]
_LONGEST_LINE = 1000


def parse_rows(output: str, bus_factor: float = 1.0) -> tuple[Row, ...]:
    return tuple(
        Row(int(size), float(time_us), float(algbw), round(float(algbw) * bus_factor, 5), check)
        for size, time_us, algbw, check in _ROW.findall(clean(output).replace("\t", " "))
    )


def judge(collective: Collective, ranks: int, output: str, exit_code: int, hung_after: int | None = None) -> Outcome:
    """A pass needs every expected row, no failure line from any rank, and a clean end."""
    output = clean(output)
    rows = parse_rows(output, collective.bus_factor(ranks))
    expected = _expected_rows(collective, ranks, output, rows)
    progress = f"{len(rows)} of {expected} rows"
    failure = _earliest_failure(output)
    # Ending a hung run makes MPI complain, which is the effect and not the cause.
    if failure and not (hung_after is not None and _is_about_ending(failure[1])):
        status, line, advice = failure
        failed_ranks = tuple(sorted({int(rank) for rank in _FAILED_RANK.findall(output)}))
        return Outcome(status, rows, f"{_TITLES[status]}: {line}. {advice}", failed_ranks)
    if hung_after is not None and len(rows) >= expected:
        # Every collective finished, so this says nothing against the hardware.
        return Outcome(
            LAUNCH_ERROR,
            rows,
            f"Launch error: the table is whole, but mpirun hung after it and timed out at {hung_after} s. "
            "MPICH 4.0 built with UCX, such as Debian 12's, does that over TCP: use Open MPI or the vendor's MPICH.",
        )
    if hung_after is not None:
        return Outcome(HANG, rows, f"Hang: timed out after {hung_after} s with {progress}. Its ranks were ended.")
    if not rows and not _BANNER.search(output):
        printed = last_lines(output, 3) or "nothing"
        return Outcome(LAUNCH_ERROR, rows, f"Launch error: mpirun exited with {exit_code} and printed {printed}")
    if len(rows) < expected or exit_code != 0:
        return Outcome(CUT_OFF, rows, f"Cut-off table: {progress}, and mpirun exited with {exit_code}.")
    return Outcome(PASSED, rows)


def _expected_rows(collective: Collective, ranks: int, output: str, rows: tuple[Row, ...]) -> int:
    """New releases round sizes to the rank count, and say in the banner what they made of them."""
    banner = _BANNER.search(output)
    if banner:
        collective = replace(collective, min_bytes=int(banner.group(1)), max_bytes=int(banner.group(2)))
    if collective.step_bytes and len(rows) > 1:
        rounded_up = -(-collective.step_bytes // ranks) * ranks
        if rows[1].bytes - rows[0].bytes == rounded_up:
            collective = replace(collective, step_bytes=rounded_up)
    return max(1, len(collective.sizes()))


def _earliest_failure(output: str) -> tuple[str, str, str] | None:
    for whole_line in output.split("\n"):
        line = whole_line.strip()[:_LONGEST_LINE]
        if line.endswith(("| success", "| NULL")) and _ROW.fullmatch(line):
            continue
        for status, pattern, advice in _FAILURES:
            if pattern.search(line):
                return _explained(status, " ".join(line.split()).strip("=.: "), advice, output)
    return None


def _explained(status: str, line: str, advice: str, output: str) -> tuple[str, str, str]:
    """Some first lines say little without the ones after them."""
    if status == HCCL_ERROR and "This is an error in get_mpi_proc" in output:
        return LAUNCH_ERROR, line, "CANN cannot count the NPUs. Check that the driver is installed and mounted."
    if status == LAUNCH_ERROR and "gethostbyname failed" in output and "gethostbyname" not in line:
        return status, f"{line}: gethostbyname failed", "Add the node's own name to its /etc/hosts."
    retcode = _RETCODE.search(line)
    if retcode and int(retcode.group(1)) in _RETCODES:
        line += f" ({_RETCODES[int(retcode.group(1))]})"
    return status, line, advice


def _is_about_ending(line: str) -> bool:
    return bool(re.search(r"BAD TERMINATION|exited on signal|^\[(mpiexec|proxy)[@:]|ORTE has lost|closed", line))
