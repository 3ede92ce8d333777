"""Runs the real ansible-playbook, and gives back what happened as data."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from lab.base.host import PROJECT, SOURCE, Json, LabError
from lab.returns import undocumented
from lab.standins.installers import ansible_environment


@dataclass
class Play:
    rc: int
    output: str
    records: list[Json] = field(repr=False)  # task, action, host, registered and result, in the order of the play

    def __getitem__(self, name: str) -> Json:
        """The last result that was registered under this name, or that the task of this name gave."""
        found = [record["result"] for record in self.records if name in (record["task"], *record["registered"])]
        if not found:
            raise KeyError(f"no result named {name}:\n{self.output[-3000:]}")
        return found[-1]

    @property
    def changed(self) -> list[str]:
        """The names of the tasks that changed something."""
        return [record["task"] for record in self.records if record["result"].get("changed")]


def run_playbook(
    playbook: str | Path,
    *arguments: str,
    variables: Json | None = None,
    hosts: Mapping[str, Json] | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    use_lab_inventory: bool = False,
    timeout: float = 900,
) -> Play:
    """`playbook` is relative to the project, `arguments` are such as "--check", and `variables` go in with -e."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, record = Path(scratch), Path(scratch, "record.jsonl")
        record.touch()
        (folder / "variables.json").write_text(json.dumps(variables or {}, default=str))
        command = ["ansible-playbook", str(PROJECT / playbook), f"--extra-vars=@{folder}/variables.json", *arguments]
        if use_lab_inventory:
            shutil.copytree(PROJECT / "inventories/lab", folder / "inventory")
        if hosts is not None:
            (folder / "inventory").mkdir(exist_ok=True)
            (folder / "inventory/hosts.yml").write_text(json.dumps({"npu_nodes": {"hosts": hosts}}))
        if (folder / "inventory").exists():
            command.append(f"--inventory={folder}/inventory")
        recording = {"ANSIBLE_CALLBACK_PLUGINS": str(SOURCE / "callback"), "NPUOPS_LAB_RECORD": str(record)}
        done = subprocess.run(
            command,
            env={**ansible_environment(), **recording, **(env or {})},
            cwd=cwd or folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
            check=False,
        )
        records = [json.loads(line) for line in record.read_text().splitlines()]
    problems = [problem for one in records for problem in undocumented(one["action"], one["result"])]
    if problems:
        raise LabError("\n".join(dict.fromkeys(problems)))
    return Play(done.returncode, done.stdout, records)


def run_tasks(tasks: str | list[Json], *arguments: str, **options: Any) -> Play:
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "tasks": yaml.safe_load(tasks) if isinstance(tasks, str) else tasks,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "play.yml").write_text(json.dumps([play], default=str, ensure_ascii=False))
        return run_playbook(Path(folder, "play.yml"), *arguments, **options)
