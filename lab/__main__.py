"""python -m lab up | down"""

from __future__ import annotations

import argparse
import signal
import sys

from lab import startup
from lab.base.host import PROJECT, LabError, say
from lab.base.instance import FLAVOURS, Instance, Settings
from lab.standins.installers import NEW_CANN, OLD_CANN
from lab.standins.nodes import default_nodes


def main() -> None:
    parser = argparse.ArgumentParser("python -m lab", description="A cluster with simulated NPUs on this machine.")
    parser.add_argument("command", choices=["up", "down"], help="`up` replaces a lab that runs in the same folder")
    parser.add_argument("--dir", default=PROJECT / ".lab", help="the instance's folder (default: .lab)")
    parser.add_argument("--nodes", type=int, default=4)
    parser.add_argument("--npus", type=int, default=4, help="of each node")
    parser.add_argument("--kubernetes", default=startup.KUBERNETES, help="such as 1.25")
    parser.add_argument("--volcano", choices=FLAVOURS, default="upstream")
    parser.add_argument("--cann", choices=[NEW_CANN, OLD_CANN], default=NEW_CANN)
    parser.add_argument("--mpi", choices=["mpich", "openmpi"], default="mpich")
    given = parser.parse_args()
    instance = Instance(given.dir)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if given.command == "down":
            startup.down(instance)
            return
        nodes, settings = default_nodes(given.nodes, given.npus), Settings(volcano=given.volcano, components=True)
        startup.up(instance, nodes, settings, given.kubernetes, given.cann, given.mpi)
        say(f"{len(nodes)} nodes with {given.npus} simulated NPUs each are up. The kubeconfig is {instance.kubeconfig}")
    except LabError as error:
        sys.exit(f"lab: {error}")
    except KeyboardInterrupt:
        sys.exit("lab: interrupted")


main()
