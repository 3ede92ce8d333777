"""A round of measurements as plain data, to be carried to a head node and run there side by side."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Mapping, Sequence

from ...base.parallel import side_by_side
from ...hccl.collective import Collective
from ...hccl.mpirun import Host, Measurement
from ...hccl.toolchain import Toolchain
from ...shell.local import shell_here, shell_in_container
from .runner import Site


def describe_round(
    head: Host,
    toolchain: Toolchain,
    measurements: Sequence[Measurement],
    container: str | None,
    docker_host: str | None,
) -> dict[str, Any]:
    return {
        "head": asdict(head),
        "toolchain": asdict(toolchain),
        "measurements": [asdict(measurement) for measurement in measurements],
        "container": container,
        "docker_host": docker_host,
    }


def run_round(described: Mapping[str, Any]) -> list[dict[str, Any]]:
    container = described["container"]
    shell = shell_in_container(container, described["docker_host"]) if container else shell_here()
    site = Site(shell, Toolchain(**described["toolchain"]), Host(**described["head"]))
    measurements = [
        Measurement(
            tuple(Host(**host) for host in one["hosts"]),
            tuple(one["npus"]),
            Collective(**one["collective"]),
            one["env"],
            one["timeout"],
            one["own_env"],
        )
        for one in described["measurements"]
    ]
    return [run.as_dict() for run in side_by_side(site.measure, measurements)]
