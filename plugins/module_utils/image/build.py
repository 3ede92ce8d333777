"""Build the hccl-test image when its inputs changed, and test it before it gets its name."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from dataclasses import dataclass, field
from typing import Iterator, Mapping, Sequence

from ..base.errors import InputError, NpuOpsError
from ..base.text import clean, last_lines
from ..docker.cli import Docker
from .installers import architecture

INPUTS_LABEL = "npuops.ascend/inputs"
_STEP = re.compile(r"^Step \d+/\d+ : (.*)$", re.M)
_BUILDKIT_FAILED_STEP = re.compile(r"^ > \[[^\]]*\] (.*):$", re.M)


@dataclass(frozen=True)
class Recipe:
    base: str
    architecture: str
    dockerfile: str
    scripts: Mapping[str, str]
    files: Sequence[str]
    # These decide how packages are fetched, not what the image holds, so a change rebuilds nothing.
    build_arguments: Mapping[str, str] = field(default_factory=dict)
    network: str | None = None


def base_id(docker: Docker, recipe: Recipe) -> str | None:
    base = docker.image(recipe.base)
    if base and architecture(base["Architecture"]) != recipe.architecture:
        raise InputError(
            f"The base {recipe.base} is for {architecture(base['Architecture'])}, but this build host is "
            f"{recipe.architecture}. Pull or load the base for this host."
        )
    return base["Id"] if base else None


def blocks_of(path: str) -> Iterator[bytes]:
    """An installer has gigabytes."""
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(1 << 20), b"")


def fingerprint(recipe: Recipe, base: str) -> str:
    digest = hashlib.sha256(json.dumps([base, recipe.dockerfile, recipe.scripts], sort_keys=True).encode())
    for path in recipe.files:
        try:
            for block in blocks_of(path):
                digest.update(block)
        except OSError as error:
            raise InputError(f"Cannot read the installer {path}: {error.strerror}.") from None
    return digest.hexdigest()


def built_from(docker: Docker, inputs: str) -> str | None:
    """The id of the image that these inputs made, under whatever name."""
    query = ("images", "--quiet", "--no-trunc", "--filter", f"label={INPUTS_LABEL}={inputs}")
    # Newest first, and images built on top of ours inherit the label.
    found = docker.run("list the images", *query).split()
    return next((each for each in reversed(found) if _is_ours(docker, each)), None)


def _is_ours(docker: Docker, image: str) -> bool:
    steps = docker.run("read an image's history", "history", "--no-trunc", "--format", "{{.CreatedBy}}", image)
    return INPUTS_LABEL in steps.partition("\n")[0]


def build(docker: Docker, recipe: Recipe, inputs: str, reference: str, work_dir: str) -> None:
    drafts = [f"hccl-test-draft:{uuid.uuid4().hex}" for _step in range(2)]
    try:
        os.makedirs(work_dir, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=work_dir) as context:
            _fill_context(context, recipe)
            _build_context(docker, recipe, context, drafts[0])
        # Only the installed CANN knows its variables, and a Dockerfile cannot turn a step's output into ENV.
        variables = _in_image(docker, drafts[0], "read the image's environment", "cat /etc/hccl-test/environment")
        settings = " ".join(_env_setting(line) for line in variables.splitlines())
        finish = f"FROM {drafts[0]}\nENV {settings}\nLABEL {INPUTS_LABEL}={inputs}\n"
        docker.run("set the image's environment", "build", "--force-rm", "--tag", drafts[1], "-", stdin=finish)
        _in_image(docker, drafts[1], "pass the image's smoke test", "bash /usr/local/share/hccl-test/smoke-test.sh")
        docker.run("name the image", "tag", drafts[1], reference)
    except OSError as error:
        raise NpuOpsError(f"Cannot prepare the build in {work_dir}: {error}.") from None
    finally:
        docker.attempt("rmi", *reversed(drafts))


def failing_step(output: str) -> str:
    """The step that a build ended on and its last lines, from the output of either builder."""
    output = clean(output)
    steps = list(_BUILDKIT_FAILED_STEP.finditer(output)) or list(_STEP.finditer(output))
    if not steps:
        return f"The build failed:\n{last_lines(output, 20)}"
    printed = output[steps[-1].end() :].split("\n------")[0]
    return f"The build failed at `{' '.join(steps[-1].group(1).split())[:200]}`:\n{last_lines(printed, 20)}"


def _fill_context(context: str, recipe: Recipe) -> None:
    os.mkdir(os.path.join(context, "scripts"))
    texts = {"Dockerfile": recipe.dockerfile, **{f"scripts/{name}": text for name, text in recipe.scripts.items()}}
    for name, text in texts.items():
        with open(os.path.join(context, name), "w", encoding="utf-8") as file:
            file.write(text)
    for path in recipe.files:
        target = os.path.join(context, os.path.basename(path))
        try:
            os.link(os.path.realpath(path), target)
        except OSError:
            shutil.copyfile(path, target)


def _build_context(docker: Docker, recipe: Recipe, context: str, tag: str) -> None:
    # The values go through the environment, since they may hold passwords and a command line is public.
    builder = Docker(docker.timeout, {**docker.environment, **recipe.build_arguments, "BUILDKIT_PROGRESS": "plain"})
    options = [f"--build-arg={name}" for name in recipe.build_arguments]
    if recipe.network:
        options.append(f"--network={recipe.network}")
    done = builder.attempt("build", "--force-rm", "--tag", tag, *options, context, merge=True)
    if done.returncode:
        raise NpuOpsError(failing_step(done.stdout))


def _in_image(docker: Docker, image: str, doing: str, script: str) -> str:
    return docker.run(doing, "run", "--rm", "--network=none", "--entrypoint=sh", image, "-c", script)


def _env_setting(line: str) -> str:
    name, _equals, value = line.partition("=")
    return '{}="{}"'.format(name, re.sub(r'(["\\$])', r"\\\1", value))
