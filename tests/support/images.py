"""Small images for lab tests."""

import hashlib
import io
import json
import subprocess
import tarfile
import uuid

BUILD = "_hccl_image_build"


def docker(*arguments, stdin=None):
    return subprocess.run(["docker", *arguments], input=stdin, capture_output=True, check=True).stdout.decode()


def tar_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def tiny_image(reference, architecture):
    """An archive as `docker save` writes it, and the image's layers."""
    layer = tar_of({"unique": uuid.uuid4().bytes})
    layers = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    config = json.dumps({"architecture": architecture, "os": "linux", "config": {}, "rootfs": layers}).encode()
    digest = hashlib.sha256(config).hexdigest()
    manifest = json.dumps([{"Config": f"{digest}.json", "RepoTags": [reference], "Layers": ["layer.tar"]}]).encode()
    return tar_of({"layer.tar": layer, f"{digest}.json": config, "manifest.json": manifest}), layers["diff_ids"]
