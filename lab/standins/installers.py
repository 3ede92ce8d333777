"""Stand-in CANN installers, and the hccl-test image that the collection's own role builds from them."""

from __future__ import annotations

import hashlib
import io
import json
import os
import platform
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab.base.host import CACHE, PROJECT, STANDINS, LabError, cache_lock, engine, has_image, run_container, say
from lab.infra.base_image import base_image

CANN = STANDINS / "cann"
NEW_CANN = "8.5.0"
OLD_CANN = "8.0.RC2"
_IMAGE_INPUTS = (
    "lab/standins/cann/*",
    "roles/hccl_image/files/*",
    "roles/hccl_image/templates/*",
    "plugins/module_utils/image/plan.py",
    "plugins/module_utils/image/build.py",
    "plugins/module_utils/docker/cli.py",
)


def write_installers(folder: Path, version: str = NEW_CANN, chip: str = "910b", arch: str | None = None) -> list[Path]:
    """The toolkit and the kernels package, named as the vendor names them for that version."""
    arch = arch or platform.machine()
    is_new = tuple(map(int, version.split(".")[:2])) >= (8, 5)
    if is_new:
        kernels = f"Ascend-cann-{chip}-ops_{version}_linux-{arch}.run"
    elif chip == "A3":
        kernels = f"Atlas-A3-cann-kernels_{version}_linux-{arch}.run"
    else:
        kernels = f"Ascend-cann-kernels-{chip}_{version}_linux{'' if version == OLD_CANN else f'-{arch}'}.run"
    folder.mkdir(parents=True, exist_ok=True)
    paths = {"toolkit": folder / f"Ascend-cann-toolkit_{version}_linux-{arch}.run", "kernels": folder / kernels}
    for kind, path in paths.items():
        settings = f"kind={kind} version={version} new={is_new:d} chip={chip} arch={arch if arch in path.name else ''}"
        path.write_bytes((CANN / "installer.sh").read_text().replace("@SETTINGS@", settings).encode() + _payload())
    return list(paths.values())


def _payload() -> bytes:
    """The same bytes on every machine, so that an unchanged installer rebuilds nothing."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path in sorted(CANN.iterdir()):
            entry = tarfile.TarInfo(path.name)
            entry.size, entry.mtime = path.stat().st_size, 1
            archive.addfile(entry, io.BytesIO(path.read_bytes()))
    return packed.getvalue()


def driver_library(labels: dict[str, str]) -> Path:
    """The nodes' libascend_hal.so, compiled in a container so that this machine needs no compiler."""
    source = (CANN / "hal.c").read_bytes()
    library = CACHE / f"driver-{hashlib.sha256(source).hexdigest()[:10]}" / "libascend_hal.so"
    with cache_lock("driver"):
        if not library.exists():
            library.parent.mkdir(exist_ok=True)
            (library.parent / "hal.c").write_bytes(source)
            script = f"gcc -shared -fPIC hal.c -o {library.name}"
            run_container(base_image(), script, library.parent, labels, user=str(os.getuid()))
    return library


def ansible_environment() -> dict[str, str]:
    return {
        **os.environ,
        "ANSIBLE_CONFIG": str(PROJECT / "ansible.cfg"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }


def hccl_image(registry: str, cann: str = NEW_CANN, mpi: str = "mpich") -> str:
    """Put an hccl-test image in the registry. The role runs only if something that decides the image has changed."""
    base = base_image(mpi)
    repository, tag = f"{registry}/hccl-test", f"{cann}-{mpi}".lower()
    sources = sorted(path for pattern in _IMAGE_INPUTS for path in PROJECT.glob(pattern))
    inputs = hashlib.sha256(base.encode() + b"".join(path.read_bytes() for path in sources)).hexdigest()[:10]
    kept = f"npuops-lab/hccl-test:{tag}-{inputs}"
    with cache_lock(f"image-{tag}"):
        if has_image(kept):
            _push(kept, repository, tag)
        else:
            say(f"building the hccl-test image with CANN {cann} and {mpi}, through the role hccl_image")
            with ThreadPoolExecutor() as pool:
                pool.submit(_push, base, repository, f"base-{mpi}")  # the slow layer, while the role builds
                _run_role({"name": repository, "tag": tag, "base": base, "mpi": mpi}, cann)
            engine().tag(f"{repository}:{tag}", *kept.split(":"))
    return f"{repository}:{tag}"


def _push(image: str, repository: str, tag: str) -> None:
    engine().tag(image, repository, tag)
    errors = [step for step in engine().push(repository, tag, stream=True, decode=True) if "error" in step]
    if errors:
        raise LabError(f"Cannot push {repository}:{tag}: {errors[0]['error']}")


def _run_role(settings: dict[str, str], cann: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_installers(Path(folder), cann)
        settings = {**settings, "installer_dir": folder, "work_dir": folder}
        variables = json.dumps({f"hccl_image_{name}": value for name, value in settings.items()})
        done = subprocess.run(
            ["ansible-playbook", str(PROJECT / "playbooks/hccl_image.yml"), "--extra-vars", variables],
            env=ansible_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode:
        raise LabError(f"The role hccl_image failed:\n{done.stdout[-4000:]}{done.stderr[-1000:]}")
