#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_image_index
short_description: Internal - make one tag serve images of several architectures
version_added: 1.0.0
description:
  - A step of the role C(npuops.ascend.hccl_image). It is not public, and may change in any release.
  - Pushes a manifest list, unless the registry has one of the same images under the tag.
author: npuops (@npuops)
extends_documentation_fragment:
  - npuops.ascend.image_registry
  - npuops.ascend.support
options:
  tags:
    description: The tags in O(name) to join, one for each architecture.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Serve both architectures under one tag
  npuops.ascend.hccl_image_index:
    name: registry.example.com/npu/hccl-test
    tag: 8.5.0-910b
    tags: [8.5.0-910b-aarch64, 8.5.0-910b-x86_64]
"""

RETURN = r"""
reference:
  description: The name and the tag.
  returned: success
  type: str
"""

from typing import Any

from ..module_utils.base.argument_specs import HCCL_IMAGE_INDEX_OPTIONS
from ..module_utils.base.redaction import RedactingModule
from ..module_utils.base.task import Result, Task, run_module
from ..module_utils.docker.cli import docker_of_task
from ..module_utils.image.deliver import join

ARGUMENTS: dict[str, Any] = {
    "argument_spec": HCCL_IMAGE_INDEX_OPTIONS,
    "required_together": [("registry_username", "registry_password")],
    "supports_check_mode": True,
}


def run(task: Task) -> Result:
    name, tags = task.params["name"], task.params["tags"]
    reference = f"{name}:{task.params['tag']}"
    with docker_of_task(task.params) as docker:
        changed = join(docker, reference, [f"{name}:{tag}" for tag in tags], task.check_mode)
    return {"changed": changed, "reference": reference, "diff": {"prepared": f"{reference}: {', '.join(tags)}"}}


def main() -> None:
    run_module(RedactingModule(**ARGUMENTS), run)


if __name__ == "__main__":
    main()
