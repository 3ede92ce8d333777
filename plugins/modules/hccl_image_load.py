#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_image_load
short_description: Internal - load a saved image into a node's Docker or containerd
version_added: 1.0.0
description:
  - A step of the role C(npuops.ascend.hccl_image). It is not public, and may change in any release.
author: npuops (@npuops)
extends_documentation_fragment: npuops.ascend.support
options:
  reference:
    description: The image's name and tag.
    type: str
    required: true
  layers:
    description: The digests of the image's layers for each architecture, by V(aarch64) and V(x86_64).
    type: dict
    required: true
  src:
    description: The archive on the node. Without it, the module only says which runtimes lack the image.
    type: path
  runtime:
    description: Where to load it. V(auto) means Docker if it runs, and containerd if Kubernetes uses it.
    type: str
    choices: [auto, docker, containerd]
    default: auto
  timeout:
    description: Seconds that each command may take.
    type: int
    default: 14400
requirements:
  - The C(docker) or the C(ctr) command
"""

EXAMPLES = r"""
- name: Load the image unless the node has it
  npuops.ascend.hccl_image_load:
    reference: hccl-test:8.5.0-910b
    layers:
      aarch64: "{{ built.layers }}"
    src: /var/tmp/hccl-test.tar
"""

RETURN = r"""
architecture:
  description: The node's architecture.
  returned: success
  type: str
runtimes:
  description: The runtimes that lacked the image.
  returned: success
  type: list
  elements: str
"""

import platform
from typing import Any

from ..module_utils.base.argument_specs import HCCL_IMAGE_LOAD_OPTIONS
from ..module_utils.base.errors import InputError, NpuOpsError
from ..module_utils.base.redaction import RedactingModule
from ..module_utils.base.task import Result, Task, run_module
from ..module_utils.image.deliver import is_loaded, load, running_runtimes

ARGUMENTS: dict[str, Any] = {
    "argument_spec": HCCL_IMAGE_LOAD_OPTIONS,
    "supports_check_mode": True,
}


def run(task: Task) -> Result:
    reference, images, src, runtime, timeout = (task.params[name] for name in ARGUMENTS["argument_spec"])
    architecture = platform.machine()
    if architecture not in images:
        raise InputError(
            f"This node is {architecture}, but the image is built for {', '.join(images)}. "
            f"Add a host that is {architecture} to hccl_image_build_hosts."
        )
    runtimes = running_runtimes(timeout) if runtime == "auto" else [runtime]
    if not runtimes:
        raise NpuOpsError("Neither Docker nor containerd answers this user on this node. Start one, or use become.")
    layers = images[architecture]
    lacking = [each for each in runtimes if not (layers and is_loaded(each, reference, layers, timeout))]
    if src and not task.check_mode:
        for each in lacking:
            load(each, src, timeout)
            if not is_loaded(each, reference, layers, timeout):
                raise NpuOpsError(f"{src} was loaded into {each}, but it does not hold the {reference} that was built.")
    return {
        "changed": bool(src and lacking),
        "architecture": architecture,
        "runtimes": lacking,
        "diff": {"before": dict.fromkeys(lacking), "after": dict.fromkeys(lacking, reference)},
    }


def main() -> None:
    run_module(RedactingModule(**ARGUMENTS), run)


if __name__ == "__main__":
    main()
