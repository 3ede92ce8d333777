"""The role hccl_image with build hosts and nodes that Ansible reaches over real SSH."""

import contextlib
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from lab.base.host import engine
from lab.infra.registry import PASSWORD, USERNAME, start_registry
from lab.playbook import run_playbook, run_tasks
from lab.ssh_hosts import docker_hosts
from tests.support.images import BUILD, docker, tiny_image

LOAD = "Load the archive on the nodes that lack the image"


def ssh_host(lab, name, folder, programs=None, **environment):
    """With variables of its own, and shell scripts in front of some programs."""
    host, config = docker_hosts(lab)[name], folder / f"{name}.conf"
    (folder / name).mkdir(exist_ok=True)
    for program, script in (programs or {}).items():
        (folder / name / program).write_text(f"#!/bin/bash\nreal={shutil.which(program)}\n{script}\n")
        (folder / name / program).chmod(0o755)
    settings = {"PATH": f"{folder / name}:{os.environ['PATH']}", **environment}
    usual = lab.folder / f"ssh/{name}.conf"
    config.write_text(usual.read_text().replace("SetEnv ", f"SetEnv {' '.join(map('='.join, settings.items()))} "))
    return {
        **host,
        "ansible_ssh_common_args": host["ansible_ssh_common_args"].replace(str(usual), str(config)),
        "ansible_control_path": f"%(directory)s/{lab.name}-{folder.name[-12:]}-{name}",
    }


@pytest.fixture
def containerd(tmp_path_factory, monkeypatch):
    """Starts a containerd of this test's own, and gives its address."""
    if os.geteuid() or not (shutil.which("containerd") and shutil.which("ctr")):
        pytest.skip("needs root and containerd")
    # A task that ran on the controller by mistake must not reach this machine's own.
    monkeypatch.setenv("CONTAINERD_ADDRESS", str(tmp_path_factory.mktemp("c") / "none"))

    def start():
        folder = tmp_path_factory.mktemp("c")
        (folder / "config.toml").write_text(
            f'version = 2\nroot = "{folder}/root"\nstate = "{folder}/state"\n'
            'disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n'
            f'[grpc]\naddress = "{folder}/s"\n'
        )
        command = ["containerd", "--config", folder / "config.toml"]
        stack.callback(stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)).terminate)
        return f"{folder}/s"

    with contextlib.ExitStack() as stack:
        yield start


def images_in(address):
    listing = ["ctr", f"--address={address}", "--namespace=k8s.io", "images", "list", "--quiet"]
    return subprocess.check_output(listing, text=True).split()


def settings_of(lab, folder, **settings):
    """The inputs of the lab's own image, so that nothing need be built."""
    usual = {"name": f"{lab.registry}/hccl-test", "tag": folder.name, "base": lab.state["base_image"]}
    usual |= {"installer_dir": lab.folder / "installers", "work_dir": folder / "work"}
    return {f"hccl_image_{name}": value for name, value in {**usual, **settings}.items()}


@pytest.mark.slow
def test_nodes_load_side_by_side_and_one_that_fails_stops_no_other(lab, containerd, tmp_path):
    reference = "example.com/hccl-test:tiny"
    archive, layers = tiny_image(reference, {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()])
    (tmp_path / "image.tar").write_bytes(archive)
    # No import goes on until all three have begun. Each notes the path of its copy.
    together = f"""[[ $* == *import* ]] && echo "${{@: -1}}" >>{tmp_path}/begun &&
        for _ in $(seq 600); do [ $(wc -l <{tmp_path}/begun) -ge 3 ] && met=1 && break; sleep 0.2; done &&
        [ -z "$met" ] && exit 1
        """
    ends = {"node-1": 'exec $real "$@"', "node-2": 'exec $real "$@"'}
    ends["node-3"] = '[[ $* == *import* ]] && echo "no space left on device" >&2 && exit 1; exec $real "$@"'
    addresses = {name: containerd() for name in ends}
    hosts = {
        name: ssh_host(lab, name, tmp_path, {"ctr": together + end}, CONTAINERD_ADDRESS=addresses[name])
        for name, end in ends.items()
    }
    hosts["node-4"] = ssh_host(lab, "node-4", tmp_path)
    (tmp_path / "node-4.conf").unlink()

    def distribute(name, nodes, **keywords):
        images = [{"architecture": platform.machine(), "layers": layers, "archive": tmp_path / "image.tar"}]
        options = {"hosts": nodes, "reference": reference, "images": images, "runtime": "containerd"}
        return {"name": name, "npuops.ascend.hccl_image_distribute": options, "ignore_errors": True, **keywords}

    tasks = [
        distribute("unknown", ["node-1", "nod-2"]),
        distribute("check", "node-1, node-2", check_mode=True),
        distribute("first", list(hosts)),
        distribute("again", ["node-1", "node-2"]),
    ]
    play = run_tasks(tasks, hosts=hosts)
    assert play.changed == ["check", "first"], play.output
    assert "no host named nod-2" in play["unknown"]["msg"]
    assert play["check"]["changed_nodes"] == play["first"]["changed_nodes"] == ["node-1", "node-2"]
    assert play["first"]["failed"] and not play["again"]["failed"]
    assert "no space left" in play["first"]["failed_nodes"]["node-3"]
    assert "node-4: Ansible cannot reach it" in play["first"]["msg"]
    assert [reference in images_in(address) for address in addresses.values()] == [True, True, False]
    assert [Path(copy).parent.exists() for copy in (tmp_path / "begun").read_text().split()] == [False] * 3


@pytest.mark.slow
def test_with_no_registry_a_build_host_saves_the_image_and_the_plays_nodes_load_it(lab, containerd, tmp_path):
    addresses = {name: containerd() for name in ("node-1", "node-2")}
    hosts = {name: ssh_host(lab, name, tmp_path, CONTAINERD_ADDRESS=addresses[name]) for name in addresses}
    # As the role hccl_bench includes it, but twice.
    include = {"ansible.builtin.include_role": {"name": "npuops.ascend.hccl_image"}, "run_once": True}
    playbook = tmp_path / "twice.yml"
    playbook.write_text(json.dumps([{"hosts": "npu_nodes", "gather_facts": False, "tasks": [include, include]}]))
    variables = settings_of(lab, tmp_path, delivery="archive", build_hosts="node-1", runtime="containerd")

    check = run_playbook("playbooks/hccl_image.yml", "--check", hosts=hosts, variables=variables)
    assert (check.rc, check[LOAD]["changed_nodes"]) == (0, ["node-1", "node-2"]), check.output
    assert not (tmp_path / "work").exists()

    play = run_playbook(playbook, "--limit=node-2", hosts=hosts, variables=variables)
    assert play.rc == 0, play.output
    assert len(play.changed) == len(set(play.changed)) and LOAD in play.changed
    assert [play[BUILD]["reference"] in images_in(address) for address in addresses.values()] == [False, True]


@pytest.mark.slow
def test_two_build_hosts_get_the_ca_and_share_one_tag(lab, tmp_path):
    """Both use this machine's engine. One only calls itself another architecture, and gets the same installers."""
    own, other = ("amd64", "arm64") if platform.machine() == "x86_64" else ("arm64", "amd64")
    names = {"amd64": "x86_64", "arm64": "aarch64"}
    disguise = f'[[ $1 =~ ^(version|image)$ ]] || exec $real "$@"; set -o pipefail; $real "$@" | sed s/{own}/{other}/'
    hosts = {
        "node-1": ssh_host(lab, "node-1", tmp_path),
        "node-2": ssh_host(lab, "node-2", tmp_path, {"docker": disguise}),
    }
    installers = shutil.copytree(lab.folder / "installers", tmp_path / "installers")
    for path in list(installers.iterdir()):
        shutil.copy(path, path.with_name(path.name.replace(names[own], names[other])))
    registry = lab.add_registry(login=True)  # `docker manifest push` speaks no TLS to a loopback address
    login = {"registry_username": USERNAME, "registry_password": PASSWORD, "registry_ca": lab.certificate}
    variables = settings_of(
        lab, tmp_path, name=f"{registry}/hccl-test", installer_dir=installers, build_hosts=list(hosts), **login
    )
    variables["_hccl_image_certs_dir"] = tmp_path / "certs.d"  # not this machine's own

    def run(*arguments):
        play = run_playbook("playbooks/hccl_image.yml", *arguments, hosts=hosts, variables=variables)
        assert play.rc == 0 and PASSWORD not in play.output, play.output
        return play

    assert run("--check").changed and not (tmp_path / "certs.d").exists()
    play = run("-vvv")
    assert (tmp_path / "certs.d" / registry / "npuops-ascend.crt").read_bytes() == lab.certificate.read_bytes()
    reference = f"{registry}/hccl-test:{tmp_path.name}"
    assert play["Publish the image's reference"]["ansible_facts"]["hccl_image_reference"] == reference
    assert "Serve every architecture under one tag" in play.changed
    assert all(docker("images", "--quiet", f"{reference}-{name}") for name in names.values())
    assert run().changed == []


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give the engine a CA")
def test_the_engine_pushes_to_a_registry_only_once_it_has_its_ca(lab, tmp_path, request):
    # Docker trusts any registry on loopback, so this one listens on the lab's own network.
    gateway = engine().inspect_network(lab.name)["IPAM"]["Config"][0]["Gateway"]
    new = f"openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=registry -addext subjectAltName=IP:{gateway}"
    subprocess.run([*new.split(), "-out", "tls.crt", "-keyout", "tls.key"], cwd=tmp_path, check=True)
    registry = start_registry(lab.folder / "registry-with-ca", lab.labels, tls=tmp_path, host=gateway)
    request.addfinalizer(lambda: shutil.rmtree(f"/etc/docker/certs.d/{registry}", ignore_errors=True))

    def run(**settings):
        variables = settings_of(lab, tmp_path, name=f"{registry}/hccl-test", **settings)
        return run_playbook("playbooks/hccl_image.yml", variables=variables)

    assert "certificate signed by unknown authority" in run()[BUILD]["msg"]
    play = run(registry_ca=tmp_path / "tls.crt")
    assert play.rc == 0 and "@sha256:" in play[BUILD]["reference"], play.output
    assert run(registry_ca=tmp_path / "tls.crt").changed == []


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"registry_username": "robot"}, "Set both"),
        ({"pull_secret": "login"}, "Set both"),
        ({"registry_ca": "none.crt"}, "none.crt is not a file"),
        ({"pull_secret": "a", "registry_username": "b", "registry_password": "p4ss", "kubeconfig": "/none"}, "/none"),
    ],
)
def test_a_mistake_is_named_before_the_build(lab, tmp_path, settings, told):
    play = run_playbook("playbooks/hccl_image.yml", variables=settings_of(lab, tmp_path, **settings))
    assert (play.rc, play.changed) == (2, []) and told in play.records[-1]["result"]["msg"], play.output


def test_the_passwords_of_a_proxy_and_a_mirror_are_not_shown(lab, tmp_path):
    network = {"proxy": "http://me:pa55-one@proxy.invalid", "package_mirror": "http://me:pa55-two@mirror.invalid"}
    variables = settings_of(lab, tmp_path, delivery="none", **network)
    play = run_playbook("playbooks/hccl_image.yml", "-vvv", "--diff", "--check", variables=variables)
    assert play.rc == 0 and "pa55" not in play.output, play.output
