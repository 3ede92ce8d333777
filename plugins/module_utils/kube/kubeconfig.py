"""Reads kubeconfigs as we read manifests, and hands them to the `kubernetes` package for their credentials."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Mapping

from ..base.errors import InputError
from ..base.yaml_input import parse_documents, read_text

_SECTIONS = ("clusters", "contexts", "users")


@dataclass(frozen=True)
class Extras:
    """What the package ignores, or reads only once."""

    proxy_url: str | None = None
    token_file: str | None = None


def load_kubeconfig(library: Any, configuration: Any, kubeconfig: Any, context: str | None) -> Extras:
    """Fills `configuration`. `library` is kubernetes.config."""
    source = "the inline kubeconfig"
    try:
        if isinstance(kubeconfig, Mapping):
            return _load(library, configuration, [(None, kubeconfig)], context)
        if not isinstance(kubeconfig, (str, type(None))) or "\n" in (kubeconfig or ""):
            raise InputError("kubeconfig must be a file's path or a dictionary. Pass a file's text through from_yaml.")
        source = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        paths = [os.path.expanduser(path) for path in source.split(os.pathsep)]
        paths = [path for path in paths if os.path.exists(path)]
        if paths:
            return _load(library, configuration, [(path, _read(path)) for path in paths], context)
        if kubeconfig or "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise InputError(f"The kubeconfig {source} does not exist. Name yours with kubeconfig or KUBECONFIG.")
        library.load_incluster_config(configuration)
        return Extras()
    except (library.ConfigException, OSError) as error:
        raise InputError(f"Cannot use {source}: {error}. Check it with `kubectl config view`.") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"Cannot use {source}: it is not a kubeconfig. Check it with `kubectl config view`.") from None


def _read(path: str) -> Any:
    documents = parse_documents(read_text(path, "kubeconfig"), f"The kubeconfig {path}")
    return documents[0] if documents else {}  # kubectl too reads only the first


def _load(library: Any, configuration: Any, files: list[tuple[str | None, Any]], context: str | None) -> Extras:
    """Of two entries with one name, the first counts. Each keeps its file, from which its relative paths start."""
    merged: dict[str, Any] = {}
    entries: dict[str, dict[str, Any]] = {section: {} for section in _SECTIONS}
    for path, content in files:
        if content.get("current-context"):
            merged["current-context"] = content["current-context"]
        for section in _SECTIONS:
            for entry in content.get(section) or []:
                node = library.kube_config.ConfigNode(f"{section}/{entry['name']}", entry, path)
                entries[section].setdefault(entry["name"], node)
    for section in _SECTIONS:
        merged[section] = list(entries[section].values())
    loader = library.kube_config.KubeConfigLoader(merged, context, config_base_path=None)
    loader.load_and_set(configuration)

    chosen = loader.current_context["context"]
    proxy_url = entries["clusters"][chosen["cluster"]].value["cluster"].get("proxy-url")
    user = entries["users"].get(chosen.get("user"))
    token_file = (user.value["user"] or {}).get("tokenFile") if user else None
    if not user or not token_file:
        return Extras(proxy_url)
    return Extras(proxy_url, os.path.abspath(os.path.join(os.path.dirname(user.path or ""), token_file)))
