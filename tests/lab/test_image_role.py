"""The role hccl_image, with a real Docker engine and registry and the lab's stand-in installers."""

import functools
import gzip
import hashlib
import http.server
import json
import platform
import socket
import subprocess
import tarfile
import threading
import uuid

import pytest

from lab.infra.registry import PASSWORD, USERNAME
from lab.standins.installers import OLD_CANN, write_installers
from tests.support.images import BUILD, docker, tar_of, tiny_image


def inside(image, script):
    return docker("run", "--rm", "--network=none", image, "bash", "-ec", script)


@pytest.fixture
def build(lab, tmp_path):
    """Runs the playbook. With no settings its inputs are those of the lab's own image, so it needs no build."""

    def run(*arguments, **settings):
        usual = {
            "name": f"{lab.registry}/hccl-test",
            "tag": tmp_path.name,
            "base": lab.state["base_image"],
            "installer_dir": lab.folder / "installers",
            "work_dir": tmp_path / "work",
        }
        variables = {f"hccl_image_{name}": value for name, value in {**usual, **settings}.items()}
        return lab.run_playbook("playbooks/hccl_image.yml", *arguments, variables=variables)

    return run


@pytest.fixture
def web(tmp_path):
    """A web server for tmp_path/www that also answers as a proxy. `asked` lists the requests."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.path = self.path.removeprefix("http://mirror.invalid")
            super().do_GET()

    (tmp_path / "www").mkdir()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "www"))
    server.asked, server.folder, server.url = asked, tmp_path / "www", f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()


def test_no_layer_holds_an_installer_or_a_key(lab):
    with subprocess.Popen(["docker", "save", lab.image], stdout=subprocess.PIPE) as saving:
        names = []
        with tarfile.open(fileobj=saving.stdout, mode="r|") as saved:
            for entry in saved:
                if entry.name.endswith("layer.tar") or entry.name.startswith("blobs/"):
                    names += names_in_layer(saved.extractfile(entry))
    assert any(name.endswith("tools/hccl_test/bin/all_reduce_test") for name in names)
    assert [name for name in names if name.endswith(".run") or "etc/ssh/ssh_host" in name or ".ssh/id_" in name] == []


def names_in_layer(file):
    try:
        with tarfile.open(fileobj=file, mode="r|*") as layer:
            return [entry.name for entry in layer]
    except (tarfile.ReadError, ValueError):  # a folder, or a blob that is no layer
        return []


def test_a_private_registry_gets_the_image_and_the_job_its_pull_secret(lab, build):
    name = f"{lab.add_registry(login=True, tls=True)}/hccl-test"
    login = {"name": name, "registry_username": USERNAME, "registry_password": PASSWORD, "pull_secret": "registry"}
    play = build("-vvv", "--diff", **login)
    assert play.rc == 0, play.output
    assert not play[BUILD]["built"]
    assert PASSWORD not in play.output
    reference = play["Publish the image's reference"]["ansible_facts"]["hccl_image_reference"]
    assert reference.startswith(f"{name}:")
    assert "@sha256:" in reference
    assert build(**login).changed == []

    def start(pod, secrets):
        container = {"name": "c", "image": reference, "imagePullPolicy": "Always", "command": ["true"]}
        spec = {"containers": [container], "imagePullSecrets": secrets, "restartPolicy": "Never"}
        lab.create("pods", {"metadata": {"name": pod}, "spec": spec})

    # The refusal comes first: Docker asks for no login for a digest that it has pulled from this repository before.
    start("without", [])
    # Not by its message: on loopback Docker goes on to try plain HTTP, and may tell of that failure instead.
    lab.wait_for(lambda: "ImagePullBackOff" in str(lab.get("pods", "without")["status"]), "the refusal without it")
    start("with", [{"name": "registry"}])
    lab.wait_for(lambda: lab.get("pods", "with")["status"]["phase"] == "Succeeded", "the pull with the secret")


def test_a_registry_that_has_gone_is_named(build, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        registry = f"127.0.0.1:{closed.getsockname()[1]}"
    play = build(name=f"{registry}/hccl-test")
    docker("rmi", f"{registry}/hccl-test:{tmp_path.name}")
    assert play.rc != 0 and "Traceback" not in play.output
    assert registry in play[BUILD]["msg"] and "refused" in play[BUILD]["msg"]


def test_a_pull_secret_of_someone_elses_is_left_alone(lab):
    lab.create("secrets", {"metadata": {"name": "theirs"}, "stringData": {"a": "b"}})
    options = {"name": "theirs", "image": "r.example.com/t", "registry_username": "u", "registry_password": "p4ssword"}
    play = lab.run_tasks([{"npuops.ascend.hccl_image_pull_secret": options, "register": "secret"}])
    assert "someone else's" in play["secret"]["msg"]
    assert lab.get("secrets", "theirs")["data"] == {"a": "Yg=="}


def test_a_changed_installer_is_built_and_its_failure_shows_the_step(lab, build, tmp_path):
    _toolkit, kernels = write_installers(tmp_path / "installers")
    kernels.write_text("echo 'no space left for the kernels'; exit 3")
    assert build("--check", installer_dir=kernels.parent)[BUILD]["built"]
    message = build(installer_dir=kernels.parent)[BUILD]["msg"]
    assert kernels.name in message.splitlines()[0]
    assert "no space left for the kernels" in message
    assert docker("images", "--quiet", f"{lab.registry}/hccl-test:{tmp_path.name}") == ""


def test_installers_of_another_architecture_are_refused_before_the_build(build, tmp_path):
    write_installers(tmp_path / "other", arch="aarch64" if platform.machine() == "x86_64" else "x86_64")
    play = build(installer_dir=tmp_path / "other")
    assert f"for this {platform.machine()} build host" in play["Choose the installers"]["msg"]
    assert not (tmp_path / "work").exists()


@pytest.mark.slow
def test_a_cann_base_gets_only_what_it_lacks_through_a_mirror_and_proxy_that_do_not_stay(lab, build, web):
    control = "Package: site-tool\nVersion: 1\nArchitecture: all\nMaintainer: lab\nDescription: a test\n"
    script = f"mkdir -p p/DEBIAN; printf '{control}' >p/DEBIAN/control; dpkg-deb -b p p.deb >&2; od -An -v -tx1 p.deb"
    package = bytes.fromhex(inside(lab.image, script))
    (web.folder / "p.deb").write_bytes(package)
    listing = f"{control}Filename: ./p.deb\nSize: {len(package)}\nSHA256: {hashlib.sha256(package).hexdigest()}\n"
    (web.folder / "Packages").write_text(listing)

    base = f"{lab.registry}/cann:8.5.0-910b-ubuntu22.04-py3.11"
    recipe = f"""FROM {lab.state["base_image"]}
        COPY *.run /
        RUN bash /*toolkit*.run --quiet --install && bash /*ops*.run --quiet --install && rm /*.run \\
         && rm -f /etc/apt/sources.list.d/* \\
         && echo 'deb [trusted=yes] http://origin.invalid ./' >/etc/apt/sources.list"""
    context = {path.name: path.read_bytes() for path in (lab.folder / "installers").iterdir()}
    # A label of its own keeps Docker from reusing the layers of an earlier test run.
    docker(
        "build",
        "--tag",
        base,
        f"--label=run={uuid.uuid4()}",
        "-",
        stdin=tar_of({**context, "Dockerfile": recipe.encode()}),
    )

    network = {"package_mirror": "http://mirror.invalid", "proxy": web.url, "network": "host"}
    play = build(base=base, tag="", installer_dir="", packages=["site-tool"], delivery="none", **network)
    assert play.rc == 0, play.output
    image = play[BUILD]["reference"]
    assert image == f"{lab.registry}/hccl-test:8.5.0-910b"
    assert [path for path in web.asked if path.endswith(".deb")] == ["http://mirror.invalid/./p.deb"]
    found = inside(
        image,
        "dpkg -s site-tool; ls $ASCEND_HOME_PATH/tools/hccl_test/bin; grep -rl mirror.invalid /etc /var /tmp || true",
    )
    assert found.endswith("\nscatter_test\n")
    recorded = docker("history", "--no-trunc", image) + docker("image", "inspect", image)
    assert "mirror.invalid" not in recorded
    assert web.url not in recorded


def test_one_tag_serves_two_architectures(lab):
    name = f"{lab.registry}/hccl-test"
    for architecture in ("amd64", "arm64"):
        docker("load", stdin=tiny_image(f"{name}:{architecture}", architecture)[0])
        docker("push", f"{name}:{architecture}")
    join = {"npuops.ascend.hccl_image_index": {"name": name, "tag": "both", "tags": ["amd64", "arm64"]}}
    play = lab.run_tasks([{"name": "first", **join}, {"name": "again", **join}])
    assert (play.rc, play.changed) == (0, ["first"]), play.output
    served = json.loads(docker("manifest", "inspect", "--insecure", f"{name}:both"))["manifests"]
    assert sorted(entry["platform"]["architecture"] for entry in served) == ["amd64", "arm64"]


def test_an_archive_is_loaded_into_docker_once(lab, tmp_path):
    reference = f"{lab.registry}/hccl-test:loaded"
    docker("load", stdin=tiny_image(reference, "amd64")[0])  # an older one under the same name
    archive, layers = tiny_image(reference, "amd64")
    (tmp_path / "image.tar").write_bytes(archive)
    options = {
        "reference": reference,
        "layers": {platform.machine(): layers},
        "src": tmp_path / "image.tar",
        "runtime": "docker",
    }
    load = {"npuops.ascend.hccl_image_load": options}
    play = lab.run_tasks(
        [{"name": "check", "check_mode": True, **load}, {"name": "first", **load}, {"name": "again", **load}]
    )
    assert (play.rc, play.changed) == (0, ["check", "first"]), play.output
    assert docker("image", "inspect", "--format={{index .RootFS.Layers 0}}", reference).split() == layers


@pytest.mark.slow
def test_the_procedures_cann_and_an_mpi_archive_are_downloaded_verified_and_built(build, web):
    """The archive's `make install` links to the base's MPICH, since the real one compiles for a quarter of an hour."""
    write_installers(web.folder, OLD_CANN)
    configure = b'#!/bin/sh\necho "$*" >options; echo "PREFIX = ${1#*=}" >prefix.mk\n'
    makefile = b"""include prefix.mk
all:
install:
\tmkdir -p $(PREFIX)/bin && cp options $(PREFIX)
\tln -s /usr/bin/mpicc /usr/bin/mpirun /usr/bin/hydra_pmi_proxy $(PREFIX)/bin
"""
    source = tar_of({"mpich/configure": configure, "mpich/Makefile": makefile})
    (web.folder / "mpich-3.2.1.tar.gz").write_bytes(gzip.compress(source, mtime=0))
    urls = [
        {"url": f"{web.url}/{path.name}", "checksum": f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"}
        for path in sorted(web.folder.iterdir())
    ]
    wrong = build(installer_dir="", installer_urls=[{**urls[0], "checksum": f"sha256:{'0' * 64}"}, *urls[1:]])
    assert "did not match" in wrong["Choose the installers"]["msg"]

    play = build(installer_dir="", installer_urls=urls)
    assert play.rc == 0, play.output
    found = inside(play[BUILD]["id"], "type -P mpirun all_reduce_test; cat /opt/hccl-test/mpi/options").split()
    assert found[:2] == [
        "/opt/hccl-test/mpi/bin/mpirun",
        "/usr/local/Ascend/ascend-toolkit/latest/tools/hccl_test/bin/all_reduce_test",
    ]
    assert found[-1] == "--disable-fortran"
