"""The Debian image that nodes, the registry and the hccl-test image start from."""

from __future__ import annotations

import hashlib
import io
import os
import shutil
import subprocess
import tempfile

import docker

from lab.base.host import LabError, cache_lock, engine, has_image, say

SUITE = "bookworm"
PACKAGES = (
    "openssh-server openssh-client g++ make cmake python3 python3-pip unzip pciutils net-tools"  # what the role needs
    " iproute2 procps docker-registry"
)
MPI_PACKAGES = {"mpich": "mpich libmpich-dev", "openmpi": "openmpi-bin libopenmpi-dev"}
# Never used here, and a third of the image's size.
LEFT_OUT = (
    "/usr/share/doc/*",
    "/usr/share/locale/*",
    "/usr/share/cmake-*/Help/*",
    "/usr/bin/cpack",
    "/usr/bin/ctest",
    "/usr/share/man/man*/*",
    "/usr/lib/gcc/*/*/f951",
    "/usr/lib/gcc/*/*/lto1",
    "/usr/bin/*-lto-dump-*",
    "/usr/lib/*/lib?san.*",
    "/usr/lib/*/libmpich*.a",
    "/usr/lib/gcc/*/*/lib*san.a",
    "/usr/lib/gcc/*/*/libgfortran.a",
)
FORGET_HOST_KEYS = "rm -f {root}/etc/ssh/ssh_host_*"


def base_image(mpi: str = "mpich") -> str:
    """Return the base image's name, making it on first use."""
    packages = f"{PACKAGES} {MPI_PACKAGES[mpi]}"
    recipe = hashlib.sha256(repr((SUITE, packages, LEFT_OUT)).encode()).hexdigest()[:10]
    name = f"npuops-lab/base:{mpi}-{recipe}"
    with cache_lock(f"base-{mpi}"):
        if not has_image(name):
            say(f"making the base image with {mpi} (once)")
            if not _build_on_pulled(name, packages):
                _bootstrap(name, packages)
    return name


def _build_on_pulled(name: str, packages: str) -> bool:
    recipe = (
        f"FROM debian:{SUITE}-slim\n"
        f"RUN apt-get update && apt-get install -y --no-install-recommends {packages}"
        f" && rm -rf /var/lib/apt/lists/* {' '.join(LEFT_OUT)} && {FORGET_HOST_KEYS.format(root='')}\n"
    )
    try:
        steps = engine().build(fileobj=io.BytesIO(recipe.encode()), tag=name, forcerm=True, decode=True)
        return not any("error" in step for step in steps)
    except docker.errors.APIError:
        return False


def _bootstrap(name: str, packages: str) -> None:
    if not shutil.which("mmdebstrap") and os.geteuid() == 0 and shutil.which("apt-get"):
        subprocess.run(["apt-get", "update"], capture_output=True, check=False)
        subprocess.run(["apt-get", "install", "-y", "mmdebstrap"], capture_output=True, check=False)
    if not shutil.which("mmdebstrap"):
        raise LabError(f"Cannot build on debian:{SUITE}-slim. Let Docker reach Docker Hub, or install mmdebstrap.")
    with tempfile.TemporaryDirectory() as folder:
        archive = f"{folder}/root.tar"
        done = subprocess.run(
            [
                "mmdebstrap",
                "--variant=apt",
                f"--include={packages}",
                "--dpkgopt=force-unsafe-io",
                *(f"--dpkgopt=path-exclude={path}" for path in LEFT_OUT),
                "--customize-hook=" + FORGET_HOST_KEYS.format(root='"$1"'),
                SUITE,
                archive,
                "http://deb.debian.org/debian",
            ],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise LabError(f"mmdebstrap could not make the base image:\n{done.stderr[-2000:]}")
        repository, tag = name.split(":")
        path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        engine().import_image(archive, repository=repository, tag=tag, changes=[path, 'CMD ["bash"]'])
