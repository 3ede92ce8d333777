"""A server with no peer to be compared with: its pairs of cards are compared with each other."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ...module_utils.npu.hardware import allows_cards, card_groups
from .cards import hardware_of
from .evidence import GOOD, LAUNCH_ATTEMPTS, NOT_RUN, Like, Reading, proves
from .inquiry import CONTROL, cards_text
from .pool import Pool
from .terms import INSIDE, SLOW

Cards = tuple[int, ...]


def examine_lone_node(pool: Pool) -> None:
    (node,) = pool.nodes
    model = hardware_of(node)
    pairs = card_groups(model, node.npus, 2)
    if len(pairs) < 2 or not any(reading.outcome.passed for reading in pool.alone(node.name)):
        return
    level = max((reading.busbw for pair in pairs for reading in _readings(pool, pair)), default=0.0)
    failing = _failing_among(pool, pairs, level)
    if not failing:
        return
    (pair, failures), *others = failing.items()
    sound = [card for other in pairs if other not in failing for card in other]
    with_sound = {}
    for card in () if others else pair:
        partner = next((other for other in sound if allows_cards(model, [card, other])), None)
        if partner is not None:
            with_sound[tuple(sorted((card, partner)))] = card
    again = _failing_among(pool, list(with_sound), level) or {}

    inquiry = pool.inquiry
    inquiry.findings[:] = [one for one in inquiry.findings if (one.node, one.kind) != (node.name, SLOW)]
    if len(with_sound) == 2 and len(again) == 1:
        ((group, more),) = again.items()
        card = with_sound[group]
        part, place = f"{node.name} NPU {card}", "inside the node"
        inquiry.blame("npu", part, place, [*failures, *more], node=node.name, npu=card, where="inside")
    else:
        place = f"on {cards_text([card for group in failing for card in group])}, against its other NPUs"
        inquiry.blame("node", node.name, place, failures, node=node.name, where="inside")


def _readings(pool: Pool, cards: Cards) -> list[Reading]:
    readings = pool.evidence.alike(Like(pool.model, cards, 1, INSIDE))
    return [reading for reading in readings if reading.test.purpose == "control"]


def _failing_among(pool: Pool, groups: Sequence[Cards], level: float) -> dict[Cards, list[Reading]] | None:
    """The groups that are proven to fail, or None while one still needs a test."""
    name, failing, waiting = pool.nodes[0].name, {}, False
    for cards in groups:
        readings = _readings(pool, cards)
        for reading in readings:
            if reading.outcome.passed:
                slow = reading.busbw < level * (1 - pool.evidence.settings.tolerance)
                reading.mark, reading.expected = SLOW if slow else GOOD, level
        failures = [reading for reading in readings if reading.bad]
        if any(reading.good for reading in readings):
            continue
        if proves(failures):
            failing[cards] = failures
            continue
        summary = f"{cards_text(cards)} of {name} could not be compared with its other NPUs."
        pool.inquiry.leave_open([name], summary, f"Test {name} again.", readings)
        if sum(reading.mark == NOT_RUN for reading in readings) < LAUNCH_ATTEMPTS:
            pool.inquiry.wish(CONTROL, partial(pool.round.add, (name,), cards, "control", INSIDE))
            waiting = True
    return None if waiting else failing
