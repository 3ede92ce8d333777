"""A client from the connection options that every cluster module shares."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Callable, Mapping

from ansible.module_utils.basic import missing_required_lib

from ..base.errors import InputError, NpuOpsError
from ..base.task import Task
from .client import Client
from .kubeconfig import Extras, load_kubeconfig
from .route import Route, Tls, choose_proxy


def connect(task: Task) -> Client:
    return client_for(task.params)


def client_for(options: Mapping[str, Any]) -> Client:
    try:
        # Imported here: it takes half a second, which hosts without Kubernetes need not pay.
        import kubernetes
    except ImportError as error:
        raise NpuOpsError(missing_required_lib("kubernetes")) from error

    for option in ("ca_cert", "client_cert", "client_key"):
        if options.get(option) and not os.path.isfile(options[option]):
            raise InputError(f"{option}: {options[option]} does not exist. Give a file on the controller.")
    loaded, extras = kubernetes.client.Configuration(), Extras()
    if options.get("kubeconfig") or not options.get("host"):
        extras = load_kubeconfig(kubernetes.config, loaded, options.get("kubeconfig"), options.get("context") or None)
    return Client(_route(options, loaded, extras), _login(options, loaded, extras))


def _route(options: Mapping[str, Any], loaded: Any, extras: Extras) -> Route:
    """Each option overrides the kubeconfig."""
    host = (options.get("host") or loaded.host).rstrip("/")
    if "://" not in host:
        host = f"https://{host}"
    tls = None
    if host.startswith("https:"):
        tls = Tls(
            options.get("ca_cert") or loaded.ssl_ca_cert,
            loaded.verify_ssl if options.get("validate_certs") in (None, "") else options["validate_certs"],
            options.get("client_cert") or loaded.cert_file,
            options.get("client_key") or loaded.key_file,
            loaded.tls_server_name,
        )
    proxy = choose_proxy(host, options.get("proxy"), options.get("no_proxy"), extras.proxy_url)
    return Route(host, tls, proxy)


def _login(options: Mapping[str, Any], loaded: Any, extras: Extras) -> Callable[[], str]:
    """What gives the current value of the header Authorization."""

    def current() -> str:
        if options.get("api_key"):
            return f"Bearer {options['api_key'].strip()}"
        if extras.token_file:
            # While the file is being replaced, the token that was read at the start serves.
            with contextlib.suppress(OSError, ValueError), open(extras.token_file, encoding="utf-8-sig") as file:
                return f"Bearer {file.read().strip()}"
        # The package has used both names. Asking for a token renews one that has expired.
        return loaded.get_api_key_with_prefix("BearerToken") or loaded.get_api_key_with_prefix("authorization") or ""

    return current
