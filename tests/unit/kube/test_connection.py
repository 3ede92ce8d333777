"""REST and exec take the same route. To try another `kubernetes`, put it first on PYTHONPATH."""

import os

import pytest
import yaml

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError, NpuOpsError
from ansible_collections.npuops.ascend.plugins.module_utils.kube.connection import client_for
from ansible_collections.npuops.ascend.plugins.module_utils.kube.pod_exec import run_in_pod
from ansible_collections.npuops.ascend.plugins.module_utils.kube.resources import PODS
from tests.support.api_servers import Api, Proxy, self_signed, serving

WORKS = ("p", 0)


@pytest.fixture
def api(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with serving(Api, self_signed(tmp_path / "ca.crt")) as server:
        yield server


@pytest.fixture
def proxy():
    with serving(Proxy) as server:
        yield server


@pytest.fixture
def kubeconfig(tmp_path, api):
    def write(cluster=None, user=None, encoding="utf-8", ending=""):
        cluster = {"server": api.url, "certificate-authority": "ca.crt", **(cluster or {})}
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {key: value for key, value in cluster.items() if value}}],
            "users": [{"name": "u", "user": user or {"token": "first"}}],
        }
        (tmp_path / "config").write_bytes((yaml.safe_dump(config) + ending).encode(encoding))
        return str(tmp_path / "config")

    return write


def both(client):
    try:
        rest = client.get(PODS, "default", "p")["metadata"]["name"]
    except NpuOpsError as error:
        rest = str(error)
    finished = run_in_pod(client, "default", "p", "main", "true", 5)
    return rest, finished.lost or finished.exit_code


def test_an_overriding_ca_and_host_hold_for_both(kubeconfig, api, tmp_path):
    path = kubeconfig({"server": "https://127.0.0.1:1", "certificate-authority": str(self_signed(tmp_path / "b.crt"))})
    assert both(client_for({"kubeconfig": path, "host": api.url, "ca_cert": str(tmp_path / "ca.crt")})) == WORKS
    assert all("TLS with" in told for told in both(client_for({"kubeconfig": path, "host": api.url})))
    assert both(client_for({"kubeconfig": path, "host": api.url, "validate_certs": False})) == WORKS


def test_verification_that_is_forced_on_holds_for_both(kubeconfig):
    path = kubeconfig({"certificate-authority": None, "insecure-skip-tls-verify": True})
    assert both(client_for({"kubeconfig": path})) == WORKS
    assert all("TLS with" in str(told) for told in both(client_for({"kubeconfig": path, "validate_certs": True})))


def test_the_servers_name_holds_for_both(kubeconfig):
    assert both(client_for({"kubeconfig": kubeconfig({"tls-server-name": "api.example"})})) == WORKS
    wrong = client_for({"kubeconfig": kubeconfig({"tls-server-name": "other.example"})})
    assert all("TLS with" in told for told in both(wrong))


@pytest.mark.parametrize(
    ("settings", "login"),
    [
        ({"HTTPS_PROXY": "http://{}"}, ""),
        ({"https_proxy": "{}", "HTTP_PROXY": "http://127.0.0.1:1"}, ""),
        ({"HTTP_PROXY": "http://{}"}, None),
        ({"HTTPS_PROXY": "http://{}", "NO_PROXY": "example.com, 127.0.0.0/8"}, None),
        ({"HTTPS_PROXY": "http://{}", "no_proxy_option": "127.0.0.1"}, None),
        ({"HTTPS_PROXY": "http://{}", "NO_PROXY": "127.0.0.1", "no_proxy_option": "example.com"}, ""),
        ({"HTTPS_PROXY": "http://me:p%40ss:w@{}"}, "me:p@ss:w"),
        ({"proxy_option": "http://me:Huawei@123@{}", "proxy-url": "http://127.0.0.1:1"}, "me:Huawei@123"),
        ({"proxy_option": "http://{}", "no_proxy_option": "*"}, None),
        ({"proxy-url": "http://me:pw@{}", "HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "*"}, "me:pw"),
    ],
)
def test_both_take_the_same_proxy(kubeconfig, proxy, monkeypatch, settings, login):
    options, cluster = {}, {}
    for name, written in settings.items():
        value = written.format(f"127.0.0.1:{proxy.server_port}")
        if name.endswith("_option"):
            options[name.removesuffix("_option")] = value
        elif name == "proxy-url":
            cluster[name] = value
        else:
            monkeypatch.setenv(name, value)
    assert both(client_for({"kubeconfig": kubeconfig(cluster), **options})) == WORKS
    assert proxy.logins == ([] if login is None else [login, login])


def test_a_bad_proxy_is_refused_without_its_password(kubeconfig):
    with pytest.raises(InputError, match="percent") as refused:
        client_for({"kubeconfig": kubeconfig(), "proxy": "http://me:hunter/22@127.0.0.1:1"})
    assert "hunter" not in str(refused.value)


def test_a_token_file_is_stripped_and_read_again(kubeconfig, api, tmp_path):
    (tmp_path / "token").write_text("first\n")
    client = client_for({"kubeconfig": kubeconfig(user={"tokenFile": "token"})})
    assert both(client) == WORKS
    api.token = "second"
    (tmp_path / "token").write_text("second\r\n")
    assert both(client) == WORKS
    api.token = "third"
    (tmp_path / "token").write_text("third")
    assert run_in_pod(client, "default", "p", "main", "true", 5).exit_code == 0
    (tmp_path / "token").unlink()
    api.token = "fourth"
    assert all("rejected the credentials" in told for told in both(client))


def test_a_credential_plugin_runs_in_the_kubeconfigs_folder(kubeconfig, tmp_path):
    version = "client.authentication.k8s.io/v1"
    (tmp_path / "answer").write_text(
        f'{{"apiVersion": "{version}", "kind": "ExecCredential", "status": {{"token": "first"}}}}'
    )
    plugin = {"exec": {"apiVersion": version, "command": "cat", "args": ["answer"]}}
    assert both(client_for({"kubeconfig": kubeconfig(user=plugin)})) == WORKS


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-16", ""), ("utf-8-sig", ""), ("gbk", "# 生产集群\n"), ("utf-8", "\n---\n")]
)
def test_a_kubeconfig_opens_in_every_form_that_a_manifest_does(kubeconfig, encoding, ending):
    assert both(client_for({"kubeconfig": kubeconfig(encoding=encoding, ending=ending)})) == WORKS


def test_several_kubeconfigs_are_merged_and_the_first_entry_counts(kubeconfig, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "users").write_text("users: [{name: u, user: {token: first}}]")
    paths = [f"{tmp_path}/empty", f"{tmp_path}/none", f"{tmp_path}/users", kubeconfig(user={"token": "stale"})]
    assert both(client_for({"kubeconfig": os.pathsep.join(paths)})) == WORKS
