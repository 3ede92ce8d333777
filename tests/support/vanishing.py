"""An engine's socket and a registry that go away at a chosen moment."""

import contextlib
import hashlib
import json
import os
import select
import socket
import socketserver
import ssl
import tempfile
import threading


@contextlib.contextmanager
def serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    with server:
        yield
        server.shutdown()


@contextlib.contextmanager
def engine_until(last_words, tls=None):
    """A `docker_host` that leads to the lab's engine, and closes for good when a client sends these bytes.

    `tls` is a certificate and its key, which a client must have too.
    """
    real, gone = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")[len("unix://") :], threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as engine:
                engine.connect(real)
                other = {self.request: engine, engine: self.request}
                while engine in other and not gone.is_set():
                    for source in select.select(list(other), [], [], 0.1)[0]:
                        data = source.recv(65536)
                        if source is self.request and last_words in data:
                            gone.set()
                            os.unlink(path)
                            return
                        if data:
                            other[source].sendall(data)
                        else:
                            socket.socket.shutdown(other.pop(source), socket.SHUT_WR)

    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*tls)
        context.load_verify_locations(tls[0])
        context.verify_mode = ssl.CERT_REQUIRED
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        with serving(server):
            yield f"tcp://127.0.0.1:{server.server_address[1]}"
        return

    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/docker.sock"
        with serving(socketserver.ThreadingUnixStreamServer(path, Relay)):
            yield f"unix://{path}"


@contextlib.contextmanager
def registry_without_end(hang=False):
    """Yields an image's name. The registry gives its manifest, and then drops every download, or never answers it."""
    kind, over = "application/vnd.docker.distribution.manifest.v2+json", threading.Event()
    blob = {"size": 100, "digest": "sha256:" + hashlib.sha256(os.urandom(8)).hexdigest()}
    config = {**blob, "mediaType": "application/vnd.docker.container.image.v1+json"}
    manifest = json.dumps({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": []})
    digest = hashlib.sha256(manifest.encode()).hexdigest()

    class Registry(socketserver.BaseRequestHandler):
        def handle(self):
            request = self.request.recv(65536)
            if b"/blobs/" in request:
                over.wait(None if hang else 0)
            elif request.startswith((b"GET", b"HEAD")):
                head = f"Content-Type: {kind}\r\nContent-Length: {len(manifest)}\r\nConnection: close"
                body = manifest if request.startswith(b"GET") else ""
                answer = f"HTTP/1.1 200 OK\r\n{head}\r\nDocker-Content-Digest: sha256:{digest}\r\n\r\n{body}"
                self.request.sendall(answer.encode())
            else:  # as a real registry answers a TLS greeting, which tells the engine to try plain HTTP
                self.request.sendall(b"HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n")

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Registry)
    with serving(server):
        yield f"127.0.0.1:{server.server_address[1]}/cut:1"
        over.set()
