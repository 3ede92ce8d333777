"""Answers the benchmark's scripts in container-less pods at once, with the fabric model's times.

It stands in for bash, ssh, mpirun and hccl_test together, so it measures and tests only the controller's side.
"""

import asyncio
import json
import re
import time

from lab.fabric import Traffic

HANDLER = "tests.lab.instant:answer"
_UNITS = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
_nodes_by_address = {}


async def answer(call):
    length, script = int(re.search(r"head -c (\d+)", call.command[-1]).group(1)), b""
    async for chunk in call.stdin():
        script += chunk
        if len(script) >= length:
            break
    text, address = script.decode(), call.pod["status"]["podIP"]
    if "npuops address" in text:
        _nodes_by_address[address] = call.pod["spec"]["nodeName"]
        await call.write(f"npuops mpirun /usr/bin/mpirun\nnpuops address {address}\n".encode())
        if "npuops logged_in" in text:
            await call.write(b"npuops logged_in yes\n")
    elif "npuops exit" in text:
        await call.write((await _run(call, text)).encode())
    return 0


async def _run(call, script):
    def size(flag):
        number, unit = re.search(rf"_test.* {flag} (\d+)([KMG]?) ", script).groups()
        return int(number) * _UNITS[unit]

    hosts = re.findall(r"(\d+\.\d+\.\d+\.\d+):(\d+)", script)
    chosen = re.search(r"HCCL_TEST_USE_DEVS ([\d,]+)", script)
    devices = [int(card) for card in chosen.group(1).split(",")] if chosen else list(range(int(hosts[0][1])))
    nodes = [_nodes_by_address[address] for address, _slots in hosts]
    if not all(node in call.world.nodes for node in nodes):
        return "ssh: connect to host: No route to host\n\nnpuops exit 255 after 1\n"
    first, last = size("-b"), size("-e")
    sizes = [first << power for power in range(40) if first << power <= last]
    outcome = _model(call).measure(Traffic(nodes, devices, "all_reduce", sizes, re.search(r" -d (\w+)", script)[1]))
    await _hold(call)

    lines = [f"the minbytes is {first}, maxbytes is {last}, iters is 20, warmup_iters is 10"]
    if outcome.kind == "hang":
        return f"{lines[0]}\n\nnpuops exit 124 after 99999\n"
    if outcome.kind == "dead":
        lines.append("hccl interface return err ./common/src/hccl_test_common.cc:538, retcode: 9 ")
    if outcome.kind == "corrupt":
        rank = nodes.index(outcome.node) * len(devices) if outcome.node in nodes else 0
        lines.append(f"local rank_id {rank}, check result failed, {last} | 1.00 | 1.0 | failed")
    lines += [f"{b} | {us:.2f} | {b / us / 1000:.5f} | success" for b, us in zip(sizes, outcome.times_us, strict=False)]
    return "\n".join(lines) + "\n\nnpuops exit 0 after 0\n"


_cached = [None, None]


def _model(call):
    """The service rebuilds its description of every node for each run, which a thousand nodes make slow."""
    faults = call.world.instance.faults_file
    key = (faults.read_text() if faults.exists() else "", call.pod["metadata"]["labels"]["npuops.ascend/run-id"])
    if _cached[0] != key:
        call.fabric.measure(Traffic([call.pod["spec"]["nodeName"]], [0], "all_reduce", [1024]))
        _cached[:] = key, call.fabric._model[1]
    return _cached[1]


async def _hold(call):
    """With a file `hold` in the lab's folder, each run takes that many seconds and records when it ran."""
    hold = call.world.instance.folder / "hold"
    if hold.exists():
        started = time.time()
        await asyncio.sleep(float(hold.read_text()))
        with hold.with_suffix(".log").open("a") as log:
            print(json.dumps([started, time.time()]), file=log)
