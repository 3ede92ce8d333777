"""How often the diagnosis is right: `python -m tests.benchmarks.accuracy`. Exits 1 when a target is missed.

docs/diagnosis.md has the method. Seeds from 1,000,000 up are for tuning; the ones here are for reporting.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / ".collections"))

from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.search import Search
from lab.simulator.fabric import Traffic
from tests.support import rival_schemes
from tests.support.scoring import Score
from tests.support.simulated_runs import SIZES, Conditions, draw_cluster, measure, run_search

FIRST_SEED = 20_000
STANDARD = Conditions()
ALL_PAIRS_LARGEST = 64  # its work grows with the square of the nodes
SCHEMES = ("Ours", "DLRover", "cluster-health-scanner", "All pairs")
# Figure, title, and the range that meets the target.
FIGURES = (
    ("found", "Faulty nodes found", (0.99, 1)),
    ("found, mild", "... at 20% to 25% slower", None),
    ("blamed", "Healthy nodes blamed", (0, 0.001)),
    ("fit", "Healthy clusters called fit", (0.99, 1)),
    ("wrong fit", "Faulty clusters called fit", None),
    ("card", "Right card", (0.95, 1)),
    ("card, mild", "... at 20% to 25% slower", None),
    ("leaf", "Right leaf, none of its nodes blamed", (0.95, 1)),
    ("leaf, mild", "... at 20% to 25% slower", None),
    ("leaves blamed", "Healthy leaves blamed", None),
)
MOST_ROUNDS = {"healthy": 6, "faulty": 14}
SIZE_BANDS = ((8, 31), (32, 127), (128, 511), (512, 1024))
SMALLER = replace(STANDARD, nodes=(8, 128))
HARDER = {
    "As above": SMALLER,
    "6% noise": replace(SMALLER, noise=0.06),
    "10% noise": replace(SMALLER, noise=0.1),
    "One run in 10 an outlier": replace(SMALLER, outliers=0.1),
    "Slowdowns of 12% to 20%": replace(SMALLER, slowdown=(0.12, 0.2)),
    "Slowdowns of 5% to 12%": replace(SMALLER, slowdown=(0.05, 0.12)),
    "A third of the nodes bad": replace(SMALLER, faulty_share=(1 / 3, 1 / 3)),
    "One node alone under its leaf": replace(SMALLER, lone_node=True),
    "No leaves given": replace(SMALLER, leaves_known=0),
    "No leaves given, inventory shuffled": replace(SMALLER, leaves_known=0, shuffled=True),
}


def score_cluster(seed, conditions, with_rivals):
    cluster = draw_cluster(seed, conditions)
    scores = {"Ours": Score()}
    scores["Ours"].add_conclusion(cluster, run_search(cluster).conclusion())
    rivals = [rival_schemes.dlrover, rival_schemes.cluster_health_scanner, rival_schemes.all_pairs]
    for name, rival in zip(SCHEMES[1:], rivals[: 2 + (len(cluster.nodes) <= ALL_PAIRS_LARGEST)], strict=False):
        if with_rivals:
            blamed, rounds = rival(cluster.fresh())
            scores[name] = Score()
            scores[name].add(cluster, blamed, rounds, fit=not blamed)
    return len(cluster.nodes), scores


def score_many(pool, count, conditions, with_rivals=False):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    return list(pool.map(score_cluster, seeds, [conditions] * count, [with_rivals] * count, chunksize=10))


def total(results, scheme, smallest=0, largest=sys.maxsize):
    score = Score()
    for size, scores in results:
        if scheme in scores and smallest <= size <= largest:
            score.merge(scores[scheme])
    return score


def percent(score, figure):
    share = score.share(figure)
    return "-" if share is None else f"{share:.3%}" if "blamed" in figure else f"{share:.2%}"


def rounds_text(score):
    return " / ".join(f"{median(rounds):g}" if rounds else "-" for rounds in score.rounds.values())


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def compare(results):
    """Returns the targets that were missed."""
    scores = [total(results, scheme) for scheme in SCHEMES]
    ours, rows, missed = scores[0], [], []
    for figure, title, target in FIGURES:
        wanted = "" if not target else f">= {target[0]:.0%}" if target[0] else f"<= {target[1]:.1%}"
        own = f"{percent(ours, figure)} ({ours.right[figure]:,} of {ours.total[figure]:,})"
        rows.append([title, wanted, own, *(percent(score, figure) for score in scores[1:])])
        if target and not (ours.total[figure] and target[0] <= ours.share(figure) <= target[1]):
            missed.append(title)
    for smallest, largest in SIZE_BANDS:
        band = [total(results, scheme, smallest, largest) for scheme in SCHEMES]
        title = f"Rounds, healthy / faulty, {smallest} to {largest:,} nodes"
        rows.append([title, "<= {healthy} / {faulty}".format(**MOST_ROUNDS), *map(rounds_text, band)])
        if any((band[0].median_rounds(which) or 0) > most for which, most in MOST_ROUNDS.items()):
            missed.append(title)
    print_table(["Figure", "Target", *SCHEMES[:-1], f"All pairs (up to {ALL_PAIRS_LARGEST} nodes)"], rows)
    return missed


def break_down(pool, count):
    figures = ("found", "blamed", "fit", "wrong fit", "card", "leaf")
    rows = []
    for title, conditions in HARDER.items():
        score = total(score_many(pool, count, conditions), "Ours")
        rows.append([title, *(percent(score, figure) for figure in figures), rounds_text(score)])
    headings = ["Found", "Healthy blamed", "Healthy fit", "Faulty fit", "Card", "Leaf", "Rounds"]
    print_table([f"{count} clusters of 8 to 128 nodes", *headings], rows)


def computing_seconds(faulty_share):
    """Processor time of the search alone on 4,096 nodes, the fabric model aside."""
    conditions = Conditions(nodes=(4096, 4096), faulty_share=(faulty_share,) * 2, healthy_share=float(not faulty_share))
    cluster = draw_cluster(FIRST_SEED, replace(conditions, leaves_known=1))
    start, measuring = time.process_time(), 0.0
    search = Search(cluster.nodes)
    while tests := search.next_round():
        before = time.process_time()
        outcomes = measure(cluster.fabric, [Traffic(test.nodes, test.npus, sizes=SIZES[-1:]) for test in tests])
        measuring += time.process_time() - before
        for test, outcome in zip(tests, outcomes, strict=True):
            search.record(test, outcome)
    search.conclusion()
    return time.process_time() - start - measuring


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:
        missed = compare(score_many(pool, options.clusters, STANDARD, with_rivals=True))
        break_down(pool, max(1, options.clusters // 10))
    healthy, faulty = computing_seconds(0), computing_seconds(0.1)
    print(f"Computing at 4,096 nodes (target 5 s): {healthy:.1f} s when healthy, {faulty:.1f} s with 10% faulty.")
    if max(healthy, faulty) > 5:
        missed.append("Computing time")
    print(f"Missed: {'; '.join(missed)}" if missed else "Every target is met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
