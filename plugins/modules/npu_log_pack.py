#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_log_pack
short_description: Internal - pack a job's folder of the shared storage, for the controller to fetch
version_added: 1.0.0
description:
  - Writes a temporary archive for M(npuops.ascend.npu_job_logs), with the device logs of the job's nodes.
author: npuops (@npuops)
attributes:
  check_mode:
    description: Does nothing in check mode.
    support: none
  diff_mode:
    description: Shows what changes when run with C(--diff).
    support: none
  idempotent:
    description: Every run writes anew.
    support: none
options:
  root:
    description: The log root.
    type: path
    required: true
  folder:
    description: The job's folder under C(app_log).
    type: str
    required: true
  max_size:
    description: The most that the archive holds, before compression.
    type: str
    default: 1G
  secrets:
    description: Values to mask, in hexadecimal. As plain text, Ansible could mask a short one in the archive's path.
    type: list
    elements: str
    default: []
    # no_log: true
"""

EXAMPLES = r"""
- name: Pack the logs of a job
  npuops.ascend.npu_log_pack:
    root: /ascend_cluster
    folder: train
"""

RETURN = r"""
folder:
  description: A temporary folder on the host. The caller removes it.
  returned: success
  type: str
parts:
  description: The files in it that together are the archive.
  returned: success
  type: list
  elements: str
"""

import shutil
import tempfile

from ..module_utils.base.argument_specs import NPU_LOG_PACK_OPTIONS
from ..module_utils.base.errors import NpuOpsError
from ..module_utils.base.option_values import parse_size
from ..module_utils.base.redaction import RedactingModule
from ..module_utils.base.task import Result, Task, run_module
from ..module_utils.logs.archive import Packing, split
from ..module_utils.logs.layout import absolute_folder, folder_name

_PART_BYTES = 8 * 1024**2  # with become, Ansible holds a file that it fetches in memory, several times over

ARGUMENTS: Result = {
    "argument_spec": NPU_LOG_PACK_OPTIONS,
}


def run(task: Task) -> Result:
    name, room = folder_name(task.params["folder"], "folder"), parse_size(task.params["max_size"], "max_size")
    packing = Packing()
    packing.add_share(absolute_folder(task.params["root"], "root"), name)
    secrets = [bytes.fromhex(secret).decode() for secret in task.params["secrets"]]
    folder = tempfile.mkdtemp(prefix="npuops-logs-")
    try:
        with open(f"{folder}/archive", "wb") as file:
            packing.write(file, name, room, secrets)
        parts = split(f"{folder}/archive", _PART_BYTES)
    except OSError as error:
        shutil.rmtree(folder)
        raise NpuOpsError(f"Cannot write in {folder}: {error.strerror}. Make room there, or lower max_size.") from None
    return {"changed": True, "folder": folder, "parts": parts}


def main() -> None:
    run_module(RedactingModule(**ARGUMENTS), run)


if __name__ == "__main__":
    main()
