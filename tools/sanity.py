"""`make sanity` runs `ansible-test sanity` on the built collection, unpacked where that tool expects one."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import ansible_test

from lab.base.host import conda_programs
from tools.catalogue import PROJECT

# ansible-test downloads a script that installs pip, unless one is in its cache. This one needs only a package index.
_HOME = PROJECT / ".cache/sanity"
_GET_PIP = """import subprocess, sys
subprocess.check_call([sys.executable, "-m", "ensurepip"])
subprocess.check_call([sys.executable, "-m", "pip", "install", *(word for word in sys.argv if "==" in word)])
"""


def provide_pip_script() -> None:
    source = (Path(ansible_test.__path__[0]) / "_internal/python_requirements.py").read_text()
    for version in re.findall(r"pip='([\d.]+)'", source):
        script = _HOME / f".ansible/test/cache/get_pip_{version.replace('.', '_')}.py"
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(_GET_PIP)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "ansible_collections/npuops/ascend")
        subprocess.run(["ansible-galaxy", "collection", "build", "--output-path", scratch, PROJECT], check=True)
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as tarball:
            tarball.extractall(copy, filter="data")
        (copy / "tests").mkdir()
        shutil.copy(PROJECT / "tests/config.yml", copy / "tests")
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        provide_pip_script()
        command = ["ansible-test", "sanity", "--python", version, *sys.argv[1:]]
        # Without shellcheck, ansible-test skips that test and still passes.
        path = f"{os.environ['PATH']}{os.pathsep}{conda_programs('shellcheck', 'shellcheck')}"
        environment = {**os.environ, "HOME": str(_HOME), "PATH": path}
        return subprocess.run(command, cwd=copy, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
