"""Where each architecture's image is built: the host, and the tag and paths that it has there."""

from __future__ import annotations

import os
from typing import Any, Mapping


def on_controller(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def site_of(plan: Mapping[str, Any], host: str, work_dir: str, delivery: str, host_count: int) -> dict[str, Any]:
    remote = host != "localhost"
    folder = work_dir if remote else on_controller(work_dir)  # another host has another home
    archive = f"hccl-test-{plan['tag']}-{plan['architecture']}.tar"
    # A registry holds each architecture under a tag of its own, and one more tag joins them.
    joined = delivery == "registry" and host_count > 1
    return {
        "host": host,
        "remote": remote,
        "tag": f"{plan['tag']}-{plan['architecture']}" if joined else plan["tag"],
        "joined": joined,
        "work_dir": folder,
        "files": [os.path.join(folder, os.path.basename(path)) if remote else path for path in plan["files"]],
        "archive": os.path.join(folder, archive) if delivery == "archive" else None,
        "archive_on_controller": os.path.join(on_controller(work_dir), archive),
    }
