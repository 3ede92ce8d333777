"""Following up one node that failed: retest it, find the card, and only then blame it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from .cards import CardSearch, search_cards
from .evidence import Reading, ids, proves, worst_kind
from .inquiry import CARDS, RETEST, cards_text, symptom
from .pool import Pool, local_path
from .terms import CROSS_LEAF, INSIDE, SLOW

PLACES = {"inside": "inside the node", "port": "over RoCE"}


def follow_up(pool: Pool, name: str, where: str, failures: Sequence[Reading], retest: Callable[[], object]) -> bool:
    """`failures` are runs on all cards that nothing but this node explains. Returns whether it is blamed."""
    inquiry = pool.inquiry
    search = look_for_card(pool, name, where, failures) if len(failures) >= 2 else None
    against = [*failures, *(search.failures if search else ())]
    searching = search is not None and bool(search.next_group or search.uncompared)
    # Until a subset fails too, the cheaper guess is that the first failures were noise.
    doubted = search is not None and not search.failures and bool(search.passes) and len(failures) < 3
    proven = proves(against if searching or (search and search.card is not None) else failures)
    if search is not None and searching and (proven or not doubted):
        continue_card_search(pool, name, where, worst_kind(failures), search)
    elif not proven:
        inquiry.wish(RETEST, retest)
    if search is not None and (proven or search.several):
        blame_node(pool, name, where, against, search)
        return True
    return False


def look_for_card(pool: Pool, name: str, where: str, failures: Sequence[Reading]) -> CardSearch:
    kind = worst_kind(failures)
    can_pair = bool(_partner_path(pool, name, kind))
    can_run_alone = kind != SLOW or pool.can_control(INSIDE)

    def can_run(size: int) -> bool:
        return can_pair if _needs_partner(where, kind, size) else can_run_alone

    search = search_cards(pool.evidence.nodes[name], kind, pool.subsets(name), can_run)
    if search.uncompared and not pool.ask_for_controls(search.uncompared.test.npus, search.uncompared.like.path):
        search.uncompared = None
    return search


def continue_card_search(pool: Pool, name: str, where: str, kind: str, search: CardSearch) -> None:
    group = search.next_group
    if group is None:
        return
    path = _partner_path(pool, name, kind) if _needs_partner(where, kind, len(group)) else INSIDE

    def add_test() -> bool:
        if path == INSIDE:
            return pool.round.add((name,), group, "cards", INSIDE)
        if path == CROSS_LEAF:
            return pool.pair_up(name, pool.outsiders(pool.leaf_of[name], proven=True), "cards", group)
        return pool.pair_up(name, pool.cleared_neighbours(name), "cards", group)

    pool.inquiry.wish(CARDS, add_test)
    if kind == SLOW:
        pool.ask_for_controls(group, path)


def blame_node(pool: Pool, name: str, where: str, failures: Sequence[Reading], search: CardSearch) -> None:
    inquiry = pool.inquiry
    if search.card is None:
        inquiry.blame("node", name, PLACES[where], failures, node=name, where=where)
        detail = _about_cards(search)
    else:
        inquiry.blame(
            "npu", f"{name} NPU {search.card}", PLACES[where], failures, node=name, npu=search.card, where=where
        )
        detail = "The other NPUs pass without it."
    finding = inquiry.findings.pop()
    summary = f"{finding.summary.rstrip('.')}. {detail}".strip()
    inquiry.findings.append(replace(finding, summary=summary, evidence=ids([*failures, *search.passes])))


def leave_unproven(pool: Pool, name: str, where: str, failures: Sequence[Reading], next_test: str) -> None:
    summary = f"Too few runs to tell a fault from noise: {name} {symptom(failures, PLACES[where])}"
    pool.inquiry.leave_open([name], summary, next_test, failures)


def _about_cards(search: CardSearch) -> str:
    if search.several:
        return "It is not down to one NPU."
    if search.failures:
        return f"The smallest group that fails is {cards_text(min((r.test.npus for r in search.failures), key=len))}."
    return "No smaller group of NPUs was seen to fail." if search.passes else ""


def _needs_partner(where: str, kind: str, size: int) -> bool:
    return where == "port" or (kind == SLOW and size == 1)


def _partner_path(pool: Pool, name: str, kind: str) -> str:
    """The path to a healthy partner for card tests, or "" when there is none whose result could be judged."""
    leaf = pool.leaf_of[name]
    if pool.cleared_in(leaf) and (kind != SLOW or pool.can_control(local_path(leaf))):
        return local_path(leaf)
    outside = pool.proven_uplinks - {leaf} and pool.evidence.settings.max_cross_leaf_tests != 0
    return CROSS_LEAF if outside and (kind != SLOW or pool.can_control(CROSS_LEAF)) else ""
