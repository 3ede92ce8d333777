# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  name:
    description: The image's repository with its registry, and no tag.
    type: str
    required: true
  tag:
    description: The image's tag.
    type: str
    required: true
  registry_username:
    description:
      - The login for the registry in O(name). It is not stored on the host.
      - Without it, the user's own C(docker login) applies.
    type: str
  registry_password:
    description: The password or token of O(registry_username).
    type: str
    # no_log: true
  timeout:
    description: Seconds that each C(docker) command may take.
    type: int
    default: 14400
requirements:
  - The C(docker) command and a Docker engine, 17.05 or later
"""
