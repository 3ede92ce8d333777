"""Many scripts over one call, with real bash."""

import subprocess

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.shell.local import shell_here
from ansible_collections.npuops.ascend.plugins.module_utils.shell.script import Finished
from ansible_collections.npuops.ascend.plugins.plugin_utils.launchers.batch import run_together
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.trials import Script


def finished(*texts, seconds=30, shell=None):
    replies = run_together(shell or shell_here(), [Script("n", text, seconds) for text in texts])
    return [reply.finished for reply in replies]


def test_each_script_keeps_its_own_output_and_exit_code():
    assert finished("printf 'a  b\\n\\n'; exit 3", 'echo "it\'s 中" >&2; cat', "", "echo npuops-end 0 1 2") == [
        Finished("a  b\n\n", 3),
        Finished("it's 中\n", 0),
        Finished("", 0),
        Finished("npuops-end 0 1 2\n", 0),
    ]


def test_outputs_that_are_written_at_once_do_not_mix():
    expected = ["".join(f"{line}\n" for line in range(start, start + 5001)) for start in range(40)]
    assert [one.output for one in finished(*(f"seq {start} {start + 5000}" for start in range(40)))] == expected


def test_they_run_side_by_side(tmp_path):
    waits = f"until [ -e {tmp_path}/there ]; do sleep 0.05; done; echo seen"
    assert finished(waits, f"touch {tmp_path}/there")[0] == Finished("seen\n", 0)


def test_a_script_that_hangs_is_lost_alone():
    hung, other = finished("echo begun; sleep 600", "echo done", seconds=2)
    assert (hung, other) == (Finished("begun\n", None, "it did not end within 2 s"), Finished("done\n", 0))


def test_endless_output_is_lost():
    def unlimited(script, _seconds):
        return Finished(subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout, 0)

    (endless,) = finished("yes", shell=unlimited)
    assert (endless.exit_code, endless.lost) == (None, "it printed more than 8 MiB")


def test_a_call_that_breaks_loses_only_what_had_not_ended():
    def breaking(script, seconds):
        output = shell_here()(script, seconds).output
        return Finished(output[: output.index("npuops-out 1") + 16], None, "the stream broke")

    assert finished("echo one", "sleep 1; echo two", shell=breaking) == [
        Finished("one\n", 0),
        Finished("", None, "the stream broke"),
    ]


def test_a_call_that_never_reached_bash_says_why():
    assert finished("true", shell=lambda *_: Finished("No such container\n", 1))[0].lost == "No such container"


def test_a_process_that_a_script_leaves_behind_is_not_waited_for(tmp_path):
    lingers = f"(for _ in $(seq 100); do [ -e {tmp_path}/go ] && exit; sleep 0.1; done; echo late) & echo hi"
    assert finished(lingers, seconds=5) == [Finished("hi\n", 0)]
    (tmp_path / "go").touch()


def test_one_endless_line_is_lost():
    assert finished("yes | tr -d '\\n'")[0].exit_code is None


@pytest.mark.parametrize(
    ("damage", "survives"),
    [
        (lambda text: "hello" + text, True),
        (lambda text: text.replace("\n", "\r\n"), True),
        (lambda text: text.replace("npuops-out 0 ", "npuops-out 0 warn", 1), False),
        (lambda text: text.replace("npuops-out 0 ", "npuops-out! ", 1), False),
        (lambda text: text.replace("npuops-end 0 ", "npuops-end 0 warning "), False),
    ],
)
def test_noise_in_the_stream_never_passes_for_a_scripts_output(damage, survives):
    (one,) = finished("seq 1000", shell=lambda *call: Finished(damage(shell_here()(*call).output), 0))
    assert (one == Finished("".join(f"{line}\n" for line in range(1, 1001)), 0)) if survives else one.lost
