#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_image_distribute
short_description: Internal - bring a saved image to the nodes that lack it
version_added: 1.0.0
description:
  - A step of the role C(npuops.ascend.hccl_image). It is not public, and may change in any release.
  - Runs on the controller, and serves as many nodes at once as Ansible has forks.
  - A node that fails does not stop the others. The task then fails and names it.
author: npuops (@npuops)
extends_documentation_fragment: npuops.ascend.support
options:
  hosts:
    description: Inventory names of the nodes.
    type: list
    elements: str
    required: true
  reference:
    description: The image's name and tag.
    type: str
    required: true
  images:
    description: The image of each architecture.
    type: list
    elements: dict
    required: true
    suboptions:
      architecture:
        description: V(aarch64) or V(x86_64).
        type: str
        required: true
      layers:
        description: The digests of its layers. Empty in check mode while it is not built.
        type: list
        elements: str
        required: true
      archive:
        description: Its archive on the controller.
        type: path
        required: true
  runtime:
    description: Where to load it. V(auto) means Docker if it runs, and containerd if Kubernetes uses it.
    type: str
    choices: [auto, docker, containerd]
    default: auto
  timeout:
    description: Seconds that each command on a node may take.
    type: int
    default: 14400
"""

EXAMPLES = r"""
- name: Load the image on every node
  npuops.ascend.hccl_image_distribute:
    hosts: "{{ groups['npu_nodes'] }}"
    reference: hccl-test:8.5.0-910b
    images:
      - {architecture: aarch64, layers: "{{ built.layers }}", archive: /srv/hccl-test.tar}
  run_once: true
"""

RETURN = r"""
changed_nodes:
  description: The nodes that loaded the image, or in check mode would.
  returned: always
  type: list
  elements: str
failed_nodes:
  description: The cause for each node that may still lack it.
  returned: always
  type: dict
"""

from typing import Any

from ..module_utils.base.argument_specs import HCCL_IMAGE_DISTRIBUTE_OPTIONS
from ..module_utils.base.redaction import RedactingModule

ARGUMENTS: dict[str, Any] = {
    "argument_spec": HCCL_IMAGE_DISTRIBUTE_OPTIONS,
    "supports_check_mode": True,
}


def main() -> None:
    RedactingModule(**ARGUMENTS).fail_json(msg="hccl_image_distribute works only through its action plugin.")


if __name__ == "__main__":
    main()
