#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_round
short_description: Internal - run one round of the benchmark from a head node
version_added: 1.0.0
description:
  - M(npuops.ascend.hccl_bench) calls this for its V(docker) and V(host) launchers. It is not public, and may change in
    any release. To run a measurement yourself, use M(npuops.ascend.hccl_test).
author: npuops (@npuops)
attributes:
  check_mode:
    description: Can run in check mode.
    support: none
options:
  round:
    description: The head, its toolchain and the measurements.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Let the benchmark call it
  npuops.ascend.hccl_bench:
    launcher: host
    hosts: [npu-01, npu-02]
"""

RETURN = r"""
runs:
  description: One for each measurement, in their order.
  returned: success
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.base.argument_specs import HCCL_ROUND_OPTIONS
from ..module_utils.base.task import run_module
from ..module_utils.workflows.ranks.round import run_round


def main() -> None:
    module = AnsibleModule(argument_spec=HCCL_ROUND_OPTIONS)
    run_module(module, lambda task: {"runs": run_round(task.params["round"])})


if __name__ == "__main__":
    main()
