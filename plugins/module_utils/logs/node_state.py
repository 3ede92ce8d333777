"""What a node says of itself, in the files that ascend-fd reads: npu_info_before.txt and _after.txt, and dmesg."""

from __future__ import annotations

import glob
import os
import re
import shlex
import shutil
import threading
import time

from ..base.errors import NpuOpsError
from ..base.parallel import side_by_side
from ..base.text import last_lines
from ..npu.host import NPU_SMI_PATHS, Paths
from ..npu.smi import parse_map
from ..shell.local import shell_here

# The vendor's list without -tls, which writes to hccn.conf.
_PORT_ITEMS = ("net_health", "link", "optical", "fec", "ip", "stat", "link_stat")
_CALL_SECONDS = 20
_AT_ONCE = 8


def npu_info(paths: Paths) -> str:
    """Each command with its output, and an empty line after it."""
    usual = next(filter(os.path.isfile, NPU_SMI_PATHS), None) or shutil.which("npu-smi") or NPU_SMI_PATHS[0]
    npu_smi = shlex.quote(paths.npu_smi or usual)
    hccn_tool = shlex.quote(paths.hccn_tool or f"{paths.driver_dir}/tools/hccn_tool")
    driver, hung = shlex.quote(paths.driver_dir), threading.Event()
    libraries = (
        f"export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{driver}/lib64/common:{driver}/lib64/driver"
    )

    def ask(command: str) -> str:
        if hung.is_set():
            return f"{command}\nNot asked: an earlier command hung."
        finished = shell_here()(f"{libraries}; {command}", _CALL_SECONDS)
        if finished.lost:
            hung.set()
        lines = [command, *finished.output.splitlines(), finished.lost]
        return "\n".join(line for line in lines if line.strip())

    mapping = ask(f"{npu_smi} info -m")
    chips = sorted(parse_map(mapping.partition("\n")[2]))
    commands = [f"cat {driver}/version.info", f"{npu_smi} info"]
    for file in sorted(glob.glob(os.path.join(glob.escape(paths.device_dir), "davinci[0-9]*"))):
        npu = re.sub(r"\D", "", os.path.basename(file))
        commands += [f"{hccn_tool} -i {npu} -{item} -g" for item in _PORT_ITEMS]
    for card in sorted({card for card, _chip in chips}):
        commands += [f"{npu_smi} info -i {card} -t {item}" for item in ("ecc", "board", "usages")]
    for card, chip in chips:
        commands += [f"{npu_smi} info -i {card} -c {chip} -t {item}" for item in ("health", "board")]
    answers = [time.strftime("Datetime: %Y-%m-%d %H:%M:%S"), mapping, *side_by_side(ask, commands, _AT_ONCE)]
    return "".join(f"{answer}\n\n" for answer in answers)


def kernel_log() -> str:
    finished = shell_here()("set -o pipefail; dmesg -T | tail -c 8000000", _CALL_SECONDS)
    if finished.exit_code != 0:
        raise NpuOpsError(f"dmesg failed: {finished.lost or last_lines(finished.output, 1)}. Use become.")
    return finished.output
