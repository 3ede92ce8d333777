"""The options in the modules' documentation, in the order in which they are written.

ansible-doc would sort them, and would lose two rules for which Ansible's format has no key. These stand in comments:

    api_key:
      description: Bearer token. Also read from E(K8S_AUTH_API_KEY).
      type: str
      # no_log: true
      # fallback: K8S_AUTH_API_KEY
"""

from __future__ import annotations

import ast
import functools
import re
from pathlib import Path
from typing import Any

import yaml

from tools.catalogue import PREFIX, PROJECT

Option = dict[str, Any]
Options = dict[str, Option]

_COMMENTED_RULE = re.compile(r"^( +)# (?=(?:no_log|fallback): )", re.MULTILINE)


def module_names() -> list[str]:
    return sorted(path.stem for path in PROJECT.glob("plugins/modules/*.py"))


def own_options(module: str) -> Options:
    return _module(module).get("options", {})


def fragments_of(module: str) -> list[str]:
    """Those that have options, by names such as `kubernetes` or `job.short_form`."""
    extended = _module(module).get("extends_documentation_fragment", [])
    if isinstance(extended, str):
        extended = [extended]
    fragments = []
    for full_name in extended:
        fragment = full_name.removeprefix(PREFIX)
        if fragment_options(fragment):
            fragments.append(fragment)
    return fragments


def fragment_options(fragment: str) -> Options:
    file, _, section = fragment.partition(".")
    path = PROJECT / f"plugins/doc_fragments/{file}.py"
    return _read(path, section.upper() or "DOCUMENTATION").get("options", {})


def all_options(module: str) -> Options:
    options = dict(own_options(module))
    for fragment in fragments_of(module):
        for name, option in fragment_options(fragment).items():
            options.setdefault(name, option)
    return options


def _module(name: str) -> dict[str, Any]:
    return _read(PROJECT / f"plugins/modules/{name}.py", "DOCUMENTATION")


@functools.cache
def _read(path: Path, constant: str) -> dict[str, Any]:
    """Without importing the file, which may need what is about to be generated."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == constant:
            text = ast.literal_eval(node.value)
            return yaml.safe_load(_COMMENTED_RULE.sub(r"\1", text))
    raise ValueError(f"{path} has no {constant}.")
