"""npu_job_logs on 1 GiB of logs, against `tar czf` of the same files. The limits are 3x its time and 100 MB."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lab.base.host import PROJECT

MOST_RATIO, MOST_MB = 3, 100
NODES, MIB_A_FILE = 4, 128
# In a process of its own, whose memory is measured. No cluster answers, so it packs the shared storage alone.
PACK = """
import resource, sys
from ansible_collections.npuops.ascend.plugins.module_utils.base.task import Task
from ansible_collections.npuops.ascend.plugins.modules import npu_job_logs
options = {"name": "job", "namespace": "default", "hosts": [], "max_size": "2G", "kubeconfig": f"{sys.argv[1]}/none"}
options.update(root=sys.argv[1], dest=sys.argv[1])
npu_job_logs.run(Task(options, progress=print, secrets={"Huawei@12345", "hf_" + "x" * 34}))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def console_line(rng, step):
    if step % 2000 == 0:
        return "connecting with password=Huawei@12345 to https://me:Huawei@12345@obs.example.com\n"
    return (
        f"[2026-03-01 10:{step // 60 % 60:02}:{step % 60:02}] iteration {step} | consumed tokens: {step * 4096} | "
        f"ms/token: {rng.random():.3f} | lm loss: {rng.random():.6E} | norm: {rng.random():.3f} | forward pass ok\n"
    )


def plog_line(rng, step):
    return (
        f"[INFO] HCCL(217,python):2026-03-01-10:20:{step % 60:02}.{rng.randrange(10**6):06} [op_base.cc:{step % 900}] "
        f"Entry-HcclAllReduce: tag[AllReduce_group], count[{rng.randrange(1 << 20)}], task id={step}, tilingKey=3\n"
    )


def write_logs(root):
    rng = random.Random(1)
    for name, line in (("train_log/rank-all.txt", console_line), ("ascend_work_path/log/plog-217.log", plog_line)):
        block = "".join(line(rng, step) for step in range(10_000)).encode()[: 1024**2]
        for node in range(NODES):
            path = root / f"app_log/job/node-{node}" / name
            path.parent.mkdir(parents=True)
            with path.open("wb") as file:
                file.writelines([block] * MIB_A_FILE)


def timed(command, folder):
    started = time.monotonic()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=folder).stdout
    return time.monotonic() - started, output.splitlines()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        write_logs(Path(scratch))
        tar_seconds, _lines = timed(["tar", "czf", "plain.tar.gz", "app_log"], scratch)
        seconds, (*progress, kilobytes) = timed([sys.executable, "-c", PACK, scratch], PROJECT / ".collections")
    ratio, megabytes = seconds / tar_seconds, int(kilobytes) / 1000
    print(f"1 GiB of logs: masked and packed in {seconds:.1f} s, tar czf {tar_seconds:.1f} s")
    print(f"ratio {ratio:.1f}x (target {MOST_RATIO}x at most), {megabytes:.0f} MB (target {MOST_MB})")
    print(f"{len(progress)} lines of progress")
    return ratio > MOST_RATIO or megabytes > MOST_MB or not progress


if __name__ == "__main__":
    sys.exit(main())
