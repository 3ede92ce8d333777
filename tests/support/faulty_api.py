"""A proxy before the lab's API server that counts requests and breaks the ones that a test picks."""

import contextlib
import json
import select
import socket
import socketserver
import ssl
import threading
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import yaml


@dataclass
class Request:
    method: str
    path: str
    time: float

    @property
    def is_exec(self):
        return "/exec?" in self.path

    @property
    def is_watch(self):
        return "watch=true" in self.path


@dataclass
class Refuse:
    """Answer without asking the server."""

    status: int
    retry_after: int | None = None


@dataclass
class Drop:
    """Cut the connection: after so many seconds, or at the first answer or message that holds `at`."""

    seconds: float = 3600
    at: bytes | None = None


class Expire:
    """End a watch as the server does when its version is too old."""


LOSE_ANSWER = Drop(at=b"HTTP/1.1")


class FaultyApi(socketserver.ThreadingTCPServer):
    """`with FaultyApi(lab, folder, fault) as api`, where `fault(request)` gives one of the above, or None."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, lab, folder, fault=lambda request: None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fault, self.requests = fault, []
        self.upstream = urlsplit(lab.state["server"])
        self.tls = ssl.create_default_context(cafile=str(lab.certificate))
        config = yaml.safe_load(lab.kubeconfig.read_text())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.server_address[1]}"}
        self.kubeconfig = folder / "proxy-kubeconfig"
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        received = b""
        while b"\r\n\r\n" not in received:
            chunk = self.request.recv(65536)
            if not chunk:
                return
            received += chunk
        request = Request(*received.decode(errors="replace").split(" ", 2)[:2], time.monotonic())
        self.server.requests.append(request)
        fault = self.server.fault(request)
        with contextlib.suppress(OSError):
            if isinstance(fault, Refuse):
                self._answer(fault.status, {"kind": "Status", "message": "injected"}, fault.retry_after)
            elif isinstance(fault, Expire):
                self._answer(200, {"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}})
            else:
                # One request a connection, so that each is seen.
                closing = b"\r\n" if request.is_exec else b"\r\nConnection: close\r\n"
                self._relay(received.replace(b"\r\n", closing, 1), fault or Drop())

    def _answer(self, status, body, retry_after=None):
        text = json.dumps(body) + "\n"
        wait = f"Retry-After: {retry_after}\r\n" if retry_after else ""
        head = f"HTTP/1.1 {status} Injected\r\nConnection: close\r\n{wait}Content-Length: {len(text)}\r\n\r\n"
        self.request.sendall((head + text).encode())
        self.request.shutdown(socket.SHUT_WR)
        while self.request.recv(65536):  # closing with a body unread would reset the connection
            pass

    def _relay(self, first, drop):
        address, end = (self.server.upstream.hostname, self.server.upstream.port), time.monotonic() + drop.seconds
        with self.server.tls.wrap_socket(socket.create_connection(address), server_hostname=address[0]) as upstream:
            upstream.sendall(first)
            while time.monotonic() < end:
                for source in (
                    [upstream] if upstream.pending() else select.select([upstream, self.request], [], [], 0.1)[0]
                ):
                    upstream.setblocking(False)  # a session ticket makes it readable with nothing to read
                    try:
                        chunk = source.recv(65536)
                    except ssl.SSLWantReadError:
                        continue
                    upstream.setblocking(True)
                    if not chunk or (drop.at and drop.at in chunk):
                        return
                    (self.request if source is upstream else upstream).sendall(chunk)
