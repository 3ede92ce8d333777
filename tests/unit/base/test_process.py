import os
import select
import signal

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.process import ProcessResult, run_process


def test_the_streams_stay_apart_unless_merged():
    command = ["sh", "-c", "echo out; echo err >&2; exit 3"]
    assert run_process(command, 30) == ProcessResult(3, b"out\n", b"err\n")
    assert run_process(command, 30, merge_stderr=True) == ProcessResult(3, b"out\nerr\n", b"")


def test_the_environment_adds_to_ours(monkeypatch, tmp_path):
    monkeypatch.setenv("OURS", "a")
    done = run_process(["sh", "-c", "echo $OURS $MORE; pwd -P"], 30, environment={"MORE": "b"}, cwd=str(tmp_path))
    assert done.stdout.decode() == f"a b\n{tmp_path.resolve()}\n"


def test_input_larger_than_a_pipe_comes_back_whole():
    given = os.urandom(1024**2)
    assert run_process(["cat"], 30, stdin=given).stdout == given


def test_input_that_is_never_read_neither_blocks_nor_fails():
    assert run_process(["true"], 30, stdin=bytes(1024**2)).exit_code == 0
    assert run_process(["sleep", "600"], 0.1, stdin=bytes(1024**2)).exit_code is None


def test_output_past_the_limit_is_dropped():
    assert run_process(["head", "-c", "1000000", "/dev/zero"], 30, most_bytes=10) == ProcessResult(0, bytes(10), b"")


def test_a_timeout_in_its_own_session_keeps_the_output_and_ends_the_children(tmp_path):
    held = tmp_path / "held"
    os.mkfifo(held)
    with open(os.open(held, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        done = run_process(["sh", "-c", f"exec 3>{held}; sleep 600 & echo started; wait"], 1, own_session=True)
        assert done == ProcessResult(None, b"started\n", b"")
        # The pipe becomes readable when the last process that holds it has ended.
        assert select.select([reader], [], [], 30)[0]


def test_a_child_that_holds_the_output_open_is_not_waited_for():
    done = run_process(["sh", "-c", "sleep 600 & echo $!"], 30)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert done.exit_code == 0


def test_a_missing_program_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        run_process([str(tmp_path / "missing")], 30)
