"""Keeps unquoted scalars in a manifest's string fields as they were written.

YAML reads 3.10 as 3.1, 0701 as 449 and OFF as false, and nothing can undo that later. So this works on the parser's
nodes, before any value is built.
"""

from __future__ import annotations

import re
from typing import Any

_TAG = "tag:yaml.org,2002:"
_NOT_TEXT = {_TAG + kind for kind in ("int", "float", "bool", "value")}
# Fields that hold a string, a list of strings or a mapping of strings, wherever Kubernetes or Volcano has them.
_TEXT_FIELDS = re.compile(
    r"name|namespace|labels|annotations|nodeSelector|matchLabels|values|key|command|args|image|workingDir|prefix"
    r"|data|stringData|binaryData|queue|priorityClass|plugins|hostname|hostnames|subdomain|searches|serviceAccount"
    r"|path|server|host|user|role|level|volumeAttributes|volumeHandle|mountOptions|parameters|description"
    r"|selector|\w+Name|\w+Path|subPathExpr"
)
# A `value` is a string in these lists. A PriorityClass's is a number.
_LISTS_OF_TEXT_VALUES = ("env", "tolerations", "httpHeaders", "sysctls", "options")
# Of other kinds, only the metadata is known.
_KNOWN_API = re.compile(r"(\w+/|[\w.]+\.(k8s\.io|volcano\.sh)/|mindxdl\.gitee\.com/)?v\w+")


def keep_text(node: Any) -> None:
    """`node` is a document: an object, or a list of them."""
    if node.id == "sequence":
        for item in node.value:
            keep_text(item)
    elif node.id == "mapping":
        fields = {key.value: value for key, value in node.value if key.id == "scalar"}
        if "items" in fields:
            keep_text(fields["items"])
        elif "apiVersion" in fields and _KNOWN_API.fullmatch(str(fields["apiVersion"].value)):
            _visit(node, "", False)
        elif "metadata" in fields:
            _visit(fields["metadata"], "metadata", False)


def _visit(node: Any, field: str, is_text: bool) -> Any:
    """Returns a scalar anew: an alias may use the same one as a number elsewhere."""
    if node.id == "scalar":
        is_misread = is_text and node.tag in _NOT_TEXT
        return type(node)(_TAG + "str", node.value, node.start_mark, node.end_mark) if is_misread else node
    if node.id == "sequence":
        node.value = [_visit(item, field, is_text and item.id == "scalar") for item in node.value]
        return node
    for position, (key, value) in enumerate(node.value):
        if key.tag == _TAG + "merge":
            mappings = value.value if value.id == "sequence" else [value]
            for merged in mappings:
                _visit(merged, field, is_text)
            continue
        name = str(key.value)
        holds_text = is_text or _holds_text(field, name)
        node.value[position] = _visit(key, "", True), _visit(value, name, holds_text)
    return node


def _holds_text(parent: str, name: str) -> bool:
    if name == "value":
        return parent in _LISTS_OF_TEXT_VALUES
    return bool(_TEXT_FIELDS.fullmatch(name))
