"""Writes a service's manifests to a folder, one file an object."""

from __future__ import annotations

import glob
import json
import os
from typing import Any

from ansible.module_utils.basic import missing_required_lib

from ..base.errors import InputError, NpuOpsError
from ..base.fields import dig
from ..base.files import replacing
from ..base.ownership import marks
from ..jobs.bundle import with_labels
from .service import Service

try:
    import yaml

    HAS_YAML = True
except ImportError:
    HAS_YAML = False


def export(service: Service, folder: str, check_mode: bool) -> dict[str, Any]:
    """Files of this service that are no longer needed go. Any other file stays."""
    if not HAS_YAML:
        raise NpuOpsError(missing_required_lib("pyyaml"))
    header = f"# Written by npuops.ascend for the job id {service.job_id}.\n"
    wanted = {}
    for one in (service.namespace_manifest, *(with_labels(each, marks()) for each in service.manifests)):
        # kubectl applies a folder in the order of its names, and a job needs its ConfigMaps first.
        kind, order = str(one["kind"]), {"Namespace": 0, "AscendJob": 2}.get(str(one["kind"]), 1)
        path = os.path.join(folder, f"{order}-{kind.lower()}-{dig(one, 'metadata', 'name')}.yaml")
        wanted[path] = header + yaml.safe_dump(json.loads(json.dumps(one)), allow_unicode=True, sort_keys=False)
    try:
        found = {path: _read(path) for path in glob.glob(os.path.join(glob.escape(folder), "[012]-*.yaml"))}
        foreign = sorted(path for path in wanted if not found.get(path, header).startswith(header))
        if foreign:
            raise InputError(f"{foreign[0]} was not written for {service.job_id}. Give each service its own dest.")
        ours = {path: text for path, text in found.items() if text.startswith(header)}
        changed = sorted(path for path in {*ours, *wanted} if ours.get(path) != wanted.get(path))
        if not check_mode:
            for path in changed:
                _write(path, wanted.get(path))
    except OSError as error:
        raise NpuOpsError(f"Cannot write the manifests to {folder}: {error}. Choose another dest.") from None
    diff = [
        {"before_header": p, "after_header": p, "before": ours.get(p, ""), "after": wanted.get(p, "")} for p in changed
    ]
    return {"changed": bool(changed), "diff": diff, "files": sorted(wanted)}


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def _write(path: str, text: str | None) -> None:
    if text is None:
        os.remove(path)
        return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with replacing(path, f"{path}.new") as draft, open(draft.path, "w", encoding="utf-8") as file:
        file.write(text)
