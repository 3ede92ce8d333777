"""Runs a script in a pod. A broken stream gives no exit code, and so is never taken for success."""

from __future__ import annotations

import json
import time
from typing import Any
from urllib.parse import urlencode

from ..base.errors import NpuOpsError
from ..shell.script import Capture, Finished, bash_reading
from .client import Client, refusal
from .resources import PODS

_STDIN, _STATUS = b"\x00", b"\x03"
_PROTOCOL = "v4.channel.k8s.io"
_PING_SECONDS = 15  # load balancers drop silent streams
_OPEN_SECONDS = 20
_FRAME_BYTES = 32 * 1024


def run_in_pod(client: Client, namespace: str, pod: str, container: str, script: str, timeout: float) -> Finished:
    encoded, capture = script.encode(), Capture()
    query = [("command", word) for word in bash_reading(encoded)]
    query += [("container", container), ("stdin", "true"), ("stdout", "true"), ("stderr", "true")]
    url = f"ws{client.host[len('http') :]}{PODS.path(namespace, pod)}/exec?{urlencode(query)}"
    try:
        stream = client.retrying(lambda: _open(client, url), _OPEN_SECONDS)
    except NpuOpsError as error:
        return capture.finished(None, str(error))
    try:
        for start in range(0, len(encoded), _FRAME_BYTES):
            stream.send_binary(_STDIN + encoded[start : start + _FRAME_BYTES])
        return _read(stream, capture, time.monotonic() + timeout)
    except Exception as error:  # websocket, ssl and sockets each have their own
        return capture.finished(None, f"the stream to pod {pod} broke: {error}")
    finally:
        stream.shutdown()


def _open(client: Client, url: str) -> Any:
    try:
        import websocket
    except ImportError as error:
        raise NpuOpsError(f"The kubernetes package is incomplete: {error}. Install it again.") from error

    headers = {**client.authorization(), "sec-websocket-protocol": _PROTOCOL}
    try:
        # Hundreds of streams stay open together, but only a few knock at a time.
        with client.opening_streams:
            return websocket.create_connection(url, _OPEN_SECONDS, header=headers, **client.route.websocket_options())
    except websocket.WebSocketBadStatusException as error:
        body = getattr(error, "resp_body", None) or b""
        raise refusal("create", "pods/exec", error.status_code, body, error.resp_headers or {}) from None
    except (websocket.WebSocketException, OSError) as error:
        raise client.unreachable(error) from None


def _read(stream: Any, capture: Capture, deadline: float) -> Finished:
    while time.monotonic() < deadline:
        stream.settimeout(max(0.1, min(_PING_SECONDS, deadline - time.monotonic())))
        try:
            opcode, frame = stream.recv_data()
        except Exception as error:
            if "Timeout" not in type(error).__name__:
                raise
            stream.ping()
            continue
        if opcode == 0x8:
            return capture.finished(None, "the stream was closed before the command ended")
        if frame[:1] != _STATUS:
            capture.add(frame[1:])
        elif frame[1:]:
            return _ended(json.loads(frame[1:]), capture)
    return capture.finished(None, "the pod stopped answering")


def _ended(status: dict[str, Any], capture: Capture) -> Finished:
    if status.get("status") == "Success":
        return capture.finished(0)
    for cause in status.get("details", {}).get("causes", []):
        if cause.get("reason") == "ExitCode":
            return capture.finished(int(cause["message"]))
    return capture.finished(None, status.get("message", "the node gave no exit code"))
