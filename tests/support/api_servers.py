"""An API server that answers one REST request and exec, and a proxy that tunnels to it. Both are on loopback."""

import base64
import contextlib
import hashlib
import json
import select
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Quiet(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def answer(self, status, body=b"{}"):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Api(Quiet):
    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {self.server.token}":
            return self.answer(401)
        if "/exec" not in self.path:
            return self.answer(200, json.dumps({"metadata": {"name": "p"}}).encode())
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
        self.send_header("Sec-WebSocket-Protocol", "v4.channel.k8s.io")
        self.end_headers()
        status = b'\x03{"status": "Success"}'
        self.wfile.write(bytes([0x82, len(status)]) + status)
        self.close_connection = True
        return self.rfile.read()


class Proxy(Quiet):
    def do_CONNECT(self):
        login = (self.headers["Proxy-Authorization"] or "").removeprefix("Basic ")
        self.server.logins.append(base64.b64decode(login).decode())
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as target:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {target: self.connection, self.connection: target}
            while True:
                source = select.select(list(other), [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                other[source].sendall(data)


@contextlib.contextmanager
def serving(handler, certificate=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.token, server.logins = "first", []
    server.handle_error = lambda *arguments: None
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, certificate.with_suffix(".key"))
        server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


def self_signed(path):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -addext"
    names = "subjectAltName=IP:127.0.0.1,DNS:api.example"
    files = ["-out", path, "-keyout", path.with_suffix(".key")]
    subprocess.run([*command.split(), names, *files], check=True, capture_output=True)
    return path
