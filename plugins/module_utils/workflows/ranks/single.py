"""Finds the hosts, the toolchain and the NPUs for one measurement that a user asked for."""

from __future__ import annotations

import re
import shlex
import socket
from typing import Any, Mapping, Sequence

from ...base.errors import InputError, NpuOpsError
from ...base.fields import dig
from ...base.parallel import side_by_side
from ...base.text import name_list
from ...hccl.mpirun import Host
from ...hccl.result import LAUNCH_ERROR
from ...hccl.toolchain import Toolchain
from ...jobs.bundle import require_job_name
from ...jobs.pod_template import npu_count
from ...jobs.pods import is_ready
from ...jobs.rank_table import parse_object
from ...jobs.volcano import VOLCANO_JOB
from ...kube.client import CONNECTIONS, Client, Object
from ...npu.hardware import super_pod_id
from ...shell.local import shell_here, shell_in_container
from ...shell.script import Shell
from ..jobs.prerequisites import read_job
from ..jobs.wait import read_view
from .pods import PodSite, shell_in_pod
from .runner import Site, probe

_SSHD_SECONDS = 60
_WAIT_FOR_SSHD = """
for address in {addresses}; do
  while {ssh} -o BatchMode=yes -o ConnectTimeout=5 "$address" true 2>&1 </dev/null | grep -q 'Connection refused'; do
    [ "$SECONDS" -lt {seconds} ] || {{ echo "npuops refused $address"; exit; }}
    sleep 0.5
  done
done
"""


def site_in_job(client: Client, options: Mapping[str, Any]) -> tuple[Site, list[Host], int]:
    """Also returns the NPUs that every one of the pods holds."""
    require_job_name(options["job"], options["namespace"])
    job = read_job(client, VOLCANO_JOB, options["namespace"], options["job"])
    if job is None:
        raise InputError(f"There is no Volcano Job {options['namespace']}/{options['job']}. Start it with volcano_job.")
    view = read_view(client, VOLCANO_JOB, job)
    pods = _chosen(view.pods, options["hosts"]) if options["hosts"] else sorted(view.pods, key=_super_pod_of)
    if not all(map(is_ready, pods)) or not (options["hosts"] or (pods and view.ready)):
        raise NpuOpsError(f"{view.title} is not ready for a test: {view.progress()}.")

    addresses = {pod["metadata"]["name"]: pod["status"]["podIP"] for pod in pods}
    shells = {pod["metadata"]["name"]: shell_in_pod(client, pod) for pod in pods}
    found = side_by_side(
        lambda name: probe(shells[name], f"pod {name}", addresses[name], options["mpirun"], options["bin_dir"]),
        shells,
        CONNECTIONS,
    )
    toolchains = dict(zip(shells, found))
    first, *others = shells
    if others:
        _wait_for_sshd(shells[first], toolchains[first], [addresses[name] for name in others])
    hosts = [Host(name, addresses[name], options["interface"] or toolchains[name].interface) for name in shells]
    return PodSite(shells, toolchains), hosts, min(npu_count(pod["spec"]) for pod in pods)


def site_from_here(options: Mapping[str, Any]) -> tuple[Site, list[Host]]:
    """mpirun starts on this machine, or in one of its containers."""
    names = options["hosts"] or ["localhost"]
    hosts = [Host(name, name, options["interface"]) for name in names]
    container = options["container"] if options["launcher"] == "docker" else None
    shell = shell_in_container(container, options["docker_host"]) if container else shell_here()
    own_address = options["address"] or (None if container else _address_towards(names[-1]))
    head = Host("here", own_address) if own_address else None
    where = f"container {container}" if container else "this host's PATH"
    toolchain = probe(shell, where, own_address or "", options["mpirun"], options["bin_dir"])
    # Only this host's interface is known. Hosts of one cluster nearly always call theirs the same.
    hosts = [Host(host.name, host.address, host.interface or toolchain.interface) for host in hosts]
    return Site(shell, toolchain, head), hosts


def _wait_for_sshd(shell: Shell, toolchain: Toolchain, addresses: Sequence[str]) -> None:
    """A pod is ready before its sshd listens, and mpirun would wait for a refused login until the deadline."""
    script = _WAIT_FOR_SSHD.format(
        addresses=" ".join(map(shlex.quote, addresses)), ssh=shlex.quote(toolchain.ssh or "ssh"), seconds=_SSHD_SECONDS
    )
    refused = re.search(r"^npuops refused (.*)", shell(script, 2 * _SSHD_SECONDS + len(addresses)).output, re.M)
    if refused:
        raise NpuOpsError(
            f"Launch error: no sshd has answered in the pod at {refused.group(1)} for {_SSHD_SECONDS} s. "
            "Start it in the job's command.",
            status=LAUNCH_ERROR,
            rows=[],
        )


def _super_pod_of(pod: Object) -> str:
    """HCCL needs the hosts of a super-pod to stand together in the list."""
    notes = pod["metadata"].get("annotations") or {}
    configuration = next((text for key, text in notes.items() if key.endswith("-configuration")), None)
    return super_pod_id(dig(parse_object(configuration), "super_pod_id")) or ""


def _chosen(pods: Sequence[Object], names: Sequence[str]) -> list[Object]:
    by_name = {pod["spec"].get("nodeName"): pod for pod in reversed(pods)}
    by_name.update({pod["metadata"]["name"]: pod for pod in pods})
    unknown = [name for name in names if name not in by_name]
    if unknown:
        raise InputError(
            f"hosts: the job has no pod on or named {name_list(unknown)}. "
            f"Choose from: {name_list(filter(None, by_name))}."
        )
    chosen = [by_name[name] for name in names]
    if len({pod["metadata"]["name"] for pod in chosen}) != len(chosen):
        raise InputError("hosts names one pod twice, by its own name and by its node's. List each once.")
    return chosen


def _address_towards(host: str) -> str | None:
    """Connecting a datagram socket picks a route and sends nothing."""
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe_socket:
            probe_socket.connect((host, 9))
            address = probe_socket.getsockname()[0]
    except (OSError, UnicodeError):
        return None
    return None if address.startswith("127.") else address
