"""The lab's nodes as hosts that Ansible reaches over real SSH. `python -m lab.ssh_hosts` writes both inventories."""

from __future__ import annotations

import getpass
import json
import os
import pwd
import secrets
import subprocess
import sys
from pathlib import Path

from lab.base.host import Json, LabError, chosen_folder, conda_programs, engine
from lab.base.instance import write_file
from lab.client import Lab
from lab.infra import containers
from lab.standins.nodes import DRIVER, Node

_ROLE = "npuops.ascend.lab.ssh-host"
_SMI = "/usr/local/bin/npu-smi"
_CLIENT_OPTIONS = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o IdentitiesOnly=yes"


def docker_hosts(lab: Lab) -> dict[str, Json]:
    """Hosts that share this machine's engine, and differ by `npu_host`.

    Each connection starts a real sshd on its standard streams, so nothing listens and nothing is left to stop.
    Remove `<lab>/ssh/<node>.conf` to make a host unreachable.
    """
    key, sshd = _key(lab), conda_programs("openssh", "openssh") / "sshd"
    _allow_sshd_as_root()
    settings = [f"{name}={value}" for name, value in os.environ.items() if name == "PATH" or name.startswith("DOCKER_")]
    config = (
        f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nAuthenticationMethods publickey\n"
        f"MaxSessions 100\nSubsystem sftp internal-sftp\nSetEnv {' '.join(map(json.dumps, settings))}\n"
    )
    hosts = {}
    for node in lab.nodes.values():
        root, file = lab.node_root(node.name), key.with_name(f"{node.name}.conf")
        write_file(file, config)
        # Docker wants real device nodes, and follows links to them.
        (root / "devices").mkdir(exist_ok=True)
        for device in (root / "dev").iterdir():
            if not (root / "devices" / device.name).exists():
                (root / "devices" / device.name).symlink_to("/dev/null")
        hosts[node.name] = {
            **_login(node, key, getpass.getuser(), f"-o 'ProxyCommand={sshd} -i -f {file}'"),
            # Not the socket of the same address's other sshd, nor one that an earlier caller left open.
            "ansible_control_path": f"%(directory)s/{lab.name}-{secrets.token_hex(6)}",
            "ansible_python_interpreter": str(python_for_nodes()),
            "npu_host": {
                "device_dir": f"{root}/devices",
                "driver_dir": f"{root}{DRIVER}",
                "npu_smi": f"{root}{_SMI}",
                "hccn_conf": f"{root}/etc/hccn.conf",
                "container_name": f"{lab.name}-{node.name}-train",
                "network_mode": f"container:{node.container}",
            },
        }
    return hosts


def bare_hosts(lab: Lab, image: str | None = None) -> dict[str, Json]:
    """Hosts with MPI, CANN and ssh trust of their own: on each node's network, a container that runs sshd."""
    remove_hosts(lab)
    key, hosts = _key(lab), {}
    script = """
        mkdir -p /root/.ssh; cp /key /root/.ssh/id_rsa; cp /key.pub /root/.ssh/authorized_keys
        printf 'StrictHostKeyChecking no\\nLogLevel ERROR\\n' >/root/.ssh/config
        sed -i 's/^root:![^:]*:/root:*:/' /etc/shadow
        /usr/sbin/sshd -o MaxStartups=100"""
    for node in lab.nodes.values():
        root = lab.node_root(node.name)
        paths = (DRIVER, _SMI, "/etc/hccn.conf", *(f"/dev/{device.name}" for device in (root / "dev").iterdir()))
        binds = [*(f"{root}{path}:{path}:ro" for path in paths), f"{key}:/key:ro", f"{key}.pub:/key.pub:ro"]
        config = engine().create_host_config(binds=binds, network_mode=f"container:{node.container}", init=True)
        container = engine().create_container(
            image or lab.image, ["sleep", "infinity"], labels={**lab.labels, _ROLE: node.name}, host_config=config
        )["Id"]
        engine().start(container)
        code, output = containers.run_inside(container, ["sh", "-ec", script])
        if code:
            raise LabError(f"Cannot start sshd on {node.name}: {output}")
        hosts[node.name] = {
            **_login(node, key, "root"),
            "ansible_control_path": f"%(directory)s/{lab.name}-{container[:12]}",
            "ansible_python_interpreter": "/usr/bin/python3",
        }
    return hosts


def remove_hosts(lab: Lab, node: str | None = None) -> None:
    """The containers of `bare_hosts`, or one of them, as if it had lost power."""
    containers.remove_labelled(lab, f"{_ROLE}={node}" if node else _ROLE)


def python_for_nodes() -> Path:
    """One without the project's packages, as on an air-gapped node."""
    return Path(sys.base_prefix, "bin/python3")


def _login(node: Node, key: Path, user: str, options: str = "") -> Json:
    return {
        "ansible_host": node.address,
        "ansible_user": user,
        "ansible_ssh_private_key_file": str(key),
        "ansible_ssh_common_args": f"{_CLIENT_OPTIONS} {options}",
        "npu_leaf": node.leaf,
    }


def _key(lab: Lab) -> Path:
    key = lab.folder / "ssh/key"
    if not key.exists():
        key.parent.mkdir(exist_ok=True)
        keygen = conda_programs("openssh", "openssh") / "ssh-keygen"
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    return key


def _allow_sshd_as_root() -> None:
    """Started by root, sshd insists on an account and an empty folder to drop its rights to."""
    if os.geteuid() == 0:
        Path("/var/empty").mkdir(exist_ok=True)
        if "sshd" not in {user.pw_name for user in pwd.getpwall()}:
            subprocess.run(["useradd", "--system", "--shell", "/usr/sbin/nologin", "sshd"], check=True)


def main() -> None:
    lab = Lab(chosen_folder())
    if not lab.control_socket.exists():
        sys.exit(f"No lab is running in {lab.folder}. Start one with `make lab-up`.")
    for kind in sys.argv[1:] or ("docker", "host"):
        hosts = docker_hosts(lab) if kind == "docker" else bare_hosts(lab)
        variables = {
            "hccl_bench_launcher": kind,
            "hccl_bench_image": lab.image,
            "hccl_bench_note": "The NPUs are simulated. No figure here was measured on hardware.",
            "npu_container_image": lab.image,
        }
        write_file(lab.folder / f"{kind}.json", json.dumps({"npu_nodes": {"hosts": hosts, "vars": variables}}))
        print(lab.folder / f"{kind}.json")


if __name__ == "__main__":
    main()
