"""What Molecule's scenarios ask of the lab in $NPUOPS_LAB (default: .lab)."""

from __future__ import annotations

import argparse
import sys

from lab import startup
from lab.base import processes
from lab.base.host import LabError, chosen_folder
from lab.base.instance import Instance, Settings
from lab.client import Lab
from lab.standins.nodes import default_nodes

_STARTED_HERE = "started-by-a-scenario"


def create(instance: Instance) -> None:
    if "daemon" not in processes.running(instance):
        startup.up(instance, default_nodes(4, 4), Settings(components=True))
        (instance.folder / _STARTED_HERE).touch()


def destroy(instance: Instance) -> None:
    """A lab that was running before the scenario stays."""
    if (instance.folder / _STARTED_HERE).exists():
        startup.down(instance)


def add_pool(lab: Lab, model: str, npus: int, pool: str, count: int, super_pod: int | None) -> None:
    """Nodes <pool>-1 and so on, under MindCluster's Volcano and its components."""
    missing = [name for name in (f"{pool}-{number + 1}" for number in range(count)) if name not in lab.nodes]
    labels = {"workerselector": "dls-worker-node", "pool": pool}
    lab.add_nodes(missing, model=model, npus=npus, super_pod=super_pod, labels=labels)
    lab.configure(volcano="mindcluster", components=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m lab.scenario", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("create")
    commands.add_parser("destroy")
    pool = commands.add_parser("add-pool")
    for name, kind in (("pool", str), ("count", int), ("model", str), ("npus", int)):
        pool.add_argument(name, type=kind)
    pool.add_argument("--super-pod", type=int)
    given = parser.parse_args()
    try:
        if given.command == "add-pool":
            add_pool(Lab(chosen_folder()), given.model, given.npus, given.pool, given.count, given.super_pod)
        else:
            (create if given.command == "create" else destroy)(Instance(chosen_folder()))
    except LabError as error:
        sys.exit(f"lab: {error}")


if __name__ == "__main__":
    main()
