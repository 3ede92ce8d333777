import pytest

from tests.support.chaos import run_once

KEEP_LAB = True


@pytest.mark.parametrize("seed", [3, 4, 6, 8, 9])
def test_a_random_fault_gives_no_wrong_answer_and_leaves_nothing(lab, tmp_path, seed):
    _kind, _verdict, wrongs = run_once(lab, tmp_path, seed)
    assert wrongs == []
