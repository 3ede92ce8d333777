"""The connection options that every cluster module shares, under the names of kubernetes.core."""

from __future__ import annotations

import os
from typing import Any, Mapping

from ansible.module_utils.basic import env_fallback, missing_required_lib

from ..documents import parse_documents, read_text
from ..errors import InputError, NpuOpsError
from ..task import Task
from .client import Client

CONNECTION_OPTIONS: dict[str, dict[str, Any]] = {
    "kubeconfig": {"type": "raw", "fallback": (env_fallback, ["K8S_AUTH_KUBECONFIG"])},
    "context": {"type": "str", "fallback": (env_fallback, ["K8S_AUTH_CONTEXT"])},
    "host": {"type": "str", "fallback": (env_fallback, ["K8S_AUTH_HOST"])},
    "api_key": {"type": "str", "no_log": True, "fallback": (env_fallback, ["K8S_AUTH_API_KEY"])},
    "ca_cert": {"type": "path", "fallback": (env_fallback, ["K8S_AUTH_SSL_CA_CERT"])},
    "client_cert": {"type": "path", "fallback": (env_fallback, ["K8S_AUTH_CERT_FILE"])},
    "client_key": {"type": "path", "no_log": False, "fallback": (env_fallback, ["K8S_AUTH_KEY_FILE"])},
    "validate_certs": {"type": "bool", "fallback": (env_fallback, ["K8S_AUTH_VERIFY_SSL"])},
    "proxy": {"type": "str", "fallback": (env_fallback, ["K8S_AUTH_PROXY"])},
    "no_proxy": {"type": "str", "fallback": (env_fallback, ["K8S_AUTH_NO_PROXY"])},
}
_SETTINGS = {
    "host": "host",
    "ca_cert": "ssl_ca_cert",
    "client_cert": "cert_file",
    "client_key": "key_file",
    "validate_certs": "verify_ssl",
    "proxy": "proxy",
    "no_proxy": "no_proxy",
}
_SECRET_KEYS = ("token", "password", "client-key-data", "client-secret", "refresh-token", "id-token", "access-token")


def connect(task: Task) -> Client:
    task.secrets.update(_secrets_in(task.params.get("kubeconfig")))
    return client_for(task.params)


def client_for(options: Mapping[str, Any]) -> Client:
    try:
        # Imported here: it takes half a second, which hosts without Kubernetes need not pay.
        import kubernetes
    except ImportError as error:
        raise NpuOpsError(missing_required_lib("kubernetes")) from error

    configuration = kubernetes.client.Configuration()
    if options.get("kubeconfig") or not options.get("host"):
        _load_kubeconfig(kubernetes.config, configuration, options.get("kubeconfig"), options.get("context") or None)
    for option, setting in _SETTINGS.items():
        if options.get(option) not in (None, ""):
            setattr(configuration, setting, options[option])
    for option in ("ca_cert", "client_cert", "client_key"):
        if options.get(option) and not os.path.isfile(options[option]):
            raise InputError(f"{option}: {options[option]} does not exist. Give a file on the controller.")
    if options.get("api_key"):
        configuration.api_key = {"authorization": f"Bearer {options['api_key'].strip()}"}
        configuration.refresh_api_key_hook = None
    if "://" not in configuration.host:
        configuration.host = f"https://{configuration.host}"
    return Client(configuration, kubernetes.client.rest.RESTClientObject)


def _load_kubeconfig(loader: Any, configuration: Any, kubeconfig: Any, context: str | None) -> None:
    source = "the inline kubeconfig"
    try:
        if isinstance(kubeconfig, Mapping):
            loader.load_kube_config_from_dict(kubeconfig, context, configuration, persist_config=False)
            return
        if not isinstance(kubeconfig, (str, type(None))) or "\n" in (kubeconfig or ""):
            raise InputError("kubeconfig must be a file's path or a dictionary. Pass a file's text through from_yaml.")
        source = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        paths = [os.path.expanduser(path) for path in source.split(os.pathsep)]
        paths = [path for path in paths if os.path.exists(path)]
        if paths:
            for path in paths:
                parse_documents(read_text(path, "kubeconfig"), f"The kubeconfig {path}")
            loader.load_kube_config(os.pathsep.join(paths), context, configuration, persist_config=False)
        elif not kubeconfig and "KUBERNETES_SERVICE_HOST" in os.environ:
            loader.load_incluster_config(configuration)
        else:
            raise InputError(f"The kubeconfig {source} does not exist. Name yours with kubeconfig or KUBECONFIG.")
    except (loader.ConfigException, OSError) as error:
        raise InputError(f"Cannot use {source}: {error}. Check it with `kubectl config view`.") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"Cannot use {source}: it is not a kubeconfig. Check it with `kubectl config view`.") from None


def _secrets_in(value: Any) -> set[str]:
    if isinstance(value, list):
        return {secret for item in value for secret in _secrets_in(item)}
    if not isinstance(value, Mapping):
        return set()
    own = {item for key, item in value.items() if key in _SECRET_KEYS and isinstance(item, str) and item}
    return own | _secrets_in(list(value.values()))
