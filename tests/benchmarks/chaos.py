"""`python -m tests.benchmarks.chaos [runs]`: the main playbook, each time with one seeded fault."""

import collections
import sys
import tempfile
from pathlib import Path

from lab.client import Lab
from tests.support.chaos import run_once


def main():
    seeds, tally, failures = range(int(sys.argv[1]) if sys.argv[1:] else 100), collections.Counter(), 0
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab.start(Path(scratch, "lab"), nodes=[])
        try:
            for seed in seeds:
                kind, verdict, wrongs = run_once(lab, Path(scratch), seed)
                tally[verdict] += 1
                failures += bool(wrongs)
                print(f"seed {seed}: {kind}: {verdict} {'; '.join(wrongs)}", flush=True)
        finally:
            lab.stop()
    print(f"{len(seeds)} runs, {failures} with a wrong fit, a wrong finding or something left behind: {dict(tally)}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
