"""What the speed benchmarks share: timed plays, and the table that they print."""

import os
import statistics
from dataclasses import dataclass
from pathlib import Path

from lab.base.host import PROJECT

RIVAL = Path(__file__).parents[1] / "data" / "rival"
# `make bench` unpacks the ansible package here, for kubernetes.core.
RIVAL_ENV = {
    "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([str(PROJECT / ".collections"), str(PROJECT / ".cache/rival")])
}
REPEATS = int(os.environ.get("BENCH_REPEATS", 3))


@dataclass
class Line:
    work: str
    ours: str
    rival: str
    result: str
    target: str
    met: bool | None = None

    def __str__(self):
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"| {self.work} | {self.ours} | {self.rival} | {self.result} | {self.target} {verdict} |"


def ratio_line(work, ours, rival, target=None):
    mine, theirs = statistics.median(ours), statistics.median(rival)
    ratio, wanted = theirs / mine, f"{target}x" if target else ""
    return Line(work, f"{mine:.2f} s", f"{theirs:.2f} s", f"{ratio:.1f}x", wanted, target and ratio >= target)


def time_tasks(lab, tasks, **options):
    """The play, and the seconds that each task took by its name. Ansible's start-up is in none of them."""
    stamp = {"ansible.builtin.set_fact": {"stamp": "{{ now().timestamp() }}"}}
    stamped = [{**stamp, "name": "stamp"}] + [step for task in tasks for step in (task, {**stamp, "name": "stamp"})]
    play = lab.run_tasks(stamped, env=RIVAL_ENV, **options)
    assert play.rc == 0, play.output[-3000:]
    stamps = [float(one["result"]["ansible_facts"]["stamp"]) for one in play.records if one["task"] == "stamp"]
    return play, {task["name"]: stamps[at + 1] - stamps[at] for at, task in enumerate(tasks)}


def node_names(count):
    return [f"n{number:04}" for number in range(count)]
