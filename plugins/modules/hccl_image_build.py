#!/usr/bin/python
# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: hccl_image_build
short_description: Internal - build, test and push or save an hccl-test image
version_added: 1.0.0
description:
  - A step of the role C(npuops.ascend.hccl_image). It is not public, and may change in any release.
  - Builds only if no local image was made from the same base, Dockerfile, scripts and installers.
  - The image gets its name only after it passed the smoke test.
author: npuops (@npuops)
extends_documentation_fragment:
  - npuops.ascend.image_registry
  - npuops.ascend.support
options:
  base:
    description: The image that O(dockerfile) starts from. It is pulled if the host lacks it.
    type: str
    required: true
  architecture:
    description: The architecture that the installers are for.
    type: str
    required: true
    choices: [aarch64, x86_64]
  dockerfile:
    description: The text of the Dockerfile.
    type: str
    required: true
  scripts:
    description: The texts of the files in the build's C(scripts) folder, by name.
    type: dict
    required: true
  files:
    description: The installers on this host.
    type: list
    elements: path
    default: []
  work_dir:
    description: Where the build's context is put together.
    type: path
    default: ~/.cache/npuops/hccl_image
  package_mirror:
    description: The address that replaces the scheme and host of the base's package sources during the build.
    type: str
  proxy:
    description: The HTTP and HTTPS proxy of the build's steps.
    type: str
  no_proxy:
    description: Hosts that the steps reach without O(proxy), separated by commas.
    type: str
  network:
    description: The Docker network of the build's steps.
    type: str
  push:
    description: Whether to push the image, unless the registry has it.
    type: bool
    default: true
  archive:
    description: A file to save the image to, unless it holds the image.
    type: path
"""

EXAMPLES = r"""
- name: Build and push through the role
  ansible.builtin.include_role:
    name: npuops.ascend.hccl_image
  vars:
    hccl_image_name: registry.example.com/npu/hccl-test
    hccl_image_installer_dir: /srv/installers
"""

RETURN = r"""
built:
  description: Whether the image had to be built.
  returned: success
  type: bool
id:
  description: The image's id. Null in check mode while the image is not built.
  returned: success
  type: str
layers:
  description: The digests of its layers. Empty in check mode while the image is not built.
  returned: success
  type: list
  elements: str
reference:
  description: The name and tag, with the digest if the registry has the image.
  returned: success
  type: str
archive:
  description: The full path of O(archive).
  returned: success
  type: str
"""

import os
from typing import Any

from ..module_utils.base.argument_specs import HCCL_IMAGE_BUILD_OPTIONS
from ..module_utils.base.redaction import RedactingModule
from ..module_utils.base.task import Result, Task, run_module
from ..module_utils.docker.cli import Docker, docker_of_task
from ..module_utils.image import deliver
from ..module_utils.image.build import Recipe, base_id, build, built_from, fingerprint

ARGUMENTS: dict[str, Any] = {
    "argument_spec": HCCL_IMAGE_BUILD_OPTIONS,
    "required_together": [("registry_username", "registry_password")],
    "supports_check_mode": True,
}


def recipe_of(task: Task) -> Recipe:
    params = task.params
    arguments = {
        "http_proxy": params["proxy"],
        "https_proxy": params["proxy"],
        "no_proxy": params["no_proxy"],
        # Docker keeps only its own proxy arguments out of an image's history, so the mirror travels in the unused one.
        "FTP_PROXY": params["package_mirror"] and f"mirror={params['package_mirror']}",
    }
    return Recipe(
        **{name: params[name] for name in ("base", "architecture", "dockerfile", "scripts", "files", "network")},
        build_arguments={name: value for name, value in arguments.items() if value},
    )


def ensure_image(docker: Docker, task: Task, reference: str) -> tuple[str | None, bool]:
    """The image's id, and whether it had to be built."""
    recipe = recipe_of(task)
    base = base_id(docker, recipe)
    if task.check_mode and not (base and all(map(os.path.exists, recipe.files))):
        return None, True
    if not base:
        docker.run(f"pull the base {recipe.base}. With no registry, `docker load` it here", "pull", recipe.base)
    inputs = fingerprint(recipe, str(base or base_id(docker, recipe)))
    image = built_from(docker, inputs)
    if task.check_mode:
        return image, not image
    if image:
        docker.run("name the image", "tag", image, reference)
    else:
        build(docker, recipe, inputs, reference, task.params["work_dir"])
    return image or built_from(docker, inputs), not image


def run(task: Task) -> Result:
    params = task.params
    reference = f"{params['name']}:{params['tag']}"
    archive = params["archive"] and os.path.abspath(params["archive"])
    with docker_of_task(params) as docker:
        before = (docker.image(reference) or {}).get("Id")
        image, built = ensure_image(docker, task, reference)
        layers = deliver.layers_of(docker, image) if image else []
        digest = deliver.published_digest(docker, reference, image) if image and params["push"] else None
        must_push = params["push"] and not digest
        must_save = bool(archive) and not (image and deliver.archive_holds(archive, reference, image))
        if must_push and not task.check_mode:
            digest = deliver.push(docker, reference)
        if must_save and not task.check_mode:
            deliver.save(docker, reference, archive)
    return {
        "changed": built or image != before or must_push or must_save,
        "built": built,
        "id": image,
        "layers": layers,
        "reference": f"{reference}@{digest}" if digest else reference,
        "archive": archive,
        "diff": {"before": {reference: before}, "after": {reference: image or "a new image"}},
    }


def main() -> None:
    run_module(RedactingModule(**ARGUMENTS), run)


if __name__ == "__main__":
    main()
