#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: npu_log_prune
short_description: Remove the log folders of old jobs
version_added: 1.0.0
description:
  - Removes folders directly under C(app_log) only. It follows no link, and spares a folder that holds another mount.
  - Spares a workload that was started with C(shared_logs) and still runs, by a lock that it holds.
author: npuops (@npuops)
extends_documentation_fragment:
  - npuops.ascend.support
options:
  root:
    description: The log root.
    type: path
    required: true
  days:
    description: Remove a job's folder when nothing was written in it for this many days. At least 1.
    type: int
    required: true
  keep:
    description: Jobs to spare, such as C(active_jobs) of M(npuops.ascend.npu_cluster_info).
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Remove logs that are a month old
  npuops.ascend.npu_log_prune:
    root: /ascend_cluster
    days: 30
    keep: [long-run]
"""

RETURN = r"""
removed:
  description: The jobs whose folders were removed, or in check mode would be.
  returned: success
  type: list
  elements: str
"""

import re

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.argument_specs import NPU_LOG_PRUNE_OPTIONS
from ..module_utils.base.option_values import require_range
from ..module_utils.base.task import Result, Task, run_module
from ..module_utils.logs.layout import absolute_folder
from ..module_utils.logs.tree import remove_job, stale_jobs

ARGUMENTS: Result = {
    "argument_spec": NPU_LOG_PRUNE_OPTIONS,
    "supports_check_mode": True,
}


def run(task: Task) -> Result:
    root = absolute_folder(task.params["root"], "root")
    require_range(task.params["days"], "days", 1, 36500)
    # A role's list that was given with -e arrives as one entry.
    keep = {name for entry in task.params["keep"] for name in re.findall(r"[\w.-]+", entry)}
    jobs = stale_jobs(root, task.params["days"], keep)
    if not task.check_mode:
        for job in jobs:
            remove_job(root, job)
    return {"changed": bool(jobs), "removed": jobs, "diff": {"before": {"jobs": jobs}, "after": {"jobs": []}}}


def main() -> None:
    run_module(AnsibleModule(**ARGUMENTS), run)


if __name__ == "__main__":
    main()
