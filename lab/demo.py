"""`make demo`: the main playbook on a lab with one slow card. It succeeds if that card, and nothing else, is named."""

from __future__ import annotations

import json
import signal
import subprocess
import sys

from lab.base.host import PROJECT, LabError, say
from lab.client import Lab
from lab.standins.installers import ansible_environment

NODE, CARD = "node-3", 2
PLAYBOOK = ["ansible-playbook", "playbooks/hccl_bench.yml", "-i", "inventories/lab"]


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    latest = PROJECT / "reports/latest"
    earlier = latest.resolve()
    lab = Lab.start(PROJECT / ".lab-demo")
    try:
        lab.set_faults({"kind": "slow", "node": NODE, "npu": CARD, "factor": 0.5}, noise=0.01, seed=1)
        say(f"NPU {CARD} of {NODE} now runs at half speed. The playbook is not told: {' '.join(PLAYBOOK)}")
        environment = {**ansible_environment(), "NPUOPS_LAB": str(lab.folder)}
        subprocess.run(PLAYBOOK, cwd=PROJECT, env=environment, stdin=subprocess.DEVNULL, check=False)
    finally:
        lab.stop()
    if latest.resolve() == earlier:
        raise LabError("The playbook wrote no report.")
    report = json.loads((latest / "report.json").read_text())
    if [(finding.get("node"), finding.get("npu")) for finding in report["findings"]] != [(NODE, CARD)]:
        raise LabError(f"The report does not name NPU {CARD} of {NODE} alone.")
    say(f"The verdict is {report['verdict']}, as it should be, and names NPU {CARD} of {NODE}.")
    say("Open reports/latest/report.html, or read reports/latest/report.json.")


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit("demo: interrupted")
