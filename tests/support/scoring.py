"""Compares what a scheme blamed with the faults that were put in."""

from collections import Counter
from statistics import median

from tests.support.simulated_runs import run_search


class Score:
    def __init__(self):
        self.right, self.total = Counter(), Counter()
        self.rounds = {"healthy": [], "faulty": []}

    def count(self, figure, right, total=1):
        self.right[figure] += right
        self.total[figure] += total

    def merge(self, other):
        self.right.update(other.right)
        self.total.update(other.total)
        for which, rounds in other.rounds.items():
            self.rounds[which] += rounds

    def share(self, figure):
        return self.right[figure] / self.total[figure] if self.total[figure] else None

    def median_rounds(self, which):
        return median(self.rounds[which]) if self.rounds[which] else None

    def add(self, cluster, blamed, rounds, fit):
        faults = cluster.fabric.faults
        faulty = {fault.node for fault in faults if fault.node}
        self.count("found", len(blamed & faulty), len(faulty))
        self.count("blamed", len(blamed - faulty), len(cluster.nodes) - len(faulty))
        self.count("wrong fit" if faults else "fit", fit)
        self.rounds["faulty" if faults else "healthy"].append(rounds)
        for fault in faults:
            if fault.node and fault.kind == "slow" and fault.factor >= 0.75:
                self.count("found, mild", fault.node in blamed)

    def add_conclusion(self, cluster, conclusion):
        blamed = {name for name, status in conclusion.statuses.items() if status == "faulty"}
        self.add(cluster, blamed, conclusion.rounds, conclusion.verdict == "fit")
        cards = {(finding.node, finding.npu): finding for finding in conclusion.findings if finding.scope == "npu"}
        leaves = {finding.leaf for finding in conclusion.findings if finding.scope == "leaf"}
        faults, hosts = cluster.fabric.faults, cluster.fabric.nodes
        bad_leaves = {fault.leaf for fault in faults if fault.leaf}
        self.count(
            "leaves blamed", len(leaves - bad_leaves), len({n.leaf for n in cluster.nodes} - bad_leaves - {None})
        )
        for fault in faults:
            mild = fault.kind == "slow" and fault.factor >= 0.75
            if fault.npu is not None:
                finding = cards.get((fault.node, fault.npu))
                expected = (fault.where or "inside", "dead" if fault.kind == "hang" else fault.kind)
                right = finding is not None and (finding.where, finding.kind) == expected
                self.count("card", right)
                self.count("card, mild", right and mild, mild)
            if fault.leaf:
                innocent = blamed - {other.node for other in faults}
                right = leaves == {fault.leaf} and all(hosts[name].leaf != fault.leaf for name in innocent)
                self.count("leaf", right)
                self.count("leaf, mild", right and mild, mild)


def score_search(clusters):
    score = Score()
    for cluster in clusters:
        score.add_conclusion(cluster, run_search(cluster).conclusion())
    return score
