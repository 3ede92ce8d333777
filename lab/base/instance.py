"""One lab on this machine: its folder, and the Docker label that marks everything it made."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from lab.base.host import Json

LABEL = "npuops.ascend.lab"
UNPRIVILEGED_USER = "operator"
SHARED_PATH = "/mnt/shared"  # the one folder that is the same on every node
FLAVOURS = ("upstream", "mindcluster", "off", "absent")
VOLCANO_VERSIONS = ("1.7", "1.15")
MINDCLUSTER_VERSIONS = ("7.3", "26.1")
NODE_FAILURES = ("sandbox", "image", "runtime", "admission")


@dataclass
class Settings:
    """What can be switched while the lab runs. docs/lab.md describes each."""

    volcano: str = "upstream"
    volcano_version: str | None = None  # 1.7 under MindCluster, and else 1.15
    mindcluster_version: str = "7.3"
    ascend_runtime: bool = True
    cluster_dns: bool = False
    components: bool = False
    failing_nodes: dict[str, str] = field(default_factory=dict)
    exec_handler: str | None = None
    crds: str | None = None

    def __post_init__(self) -> None:
        if self.volcano not in FLAVOURS or set(self.failing_nodes.values()) - set(NODE_FAILURES):
            raise ValueError(f"volcano is one of {FLAVOURS}, and a node fails in one of {NODE_FAILURES}")
        if (
            self.volcano_version not in (None, *VOLCANO_VERSIONS)
            or self.mindcluster_version not in MINDCLUSTER_VERSIONS
        ):
            raise ValueError(
                f"The versions are {VOLCANO_VERSIONS} of Volcano and {MINDCLUSTER_VERSIONS} of MindCluster"
            )

    @property
    def has_old_volcano(self) -> bool:
        return self.volcano_version == "1.7" if self.volcano_version else self.volcano == "mindcluster"


class Instance:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self.name = f"npulab-{hashlib.sha256(bytes(self.folder)).hexdigest()[:8]}"
        self.labels = {LABEL: self.name}
        self.kubeconfig = self.folder / "kubeconfig"
        self.unprivileged_kubeconfig = self.folder / f"kubeconfig-{UNPRIVILEGED_USER}"
        self.faults_file = self.folder / "faults.json"
        self.runs_file = self.folder / "runs.jsonl"
        self.shared = self.folder / "shared"
        self.certificate = self.folder / "tls" / "tls.crt"
        self.key = self.folder / "tls" / "tls.key"
        self.control_socket = self.folder / "control.sock"
        self.fabric_socket = self.folder / "fabric.sock"

    @property
    def state(self) -> Json:
        """Ports, tokens and the image's name. inventories/lab reads this file too."""
        return json.loads((self.folder / "lab.json").read_text())

    def node_root(self, node: str) -> Path:
        """The folder that stands for the node's `/`."""
        return self.folder / "nodes" / node

    def host_path(self, node: str, path: str) -> Path:
        """Where a path of a node lies on this machine."""
        inside = Path(os.path.normpath(f"/{path.lstrip('/')}"))
        if inside.is_relative_to(SHARED_PATH):
            return self.shared / inside.relative_to(SHARED_PATH)
        return self.node_root(node) / inside.relative_to("/")


def write_file(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    """Readers see the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"..{path.name}")
    draft.write_bytes(content.encode() if isinstance(content, str) else content)
    draft.chmod(mode)
    draft.replace(path)
