# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: shared_logs
short_description: Send the logs of a manifest's pods to shared storage
version_added: 1.0.0
description:
  - Does to any manifest what the option C(shared_logs) of M(npuops.ascend.ascend_job) does.
  - Changes every pod and pod template in it, and leaves other objects as they are.
author: npuops (@npuops)
positional: storage
options:
  _input:
    description: A Kubernetes object, or a list of them.
    type: raw
    required: true
  storage:
    description: The log root's path, or a dictionary of C(root), C(nfs_server), C(claim), C(job) and C(perf_dir).
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Show a manifest whose logs go to an NFS export
  ansible.builtin.debug:
    msg: "{{ manifest | npuops.ascend.shared_logs({'root': '/export/logs', 'nfs_server': 'nas-1'}) }}"
"""

RETURN = r"""
_value:
  description: The changed manifest.
  type: raw
"""

import json
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils.base.errors import NpuOpsError
from ..module_utils.base.fields import Object, dig
from ..module_utils.jobs.log_mounts import Storage, wire_pod
from ..module_utils.jobs.pod_template import check_template


def shared_logs(manifest: Any, storage: Any) -> Any:
    manifest = json.loads(json.dumps(list(manifest) if isinstance(manifest, Iterator) else manifest, default=str))
    objects = manifest if isinstance(manifest, list) else [manifest]
    found = [(one, template) for one in objects for template in _templates_in(one)]
    if not found:
        raise AnsibleFilterError("shared_logs found no pod in the manifest. Pass YAML text through from_yaml_all.")
    try:
        for owner, template in found:
            check_template(template, "template")
            wire_pod(template, Storage.parse(storage, dig(owner, "metadata", "name")))
    except NpuOpsError as error:
        raise AnsibleFilterError(str(error)) from None
    return manifest


def _templates_in(value: Any) -> Iterator[Object]:
    if dig(value, "spec", "containers") is not None:
        yield value
    elif isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _templates_in(item)


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"shared_logs": shared_logs}
