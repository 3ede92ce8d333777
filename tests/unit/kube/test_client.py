"""The client's paging, retries and messages, against a server that answers as it is told to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import NpuOpsError
from ansible_collections.npuops.ascend.plugins.module_utils.kube.client import ApiError
from ansible_collections.npuops.ascend.plugins.module_utils.kube.connection import client_for
from ansible_collections.npuops.ascend.plugins.module_utils.kube.permissions import exec_needs_create
from ansible_collections.npuops.ascend.plugins.module_utils.kube.resources import PODS


class Scripted(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.command, self.path, self.headers["Content-Type"], body))
        status, content = self.server.answers.pop(0)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def serve():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Scripted)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def with_answers(*answers):
        server.answers, server.requests = list(answers), []
        return client_for({"host": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}), server.requests

    yield with_answers
    server.shutdown()
    server.server_close()


def page(name, more=None):
    return 200, {"metadata": {"continue": more}, "items": [{"metadata": {"name": name, "managedFields": [1]}}]}


def test_a_list_is_read_page_by_page_and_anew_if_it_expires(serve):
    client, requests = serve(page("old", "t1"), (410, {}), page("a", "t2"), page("b"))
    assert client.list(PODS, "ns") == [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]
    assert ["continue=t" in path for _method, path, *_ in requests] == [False, True, False, True]


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_failure_is_retried(serve, status):
    client, requests = serve((status, {}), (200, {"kind": "Pod"}))
    assert (client.get(PODS, "ns", "p"), len(requests)) == ({"kind": "Pod"}, 2)


def test_a_missing_object_is_told_from_a_missing_type(serve):
    client, _ = serve((404, {"details": {"name": "p"}}), (404, b"404 page not found"))
    assert client.get(PODS, "ns", "p") is None
    with pytest.raises(ApiError) as refusal:
        client.get(PODS, "ns", "p")
    assert refusal.value.type_missing


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((403, {"message": "User u cannot get pods"}), "Missing permission to get pods"),
        ((422, {"message": "bad field"}), "bad field"),
        ((200, b"<html>"), "did not answer like"),
    ],
)
def test_a_refusal_is_explained_and_not_retried(serve, answer, words):
    client, requests = serve(answer)
    with pytest.raises(NpuOpsError, match=words):
        client.get(PODS, "ns", "p")
    assert len(requests) == 1


def test_refused_credentials_get_one_more_try(serve):
    client, requests = serve((401, {}), (401, {}))
    with pytest.raises(NpuOpsError, match="Renew the kubeconfig"):
        client.get(PODS, "ns", "p")
    assert len(requests) == 2


def test_writes_say_exactly_what_they_mean(serve):
    client, requests = serve((201, {}), (200, {}), (200, {}), (409, {}))
    client.create(PODS, "ns", {}, dry_run=True)
    client.patch(PODS, "ns", "p", {})
    client.patch(PODS, "ns", "p", [])
    client.delete(PODS, {"metadata": {"namespace": "ns", "name": "p", "uid": "u1"}})
    assert requests[0][1].endswith("/pods?dryRun=All")
    assert [request[2] for request in requests[1:3]] == ["application/merge-patch+json", "application/json-patch+json"]
    assert json.loads(requests[3][3])["preconditions"] == {"uid": "u1"}


@pytest.mark.parametrize(("minor", "needed"), [("34", False), ("35", True), ("36+", True)])
def test_exec_needs_create_from_1_35(serve, minor, needed):
    assert exec_needs_create(serve((200, {"major": "1", "minor": minor}))[0]) == needed
