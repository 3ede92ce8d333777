"""Ranks in the pods of a job. Each measurement's mpirun starts in its own first pod."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ...hccl.mpirun import Host
from ...hccl.toolchain import Toolchain
from ...jobs.pods import main_container
from ...kube.client import Client
from ...kube.pod_exec import run_in_pod
from ...shell.script import Shell
from .attempt import SWEEP_SECONDS, Attempt
from .runner import Site


def shell_in_pod(client: Client, pod: Mapping[str, Any]) -> Shell:
    namespace, name, container = pod["metadata"]["namespace"], pod["metadata"]["name"], main_container(pod)
    return lambda script, timeout: run_in_pod(client, namespace, name, container, script, timeout)


class PodSite(Site):
    def __init__(self, shells: Mapping[str, Shell], toolchains: Mapping[str, Toolchain]) -> None:
        """Both by the hosts' names."""
        self._shells, self._toolchains = shells, toolchains

    def origin(self, hosts: Sequence[Host]) -> tuple[Shell, Toolchain, Host | None]:
        return self._shells[hosts[0].name], self._toolchains[hosts[0].name], hosts[0]

    def end_ranks(self, host: Host, attempt: Attempt) -> None:
        self._shells[host.name](attempt.sweep, SWEEP_SECONDS)
