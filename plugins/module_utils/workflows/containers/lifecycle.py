"""Brings an NPU container to its state. Every refusal comes before the first change."""

from __future__ import annotations

import os
import re
import secrets

from ...base.errors import InputError, NpuOpsError
from ...base.option_values import require_range
from ...base.secret.known import secrets_in
from ...base.task import Result, Task
from ...base.text import last_lines, name_list
from ...docker.client import npus_of
from ...docker.connect import connect
from ...docker.devices import cards_on_host
from ...docker.limits_and_ports import parse_ports, parse_ulimits
from ...docker.pitfalls import container_warnings
from ...docker.spec import Spec, describe, recorded, require_name, unless_made_earlier
from ...npu.collect import gather
from ...npu.host import Paths
from ...shell.local import shell_here
from . import cards
from .log_mounts import ContainerLogs

_WAITING = re.compile(r"(\S*/)?((ba|da|a|z)?sh|cat|sleep \S+|tail -[fF] /dev/null|tee -a \S+/rank-all\.txt)")
_WRAPPER = re.compile(r"(\S*/)?((ba|da|a|z)?sh -c |docker-init |tini )")


class Lifecycle:
    def __init__(self, task: Task) -> None:
        self.task, self.options, self.name = task, task.params, task.params["name"]
        require_name(self.name, "name")
        for option, lowest in (("timeout", 1), ("pull_timeout", 1), ("stop_timeout", 0)):
            require_range(self.options[option], option, lowest, 30 * 86400)
        self.wanted_npus = cards.parse_npus(self.options["npus"])
        self.engine, self.paths = connect(self.options), Paths.from_options(self.options)
        self.container = self.engine.container(self.name)
        self.old = recorded(self.container) if self.container else {}
        task.secrets.update(secrets_in(self.old))
        self.running = bool(self.container and self.container["State"]["Running"])

    def run(self) -> Result:
        state = self.options["state"]
        if self.container and not self.old and not self.options["force"]:
            raise NpuOpsError(
                f"The container {self.name} was not made by npu_docker_run. Choose another name, or set force."
            )
        if state == "absent" or (state == "stopped" and (self.container or not self.options["image"])):
            return self._stop(remove=state == "absent")
        if not self.options["image"]:
            raise InputError(f"image is needed for the state {state}.")
        return self._provide(start=state == "started" or self.running)

    def _provide(self, start: bool) -> Result:
        """Make the container as the options describe it, unless it is so already."""
        image_id = self.engine.image_id(self.options["image"])
        spec = describe(self.options, self.paths, self._choose_npus(), image_id)
        logs = ContainerLogs.parse(self.options["shared_logs"], self.name) if self.options["shared_logs"] else None
        spec = logs.wired(spec) if logs else spec
        for warning in container_warnings(self.options, spec["npus"], cards_on_host(self.paths.device_dir)):
            self.task.warn(warning)
        self._require_possible(unless_made_earlier(spec, self.old), start)
        changed = self._get_image(spec)
        spec = unless_made_earlier(spec, self.old)
        create = spec != self.old
        if create:
            self._require_idle()
        if not self.task.check_mode:
            if logs:
                logs.make_folders()
            if create:
                self._replace(spec, start)
            elif start and not self.running:
                self._start()
            if start and self.options["check_npus"]:
                cards.require_seen_inside(self.engine.shell(self.name), self.name, spec["npus"], spec["privileged"])
        return self._result(changed or create or start != self.running, spec, "started" if start else "stopped")

    def _stop(self, remove: bool) -> Result:
        if self.container and not self.task.check_mode:
            self._halt()
            if remove:
                self.engine.remove(self.container["Id"])
        if remove or not self.container:
            return self._result(bool(self.container), {}, "absent")
        return self._result(self.running, self.old, "stopped")

    def _choose_npus(self) -> list[int]:
        if isinstance(self.wanted_npus, list):
            return self.wanted_npus
        if self.wanted_npus == cards.ALL:
            ids = cards_on_host(self.paths.device_dir)
            if not ids:
                raise InputError(f"Missing on this host: {self.paths.device_dir}/davinciN. Is the driver loaded?")
            return ids
        had = self.old.get("npus") or []
        if len(had) == self.wanted_npus and (self.running or self.options["state"] != "started"):
            return had
        facts, held = self._holders()
        if len(had) == self.wanted_npus and not set(had) & set(held):
            return had
        return cards.pick(int(self.wanted_npus), facts, held, self.options["share"])

    def _holders(self) -> tuple[Result, dict[int, list[str]]]:
        facts = gather(shell_here(), self.paths)
        cards.require_readable(facts, "to see which are free")
        others = [one for one in self.engine.containers(only_running=True) if one["Name"] != f"/{self.name}"]
        for device in facts["devices"]:
            if self.container and self.running and device["id"] in npus_of(self.container, self.paths.device_dir):
                device["busy"] = False  # its own work is judged by _require_idle
        return facts, cards.holders(facts, others, self.paths.device_dir)

    def _require_possible(self, spec: Spec, start: bool) -> None:
        if self.running and spec == self.old:
            return
        parse_ports(spec["ports"])
        parse_ulimits(spec["ulimits"])
        if spec["ascend_runtime"] and "ascend" not in self.engine.runtimes():
            raise InputError("This Docker has no runtime `ascend`. Install it, or leave ascend_runtime off.")
        if {**spec, "image_id": None} != {**self.old, "image_id": None}:
            self._require_idle()
        if start and not self.options["share"]:
            cards.require_free(spec["npus"], self._holders()[1], "Free it, choose other npus, or set share.")

    def _require_idle(self) -> None:
        if not self.running or self.options["force"]:
            return
        listed = self.engine.top(self.name, "pid,ppid,stat,args")
        work = workload_in(listed, self.container["State"]["Pid"] if self.container else 0)
        if work:
            raise NpuOpsError(
                f"The container {self.name} would have to be replaced, but it is running {name_list(work, 3)}. "
                "Stop that first, or set force."
            )

    def _get_image(self, spec: Spec) -> bool:
        """Pull and tag. Returns whether either changed anything."""
        options, image, had = self.options, self.options["image"], spec["image_id"]
        if not had and options["pull"] == "never":
            raise NpuOpsError(f"This host lacks the image {image}, and pull is never. Load it with `docker load`.")
        if (not had or options["pull"] == "always") and not self.task.check_mode:
            self.engine.pull(image, options["registry_username"], options["registry_password"], options["pull_timeout"])
            spec["image_id"] = self.engine.image_id(image)
        tag = bool(options["tag"]) and self.engine.image_id(options["tag"]) != spec["image_id"]
        if tag and not self.task.check_mode:
            self.engine.tag(image, options["tag"])
        return tag or not had or had != spec["image_id"]

    def _replace(self, spec: Spec, start: bool) -> None:
        """The old container is kept until the new one runs, and comes back if that fails."""
        old, made = self.container, None
        aside = f"{self.name}-old-{secrets.token_hex(3)}"
        if old:
            self._halt()
            self.engine.rename(self.name, aside)
        try:
            made = self.engine.create(self.name, spec)
            if start:
                self._start()
        except NpuOpsError as error:
            try:
                self._undo(made, aside)
            except NpuOpsError as second:
                kept = f" The old container is kept, as {aside} or under its own name." if old else ""
                raise NpuOpsError(f"{error}\nUndoing it failed too. {second}{kept}") from None
            raise
        if old:
            self.engine.remove(old["Id"])

    def _undo(self, made: str | None, aside: str) -> None:
        if made:
            self.engine.remove(made)
        if self.container:
            self.engine.rename(aside, self.name)
        if self.running:
            self.engine.start(self.name)

    def _start(self) -> None:
        self.engine.start(self.name)
        started = self.engine.container(self.name)
        if started and started["State"]["ExitCode"]:
            printed = last_lines(self.engine.logs(self.name, 20))
            raise NpuOpsError(f"{self.name} ended at once with exit code {started['State']['ExitCode']}:\n{printed}")

    def _halt(self) -> None:
        if self.running:
            self.engine.stop(self.name, self.options["stop_timeout"])

    def _result(self, changed: bool, spec: Spec, state: str) -> Result:
        was = "started" if self.running else "stopped" if self.container else "absent"
        diff = {"before": {**self.old, "state": was}, "after": {**spec, "state": state}}
        return {"changed": changed, "npus": spec.get("npus", []), "state": state, "diff": diff}


def workload_in(top: str, main_pid: int) -> list[str]:
    """The programs in `docker top` that do more than keep the container alive."""
    rows = [line.split(None, 3) for line in top.splitlines()[1:]]
    rows = [row for row in rows if len(row) == 4]
    wraps = any(pid == str(main_pid) and _WRAPPER.match(command) for pid, _parent, _stat, command in rows)
    work = []
    for pid, parent, stat, command in rows:
        waits = _WAITING.fullmatch(command.strip())
        idle = (waits or wraps) if pid == str(main_pid) else waits and wraps and parent == str(main_pid)
        if not idle and not stat.startswith("Z"):
            work.append(f"{os.path.basename(command.split()[0])} (pid {pid})")
    return work
