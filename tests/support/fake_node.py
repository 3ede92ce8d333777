"""A folder that stands for a node, with the lab's stand-in tools. It needs no running lab."""

import json
import shutil
from dataclasses import asdict

from ansible_collections.npuops.ascend.plugins.module_utils.npu.host import Paths
from lab.base.host import STANDINS
from lab.base.instance import write_file
from lab.standins.nodes import Node
from lab.standins.tools import write_tool_state


def fake_node(root, model="a2", npus=4, traits=None, **state):
    shutil.copytree(STANDINS / "node_files", root, dirs_exist_ok=True)
    driver = root / "usr/local/Ascend/driver"
    write_file(
        driver / "lib64/lab/node.json", json.dumps(asdict(Node("node", model, npus, number=1, **(traits or {}))))
    )
    write_file(driver / "version.info", "Version=25.0.rc1.1\n")
    write_tool_state(root, state)
    (root / "dev").mkdir(exist_ok=True)
    for name in ("davinci_manager", "devmm_svm", "hisi_hdc", *(f"davinci{card}" for card in range(npus))):
        if not (root / "dev" / name).exists():
            (root / "dev" / name).symlink_to("/dev/null")
    return Paths(str(root / "dev"), str(driver), str(root / "usr/local/bin/npu-smi"), str(root / "hccn.conf"))
