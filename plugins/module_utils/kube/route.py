"""The way to the API server: its address, TLS and proxy, chosen once for REST and for exec.

The `kubernetes` package would choose anew for each, and differently from one release to the next.
"""

from __future__ import annotations

import os
import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from ..base.errors import InputError, NpuOpsError

_PROXY_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


@dataclass(frozen=True)
class Proxy:
    scheme: str
    host: str
    port: int
    login: tuple[str, str] | None = field(repr=False)

    @classmethod
    def parse(cls, url: str, source: str) -> Proxy:
        try:
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            if not parts.hostname or "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            port = parts.port or _PROXY_PORTS[parts.scheme]
        except (KeyError, ValueError):
            raise InputError(
                f"{source} is not a proxy's URL. Write it as http://[user:password@]host:port, "
                "and percent-encode any /, ? or # in the password."
            ) from None
        login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
        return cls(parts.scheme, parts.hostname, port, login)

    @property
    def url(self) -> str:
        """Without the login."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"


@dataclass(frozen=True)
class Tls:
    ca_file: str | None
    verify: bool
    cert_file: str | None
    key_file: str | None
    server_name: str | None

    def context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if not self.verify:
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
            elif self.ca_file:
                context.load_verify_locations(self.ca_file)
            else:
                import certifi

                context.load_default_certs()
                context.load_verify_locations(certifi.where())
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file)
        except OSError as error:
            raise InputError(
                f"Cannot load the certificates for the API server: {error}. "
                "Check that they are PEM, and that the client's key fits its certificate."
            ) from None
        return context


@dataclass(frozen=True)
class Route:
    host: str  # the server's URL
    tls: Tls | None
    proxy: Proxy | None

    def pool(self, connections: int) -> Any:
        """For REST."""
        import urllib3

        options: dict[str, Any] = {"maxsize": connections}
        if self.tls:
            context = self.tls.context()
            context.check_hostname = False  # urllib3 1.26 needs this for an IP address, and checks the name itself
            options.update(ssl_context=context, cert_reqs=context.verify_mode, server_hostname=self.tls.server_name)
        if not self.proxy:
            return urllib3.PoolManager(**options)
        if self.proxy.scheme.startswith("socks"):
            try:
                from urllib3.contrib.socks import SOCKSProxyManager
            except ImportError:
                raise NpuOpsError("A SOCKS proxy needs the packages PySocks and python-socks. Install them.") from None
            username, password = self.proxy.login or (None, None)
            return SOCKSProxyManager(self.proxy.url, username, password, **options)
        headers = urllib3.make_headers(proxy_basic_auth=":".join(self.proxy.login)) if self.proxy.login else None
        return urllib3.ProxyManager(self.proxy.url, proxy_headers=headers, **options)

    def websocket_options(self) -> dict[str, Any]:
        """For exec. websocket-client reads the environment unless it is given both a proxy and exceptions to it."""
        options: dict[str, Any] = {}
        if self.tls:
            options["sslopt"] = {"context": self.tls.context(), "server_hostname": self.tls.server_name}
        if not self.proxy:
            return {**options, "http_proxy_host": "unused.invalid", "http_no_proxy": [urlsplit(self.host).hostname]}
        if self.proxy.scheme == "https":
            raise NpuOpsError(f"Exec cannot go through the proxy {self.proxy.url}. Give an http:// proxy.")
        return {
            **options,
            "proxy_type": self.proxy.scheme,
            "http_proxy_host": self.proxy.host,
            "http_proxy_port": self.proxy.port,
            "http_proxy_auth": self.proxy.login,
            "http_no_proxy": ["unused.invalid"],
        }


def choose_proxy(host: str, proxy: str | None, no_proxy: str | None, proxy_url: str | None) -> Proxy | None:
    """The option, else the kubeconfig's proxy-url, else the environment's. As in kubectl, NO_PROXY spares proxy-url."""
    from requests.utils import should_bypass_proxies

    if proxy:
        url, source = proxy, "proxy"
    elif proxy_url:
        url, source = proxy_url, "The kubeconfig's proxy-url"
    else:
        source = f"{urlsplit(host).scheme}_proxy".upper()
        url = _variable(source)
    if not no_proxy and (proxy or not proxy_url):
        no_proxy = _variable("NO_PROXY")
    if not url or (no_proxy and should_bypass_proxies(host, no_proxy)):
        return None
    return Proxy.parse(url, source)


def _variable(name: str) -> str:
    return os.environ.get(name.lower()) or os.environ.get(name) or ""
