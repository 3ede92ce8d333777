"""How often the diagnosis is right: `python -m tests.benchmarks.accuracy`. Exits 1 when a target is missed.

docs/benchmarks.md has the method. Seeds from 1,000,000 up are for tuning; the ones here are for reporting.
"""

import argparse
import gc
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import mean, median

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / ".collections"))

from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.depths import DEEP, STANDARD
from ansible_collections.npuops.ascend.plugins.plugin_utils.diagnosis.terms import Settings
from tests.support import rival_schemes
from tests.support.scoring import Score
from tests.support.simulated_clusters import Conditions, draw_cluster
from tests.support.simulated_runs import observations_of, run_search, start_search

USUAL = Conditions()
SMALLER = replace(USUAL, nodes=(8, 128))
ALL_PAIRS_LARGEST = 64  # its work grows with the square of the nodes
RIVALS_EVERY = 10  # clusters. They take longer than we do, and their figures need no such precision
GROWTH_CLUSTERS = 4
RIVALS = {
    "DLRover": rival_schemes.dlrover,
    "cluster-health-scanner": rival_schemes.cluster_health_scanner,
    "cluster-readiness-engine": rival_schemes.cluster_readiness_engine,
    f"All pairs (up to {ALL_PAIRS_LARGEST} nodes)": rival_schemes.all_pairs,
}
# Figure, title, and the range that meets the target.
FIGURES = (
    ("found", "Faulty nodes found", None),
    ("port", "Right port", (0.98, 1)),
    ("port, mild", "... that lost 15% to 30%", (0.98, 1)),
    ("card", "Right card", (0.98, 1)),
    ("card, mild", "... that lost 15% to 30%", (0.98, 1)),
    ("switch", "Right leaf, rail or super-pod switch", (0.98, 1)),
    ("switch, mild", "... that lost 15% to 30%", (0.98, 1)),
    ("link", "Right link, by both its cards", (0.95, 1)),
    ("wrong fit", "Faulty clusters called fit", (0, 0.005)),
    ("blamed", "Healthy nodes blamed", (0, 0.001)),
    ("fit", "Healthy clusters called fit", (0.99, 1)),
    ("sure", "Findings of confidence 0.99 or more that are right", (0.99, 1)),
)
MOST_ROUNDS = {"healthy": 8, "faulty": 16}
SIZE_BANDS = ((8, 31), (32, 127), (128, 511), (512, 1024))
NEVER_FIT = {"wrong fit": (0, 0.005), "blamed": (0, 0.001)}
# Title: conditions, depth, the rounds that the budget allows, and targets.
OTHERS = {
    "6% noise": (replace(USUAL, noise=0.06), STANDARD, None, {"blamed": (0, 0.002), "fit": (0.97, 1)}),
    "Faults in one run of three, `deep`, 60 rounds": (
        replace(SMALLER, faults="intermittent", healthy_share=0.1),
        DEEP,
        60,
        {"any": (0.95, 1), "blamed": (0, 0.001)},
    ),
    "One bad path to the spine, `deep`": (
        replace(SMALLER, faults="spine_path", healthy_share=0),
        DEEP,
        None,
        NEVER_FIT,
    ),
    "An uplink slow under load, `deep`": (
        replace(SMALLER, faults="loaded_uplink", healthy_share=0),
        DEEP,
        None,
        NEVER_FIT,
    ),
    "No fault, `deep`": (replace(SMALLER, healthy_share=1, leaves_known=1), DEEP, None, {"fit": (0.99, 1)}),
    "No fault, `deep`, no leaves given": (
        replace(SMALLER, healthy_share=1, leaves_known=0),
        DEEP,
        None,
        {"blamed": (0, 0.001)},
    ),
}
HARDER = {
    "10% noise": replace(SMALLER, noise=0.1),
    "One run in 10 at half speed": replace(SMALLER, outliers=0.1),
    "Losses of 5% to 15%": replace(SMALLER, loss=(0.05, 0.15)),
    "Faults in one run of three, `standard`": replace(SMALLER, faults="intermittent"),
    "A third of the nodes bad": replace(SMALLER, faulty_share=(1 / 3, 1 / 3)),
    "One node alone under its leaf": replace(SMALLER, lone_node=True),
    "No leaves given": replace(SMALLER, leaves_known=0),
    "No leaves given, inventory shuffled": replace(SMALLER, leaves_known=0, shuffled=True),
}
BRIEF = {"any": "Right part", "blamed": "Healthy nodes blamed", "fit": "Healthy fit", "wrong fit": "Faulty fit"}


def score_cluster(seed, conditions, depth, most_rounds, with_rivals):
    cluster = draw_cluster(seed, conditions)
    search = run_search(cluster, Settings(depth=depth, collectives=depth.collectives), most_rounds=most_rounds)
    scores = {"Ours": Score()}
    scores["Ours"].add_conclusion(cluster, search.conclusion())
    for name, rival in RIVALS.items() if with_rivals and seed % RIVALS_EVERY == 0 else ():
        if rival is not rival_schemes.all_pairs or len(cluster.nodes) <= ALL_PAIRS_LARGEST:
            blamed, rounds = rival(cluster.fresh())
            scores[name] = Score()
            scores[name].add(cluster, blamed, rounds, fit=not blamed)
    return len(cluster.nodes), scores


def score_many(pool, seeds, conditions, depth=STANDARD, most_rounds=None, with_rivals=False):
    same = [[value] * len(seeds) for value in (conditions, depth, most_rounds, with_rivals)]
    return list(pool.map(score_cluster, seeds, *same, chunksize=4))


def total(results, scheme="Ours", smallest=0, largest=sys.maxsize):
    score = Score()
    for size, scores in results:
        if scheme in scores and smallest <= size <= largest:
            score.merge(scores[scheme])
    return score


def percent(score, figure):
    share = score.share(figure)
    return "-" if share is None else f"{share:.3%}" if figure == "blamed" else f"{share:.2%}"


def counted(score, figure):
    return (
        f"{percent(score, figure)} ({score.right[figure]:,} of {score.total[figure]:,})" if score.total[figure] else "-"
    )


def meets(score, figure, target):
    return score.total[figure] and target[0] <= score.share(figure) <= target[1]


def rounds_text(score):
    return " / ".join(f"{median(rounds):g}" if rounds else "-" for rounds in score.rounds.values())


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def compare(pool, seeds):
    """Each part of the benchmark returns the targets that it missed."""
    results, schemes = score_many(pool, seeds, USUAL, with_rivals=True), ("Ours", *RIVALS)
    ours, *rivals = (total(results, scheme) for scheme in schemes)
    rows, missed = [], []
    for figure, title, target in FIGURES:
        wanted = "" if not target else f">= {target[0]:.0%}" if target[0] else f"<= {target[1]:.1%}"
        rows.append([title, wanted, counted(ours, figure), *(percent(score, figure) for score in rivals)])
        if target and not meets(ours, figure, target):
            missed.append(figure)
    for smallest, largest in SIZE_BANDS:
        band = [total(results, scheme, smallest, largest) for scheme in schemes]
        title = f"Median rounds, healthy / faulty, {smallest} to {largest:,} nodes"
        rows.append([title, "<= {healthy} / {faulty}".format(**MOST_ROUNDS), *map(rounds_text, band)])
        if any((band[0].median_rounds(which) or 0) > most for which, most in MOST_ROUNDS.items()):
            missed.append(title)
    print_table([f"{len(seeds):,} clusters", "Target", *schemes], rows)
    return missed


def others(pool, seeds):
    rows, missed = [], []
    for title, (conditions, depth, most_rounds, targets) in OTHERS.items():
        own = seeds[: max(1, len(seeds) // (5 if depth is STANDARD else 10 if most_rounds else 20))]
        score = total(score_many(pool, own, conditions, depth, most_rounds))
        rows.append([title, str(len(own)), *(counted(score, figure) for figure in BRIEF), rounds_text(score)])
        missed += [f"{title}: {figure}" for figure, target in targets.items() if not meets(score, figure, target)]
    print_table(["Case", "Clusters", *BRIEF.values(), "Rounds"], rows)
    return missed


def break_down(pool, seeds):
    rows, seeds = [], seeds[: max(1, len(seeds) // 20)]
    for title, conditions in HARDER.items():
        score = total(score_many(pool, seeds, conditions))
        rows.append([title, *(percent(score, figure) for figure in BRIEF), rounds_text(score)])
    print_table([f"{len(seeds):,} clusters of 8 to 128 nodes each", *BRIEF.values(), "Rounds"], rows)
    return []


def computing_seconds(seed, nodes, faulty_share):
    """Processor time of the diagnosis alone, the fabric model aside."""
    conditions = Conditions(nodes=(nodes, nodes), faulty_share=(faulty_share,) * 2, leaves_known=1)
    cluster = draw_cluster(seed, replace(conditions, healthy_share=float(not faulty_share)))
    gc.collect()  # or this run would pay for the last one's garbage
    start, measuring = time.process_time(), 0.0
    search = start_search(cluster)
    while trials := search.plan():
        before = time.process_time()
        observations = list(observations_of(search, cluster.fabric, trials))
        measuring += time.process_time() - before
        for observation in observations:
            search.observe(observation)
    search.conclusion()
    return time.process_time() - start - measuring


def small_and_large(seed, faulty_share):
    """The small cluster runs before and after the large one, as the speed of a machine drifts."""
    seconds = [computing_seconds(seed, nodes, faulty_share) for nodes in (1000, 1000, 10_000, 1000, 1000)]
    large = seconds.pop(2)
    return mean(seconds), large


def growth(pool, seeds):
    rows, missed, seeds = [], [], seeds[:GROWTH_CLUSTERS]
    for title, share in (("Healthy", 0), ("5% of the nodes faulty", 0.05)):
        times = [pool.submit(small_and_large, seed, share).result() for seed in seeds]  # one at a time
        small, large = map(mean, zip(*times, strict=True))
        each = ", ".join(f"{own_large / own_small:.1f}" for own_small, own_large in times)
        rows.append([title, f"{small:.1f} s", f"{large:.1f} s", f"{large / small:.1f}", each])
        missed += [f"Processor time: {title}"] * (large > 12 * small)
    print_table(["Processor time", "1,000 nodes", "10,000 nodes", "Ratio (target <= 12)", "Each cluster"], rows)
    return missed


def main():
    parts = {part.__name__: part for part in (compare, others, break_down, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=30_000)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.clusters)
    # The workers collect garbage as rarely as the modules do.
    with ProcessPoolExecutor(options.jobs, initializer=gc.set_threshold, initargs=(200_000,)) as pool:
        missed = [target for name in options.parts for target in parts[name](pool, seeds)]
    print(f"Missed: {'; '.join(missed)}" if missed else "Every target is met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
