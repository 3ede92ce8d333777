"""The program that tests a card, on real PyTorch for the CPU, with faults injected under it."""

import subprocess

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.shell.local import shell_here
from ansible_collections.npuops.ascend.plugins.plugin_utils.probes.cards import scripts
from ansible_collections.npuops.ascend.plugins.plugin_utils.probes.cards.results import (
    Majority,
    is_fault_of_card,
    read_results,
)
from lab.base.host import PROJECT, conda_programs
from tests.support.fake_node import fake_node

SMALL = {"matrix_size": 32, "check_size": 64, "copy_bytes": 4096, "memory_share": 0.8, "seconds": 0, "repeats": 48}
SOUND, SLOW, ROUNDS_OTHERWISE, LOW_BIT, ALWAYS_LOW_BIT, HIGH_BIT, STUCK_BIT, BAD_LINK, CRASH = range(9)
FAULTS = {
    "compute": {SLOW: 0.8},
    "memory": {SLOW: 0.7},
    "host_link": {SLOW: 0.5},
    "rounding": {ROUNDS_OTHERWISE: 1},
    "corrupt": {LOW_BIT: 1 / 3, ALWAYS_LOW_BIT: 1, HIGH_BIT: 1},
    "bit": {HIGH_BIT: 14},
    "stuck_bit": {STUCK_BIT: 1},
    "bad_link": {BAD_LINK: 1},
    "crash": {CRASH: 1},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    # An old release, as many training images have. PyPI's builds bring gigabytes of CUDA.
    python = conda_programs("pytorch-2.1", "pytorch 2.1.* cpu_generic*", "python 3.10.*", "numpy <2") / "python"
    subprocess.run([python, "-c", "import torch"], env={}, check=True)  # compiles it once, for all cards
    root = tmp_path_factory.mktemp("node")
    paths = fake_node(root, npus=9, **FAULTS)
    variables = {
        "PYTHONPATH": f"{PROJECT}/tests/support/cpu_npu:{PROJECT}",
        "CPU_NPU_NODE": f"{paths.driver_dir}/lib64/lab",
    }
    sensors = {number: ["echo", f"sensed {number}"] for number in range(9)}
    script = scripts.program_script(str(python), {**SMALL, "dtype": "bfloat16"}, sensors, str(root / "work"), 200)
    return read_results(shell_here()(scripts.environment(variables) + script, 240).output, range(9))


@pytest.fixture
def majority(results):
    majority = Majority()
    for number, result in results.items():
        majority.count(number, result)
    return majority


def test_speeds_are_those_of_the_card(results):
    sound, slow = results[SOUND].steps, results[SLOW].steps
    assert results[SOUND].is_whole, results[SOUND].failure
    for step, key, usual, left in (
        ("matmul", "tflops", 307, 0.8),
        ("memory_copy", "gb_s", 1268, 0.7),
        ("host_copy", "to_card_gb_s", 24.8, 0.5),
        ("host_copy", "to_host_gb_s", 27.6, 0.5),
    ):
        spread = 0.2 if step == "host_copy" else 0.07
        assert sound[step][key] == pytest.approx(usual, rel=spread)
        assert slow[step][key] == pytest.approx(usual * left, rel=spread)
    assert sound["matmul"]["sensor"] == "sensed 0\n"
    assert sound["memory_pattern"]["blocks"] == 12


@pytest.mark.parametrize("card", [SOUND, SLOW, ROUNDS_OTHERWISE])
def test_right_results_pass_even_if_their_bits_differ(results, majority, card):
    assert majority.wrong_results(results[card]) == ""
    assert results[card].steps["whole_numbers"]["error"] == 0
    agrees = results[card].steps["fractions"]["digest"] == results[SOUND].steps["fractions"]["digest"]
    assert agrees == (card != ROUNDS_OTHERWISE)


@pytest.mark.parametrize(
    ("card", "words"),
    [
        (LOW_BIT, "of 48 repeats"),
        (ALWAYS_LOW_BIT, "differs from that of the host and of other cards"),
        (HIGH_BIT, "far from the host's"),
        (STUCK_BIT, "1 of 12 blocks"),
        (BAD_LINK, "came back changed"),
    ],
)
def test_wrong_results_are_found(results, majority, card, words):
    assert words in majority.wrong_results(results[card])


def test_cards_that_all_vary_within_rounding_are_not_blamed(results):
    majority = Majority()
    for number in range(4):
        majority.count(number, results[LOW_BIT])
    assert majority.wrong_results(results[LOW_BIT]) == ""


def test_an_error_of_the_memory_counts_against_the_card(results):
    assert "507054" in results[CRASH].failure and results[CRASH].next_step == "matmul"
    assert is_fault_of_card(results[CRASH], [results[CRASH]])


@pytest.mark.parametrize(
    ("printed", "alone", "beside_a_sound_card"),
    [
        ("", False, True),  # it hung
        ('npuops-card 0 {"step": "matmul", "failure": "RuntimeError: error code is 507015"}', False, True),
        ('npuops-card 0 {"step": "matmul", "failure": "RuntimeError: NPU out of memory."}', False, False),
        ("npuops-card-ended 0 137", False, False),
    ],
)
def test_other_failures_count_only_where_the_program_is_known_to_work(results, printed, alone, beside_a_sound_card):
    result = read_results('npuops-card 0 {"step": "open"}\n' + printed, [0])[0]
    assert is_fault_of_card(result, [result]) == alone
    assert is_fault_of_card(result, [result, results[SOUND]]) == beside_a_sound_card
