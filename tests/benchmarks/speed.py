"""`python -m tests.benchmarks.speed [part...]`: our modules and a rival, side by side on one lab."""

import sys
import tempfile
from pathlib import Path

from lab.client import Lab
from tests.benchmarks import speed_labels, speed_main, speed_verify, speed_wait
from tests.support.timing import REPEATS, node_names


def measure_jobs(lab, folder):
    yield from speed_wait.measure_requests(lab, folder)
    yield from speed_verify.measure(lab, folder)


ON_FOUR_NODES = {"main": speed_main.measure_against_rival, "notice": speed_wait.measure_notice}
ON_A_THOUSAND = {
    "labels": speed_labels.measure,
    "scale": speed_main.measure_at_scale,
    "jobs": measure_jobs,
}


def measure(lab, folder, chosen):
    for parts in (ON_FOUR_NODES, ON_A_THOUSAND):
        wanted = [part for name, part in parts.items() if name in chosen]
        if wanted and parts is ON_A_THOUSAND:
            lab.reset()
            names = node_names(1000)
            for first in range(0, len(names), 40):
                lab.add_nodes(names[first : first + 40], npus=8, leaf=f"leaf-{first // 40}", containerless=True,
                              labels={"npuops.ascend/leaf": f"leaf-{first // 40}"})  # fmt: skip
        for part in wanted:
            yield from part(lab, folder)


def main():
    known = [*ON_FOUR_NODES, *ON_A_THOUSAND]
    if set(sys.argv[1:]) - set(known):
        sys.exit(f"Choose from: {', '.join(known)}")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab.start(Path(scratch, "lab"))
        try:
            print(f"Medians of {REPEATS} runs.\n\n| Work | Ours | Rival | Ratio | Target |\n|---|---|---|---|---|")
            for line in measure(lab, Path(scratch), sys.argv[1:] or known):
                print(line, flush=True)
                missed |= line.met is False
        finally:
            lab.stop()
    sys.exit(missed)


if __name__ == "__main__":
    main()
