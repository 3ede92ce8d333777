import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from lab.base.host import PROJECT


def test_the_manuals_first_commands_install_the_collection_from_a_clone(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(PROJECT / ".collections", clone / ".collections", symlinks=True)
    shutil.copytree(PROJECT / "meta", clone / "meta")
    for name in ("ansible.cfg", "galaxy.yml", "README.md"):
        shutil.copy(PROJECT / name, clone)
    commands = re.search(r"```sh\n(.*?)```", (PROJECT / "docs/install.md").read_text(), re.S).group(1)
    env = {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", commands], cwd=clone, env=env, input="", capture_output=True, text=True)
    assert (tmp_path / ".ansible/collections/ansible_collections/npuops/ascend/MANIFEST.json").exists(), done
