import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.npu.hardware import (
    allows_cards,
    model_named,
    model_of_chips,
)


@pytest.mark.parametrize(
    ("chip", "count", "model"),
    [
        ("910B", 8, "910"),
        ("910ProB", 4, "910-half"),
        ("910B3", 8, "a2"),
        ("910B4-1", 8, "a2"),
        ("910B2C", 16, "a2-16"),
        ("Ascend910", 16, "a3"),
        ("310P3", 6, "310p"),
        ("910B3", 7, None),
        ("Ascend950PR", 8, "950"),
        ("Ascend950DT", 16, "950-card-16"),
        ("Ascend960", 8, None),
    ],
)
def test_model_from_chips(chip, count, model):
    assert model_of_chips(chip, count) == (model and model_named(model))


@pytest.mark.parametrize(
    ("model", "cards", "allowed"),
    [
        ("910", [2, 3], True),
        ("910", [3, 4], False),
        ("910", [0, 1, 2], False),
        ("a2", [1, 4, 6], True),
        ("a2-16", [7, 8], False),
        ("a2-16", [0, 1, 2, 3, 4, 8, 9, 10, 11, 12], True),
        ("a2-16", range(10), False),
        ("a3", [2, 3], True),
        ("a3", [1, 2], False),
    ],
)
def test_card_subsets(model, cards, allowed):
    assert allows_cards(model_named(model), list(cards)) == allowed
