"""npu_facts on 16 NPUs whose tools take 0.3 s a call, against the same calls one by one. The target is 8x."""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from lab.base.host import PROJECT
from lab.base.instance import write_file

sys.path.insert(0, str(PROJECT / ".collections"))
from tests.support.fake_node import fake_node

REPEATS, TARGET = 3, 8


def timed(command, **options):
    started = time.monotonic()
    output = subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout
    return time.monotonic() - started, output


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        paths, calls = fake_node(root, "a2-16", 16, delay=0.3), root / "calls"
        options = {"device_dir": paths.device_dir, "driver_dir": paths.driver_dir}
        for name, tool in (("npu_smi", paths.npu_smi), ("hccn_tool", f"{paths.driver_dir}/tools/hccn_tool")):
            write_file(root / name, f'#!/bin/sh\necho "{tool} $*" >>{calls}\nexec {tool} "$@"\n', 0o755)
            options[name] = str(root / name)
        module = [sys.executable, "-m", "ansible_collections.npuops.ascend.plugins.modules.npu_facts"]
        ours, one_by_one = [], []
        for _repeat in range(REPEATS):
            calls.write_text("")
            given = json.dumps({"ANSIBLE_MODULE_ARGS": options})
            seconds, output = timed(module, input=given, cwd=PROJECT / ".collections")
            facts = json.loads(output)["ansible_facts"]["npu"]
            assert (len(facts["ports"]), facts["errors"]) == (16, [])
            ours.append(seconds)
            made = calls.read_text().splitlines()
            one_by_one.append(sum(timed(shlex.split(call))[0] for call in made))
    ratio = median(one_by_one) / median(ours)
    print(
        f"{len(made)} calls, median of {REPEATS}: npu_facts {median(ours):.2f} s, one by one {median(one_by_one):.2f} s"
    )
    print(f"ratio {ratio:.1f}x (target {TARGET}x)")
    return ratio < TARGET


if __name__ == "__main__":
    sys.exit(main())
