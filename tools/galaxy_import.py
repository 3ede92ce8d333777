"""`make galaxy-import` gives the built collection to galaxy-importer, which Ansible Galaxy runs on every upload."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.catalogue import PROJECT

# `make lint` runs ansible-lint already, and here it would ask the network for newer versions.
_SETTINGS = "[galaxy-importer]\nRUN_ANSIBLE_LINT = False\n"


def main(importer_venv: Path) -> int:
    programs = importer_venv.resolve() / "bin"
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["ansible-galaxy", "collection", "build", "--output-path", scratch, PROJECT], check=True)
        (tarball,) = Path(scratch).glob("*.tar.gz")
        settings = Path(scratch, "galaxy-importer.cfg")
        settings.write_text(_SETTINGS)
        environment = {
            **os.environ,
            "GALAXY_IMPORTER_CONFIG": str(settings),
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        }
        command = [str(programs / "python"), "-m", "galaxy_importer.main", str(tarball)]
        return subprocess.run(command, cwd=scratch, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
