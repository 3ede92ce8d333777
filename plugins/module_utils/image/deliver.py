"""Bring a built image to the nodes: through a registry, or as an archive."""

from __future__ import annotations

import json
import os
import re
import tarfile
from typing import Any, Sequence

from ..base.errors import NpuOpsError
from ..docker.cli import Docker, Program

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
# The containerd namespace that the kubelet looks in.
_CTR = ("ctr", "--namespace", "k8s.io")


def published_digest(docker: Docker, reference: str, image_id: str) -> str | None:
    """The digest under which the registry serves this very image at this tag, if it does."""
    for entry in docker.published(reference):
        digest = entry["Descriptor"]["digest"]
        manifest = entry.get("SchemaV2Manifest") or entry.get("OCIManifest") or {}
        if image_id in (digest, manifest.get("config", {}).get("digest")):
            return digest
    return None


def push(docker: Docker, reference: str) -> str:
    return _DIGEST.findall(docker.run(f"push {reference}", "push", reference))[-1]


def join(docker: Docker, reference: str, images: Sequence[str], check_mode: bool) -> bool:
    """Make one tag serve images of several architectures. Returns whether that took a change."""
    wanted = {entry["Descriptor"]["digest"] for image in images for entry in docker.published(image)}
    if wanted and wanted == {entry["Descriptor"]["digest"] for entry in docker.published(reference)}:
        return False
    if not check_mode:
        options = docker.manifest_options(reference)
        docker.run(f"join {', '.join(images)}", "manifest", "create", "--amend", *options, reference, *images)
        docker.run(f"push {reference}", "manifest", "push", "--purge", *options, reference)
    return True


def archive_holds(path: str, reference: str, image_id: str) -> bool:
    try:
        with tarfile.open(path) as archive:
            listing: Any = archive.extractfile("manifest.json")
            tags = [tag for image in json.load(listing) for tag in image["RepoTags"] or []]
            holds_image = any(image_id.partition(":")[2] in name for name in archive.getnames())
    except (OSError, KeyError, ValueError, tarfile.TarError):
        return False
    return holds_image and full_name(reference) in map(full_name, tags)


def save(docker: Docker, reference: str, path: str) -> None:
    """Docker writes beside the target and renames, so an older archive survives a failure."""
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    except OSError as error:
        raise NpuOpsError(f"Cannot make the folder for {path}: {error.strerror}.") from None
    docker.run(f"save {reference}", "save", "--output", path, reference)
    os.chmod(path, 0o644)  # it may be saved with become, and is fetched without


def full_name(reference: str) -> str:
    """As containerd lists it: `hccl-test:1` is `docker.io/library/hccl-test:1`."""
    if not re.match(r"([^/]*[.:][^/]*|localhost)/", reference):
        reference = f"docker.io/{reference}"
    return re.sub(r"^docker\.io/(?=[^/]+$)", "docker.io/library/", reference)


def running_runtimes(timeout: int) -> list[str]:
    """Docker has a containerd of its own, which counts only where Kubernetes uses it."""
    found = ["docker"] if Docker(timeout).answers("version") else []
    ctr = Program(["ctr"], timeout)
    if ctr.answers("version") and "k8s.io" in ctr.run("ask containerd", "namespaces", "list", "--quiet").split():
        found.append("containerd")
    return found


def layers_of(docker: Docker, image: str) -> list[str]:
    """These are the same on every host. An image's id is not: it depends on the engine's image store."""
    found = docker.image(image)
    return found["RootFS"]["Layers"] if found else []


def is_loaded(runtime: str, reference: str, layers: list[str], timeout: int) -> bool:
    if runtime == "docker":
        return layers_of(Docker(timeout), reference) == layers
    ctr = Program(_CTR, timeout)
    rows = [line.split() for line in ctr.run("list containerd's images", "images", "list").splitlines()]
    digests = [row[2] for row in rows if row and row[0] == full_name(reference)]
    return any(_leads_to(ctr, digest, layers) for digest in digests)


def _leads_to(ctr: Program, digest: str, layers: list[str]) -> bool:
    """From an index to its manifests, and from those to the configuration that lists the layers."""
    done = ctr.attempt("content", "get", digest)
    document = {} if done.returncode else json.loads(done.stdout)
    if "rootfs" in document:
        return document["rootfs"].get("diff_ids") == layers
    parts = [document["config"]] if "config" in document else document.get("manifests", [])
    return any(_leads_to(ctr, part["digest"], layers) for part in parts)


def load(runtime: str, path: str, timeout: int) -> None:
    if runtime == "docker":
        Docker(timeout).run(f"load {path} into Docker", "load", "--input", path)
    else:
        Program(_CTR, timeout).run(f"load {path} into containerd", "images", "import", path)
