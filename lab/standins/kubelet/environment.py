"""A container's variables and command, as the kubelet works them out."""

from __future__ import annotations

import base64
import re

from lab.base.host import Json
from lab.infra.cluster import Cluster


class ConfigError(Exception):
    """Something that a container or volume names is missing."""


def data_of(cluster: Cluster, plural: str, pod: Json, name: str, optional: bool = False) -> dict[str, bytes]:
    """The content of a ConfigMap or Secret."""
    source = cluster.get(plural, pod["metadata"]["namespace"], name)
    if not source:
        if optional:
            return {}
        raise ConfigError(f'{plural[:-1]} "{name}" not found')
    is_secret = plural == "secrets"
    encoded = source.get("data" if is_secret else "binaryData", {})
    plain = {} if is_secret else source.get("data", {})
    return {key: base64.b64decode(value) for key, value in encoded.items()} | {k: v.encode() for k, v in plain.items()}


def field_of(pod: Json, path: str) -> str:
    keyed = re.fullmatch(r"metadata\.(labels|annotations)\['(.*)'\]", path)
    if keyed:
        return pod["metadata"].get(keyed[1], {}).get(keyed[2], "")
    part, name = path.split(".")
    value = pod[part].get(name, "")
    return "\n".join(f'{key}="{text}"' for key, text in value.items()) if isinstance(value, dict) else str(value)


def expand(text: str, variables: dict[str, str]) -> str:
    """`$(NAME)` is replaced if it is known, and `$$` always becomes `$`: in shell scripts too."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda at: "$" if at[0] == "$$" else variables.get(at[1], at[0]), text)


def variables_of(cluster: Cluster, pod: Json, container: Json) -> dict[str, str]:
    variables = {}
    for source in container.get("envFrom", []):
        plural, named = (
            ("secrets", source["secretRef"]) if "secretRef" in source else ("configmaps", source["configMapRef"])
        )
        for key, value in data_of(cluster, plural, pod, named["name"], named.get("optional", False)).items():
            variables[source.get("prefix", "") + key] = value.decode()
    for entry in container.get("env", []):
        name, origin = entry["name"], entry.get("valueFrom")
        if not origin:
            variables[name] = expand(entry.get("value", ""), variables)
        elif "fieldRef" in origin:
            variables[name] = field_of(pod, origin["fieldRef"]["fieldPath"])
        elif "resourceFieldRef" in origin:
            kind, resource = origin["resourceFieldRef"]["resource"].split(".", 1)
            variables[name] = container["resources"].get(kind, {}).get(resource, "0")
        else:
            ((kind, named),) = origin.items()
            plural = "secrets" if kind == "secretKeyRef" else "configmaps"
            data = data_of(cluster, plural, pod, named["name"], named.get("optional", False))
            if named["key"] in data:
                variables[name] = data[named["key"]].decode()
            elif not named.get("optional"):
                raise ConfigError(f"couldn't find key {named['key']} in {plural[:-1]} {named['name']}")
    return variables
