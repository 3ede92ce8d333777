"""Runs a task on any host of the inventory from inside an action plugin, with that host's own connection settings."""

from __future__ import annotations

import functools
import importlib
import inspect
import operator
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ansible import constants as C
from ansible import context
from ansible.errors import AnsibleError
from ansible.playbook.block import Block
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import PluginLoader
from ansible.release import __version__ as ansible_version

from ...module_utils.base.errors import InputError, NpuOpsError
from ...module_utils.base.text import name_list
from ...module_utils.shell.script import Finished, Shell, bash_reading

_VERSION = tuple(int(part) for part in ansible_version.split(".")[:2])
_INHERITED = ("become", "become_exe", "become_flags", "become_method", "become_user", "port", "remote_user")
_PASSWORD_VARIABLES = {
    "conn_pass": ("password", ("ansible_password", "ansible_ssh_pass", "ansible_ssh_password")),
    "become_pass": ("become_pass", ("ansible_become_password", "ansible_become_pass")),
}
_TASK_PARTS = {
    "host", "task", "job_vars", "play_context", "new_stdin", "loader", "shared_loader_obj", "final_q",
    "variable_manager",
}  # fmt: skip


class UnsupportedAnsible(InputError):
    def __init__(self, lacking: str) -> None:
        super().__init__(
            f"This task needs a part of Ansible that ansible-core {ansible_version} does not have: {lacking}. "
            "Install an earlier ansible-core, from 2.16 on, or a newer release of this collection."
        )


def _internal(owner: Any, path: str) -> Any:
    """Something that Ansible does not promise to keep. `owner` is an object, or a module's name."""
    try:
        return operator.attrgetter(path)(importlib.import_module(owner) if isinstance(owner, str) else owner)
    except (ImportError, AttributeError):
        raise UnsupportedAnsible(path) from None


def require_task_executor() -> Any:
    """Ansible's own, if it takes only what we can give it."""
    executor = _internal("ansible.executor.task_executor", "TaskExecutor")
    unknown = sorted(set(inspect.signature(executor).parameters) - _TASK_PARTS)
    if unknown:
        raise UnsupportedAnsible(f"a TaskExecutor without {name_list(unknown)}")
    if _VERSION >= (2, 19):
        _internal("ansible._internal._task", "TaskContext")
    return executor


class Unreachable(NpuOpsError):
    """Ansible could not connect to the host."""


def require_in_inventory(names: Iterable[str], hostvars: Mapping[str, Any]) -> None:
    unknown = [name for name in names if name not in hostvars]
    if unknown:
        raise InputError(f"hosts: {name_list(unknown)} is not in the inventory. Choose from: {name_list(hostvars)}.")


def require_whole_inventory(action: ActionBase) -> None:
    """Ansible only warns of a file that it cannot parse, and goes on without that file's hosts."""
    inventory = _internal(_internal(action, "_task.get_variable_manager")(), "_inventory")
    sources = [
        os.fsdecode(source)
        for source in _internal(inventory, "_sources")
        if source not in C.DEFAULT_HOST_LIST or os.path.exists(source)
    ]
    parsed = {os.path.abspath(source) for source in _internal(inventory, "_inventory.processed_sources") if source}
    unparsed = [path for source in sources for path in _inventory_files(source) if os.path.abspath(path) not in parsed]
    if unparsed:
        raise InputError(
            f"Ansible could not read the inventory {name_list(unparsed)}, so the nodes in it would be left out. "
            "Its warning above says why. Correct the file and save it as UTF-8, or move it out of the inventory."
        )


def _inventory_files(source: str) -> list[str]:
    if not os.path.isdir(source):
        return [source]
    ignored = _internal("ansible.inventory.manager", "IGNORED")
    names = [name for name in sorted(os.listdir(source)) if not ignored.search(os.fsencode(name))]
    return [path for name in names for path in _inventory_files(os.path.join(source, name))]


class Remote:
    """Threads may share it."""

    def __init__(self, action: ActionBase, task_vars: Mapping[str, Any]) -> None:
        require_task_executor()
        for path in ("_task._parent.connection", "_play_context", "_loader", "_shared_loader_obj"):
            _internal(action, path)
        load_plugins_one_at_a_time()
        self._action, self._lock = action, threading.Lock()
        self._variables = _internal(action, "_task.get_variable_manager")()
        _internal(self._variables, "_inventory.get_host")
        self._discovered: dict[str, dict[str, Any]] = {}
        self.forks = max(1, int(context.CLIARGS.get("forks") or 5))
        # What was typed at a prompt is for every host; the password in this task's host's variables is not.
        self._passwords = {
            key: getattr(action._play_context, attribute)
            for key, (attribute, variables) in _PASSWORD_VARIABLES.items()
            if not any(name in task_vars for name in variables)
        }

    def call(
        self, host_name: str, module: str, arguments: Mapping[str, Any], check_mode: bool = False
    ) -> dict[str, Any]:
        """The task's result. A failed task raises."""
        try:
            with self._lock:
                parts = self._parts_of_task(host_name, module, arguments, check_mode)
            result = _execute(parts)
        except AnsibleError as error:
            raise NpuOpsError(str(error)) from None
        if result.get("unreachable"):
            raise Unreachable(f"Ansible cannot reach it: {result.get('msg', '').strip()}")
        found = result.get("ansible_facts") or {}
        self._discovered.setdefault(host_name, {}).update(
            {k: v for k, v in found.items() if k.startswith("discovered_")}
        )
        if result.get("failed") and "cmd" not in result:
            raise NpuOpsError(f"{result.get('msg')} {result.get('module_stderr', '').strip()[-300:]}".strip())
        return result

    def shell(self, host_name: str, prefix: tuple[str, ...] = ()) -> Shell:
        def run(script: str, timeout: float) -> Finished:
            command = ["timeout", "-k", "2", f"{timeout:.0f}", *prefix, *bash_reading(script.encode())]
            arguments = {"argv": command, "stdin": script, "expand_argument_vars": False, "strip_empty_ends": False}
            try:
                result = self.call(host_name, "ansible.builtin.command", arguments)
            except NpuOpsError as error:
                return Finished("", None, str(error))
            return Finished(result.get("stdout", "") + result.get("stderr", ""), result.get("rc"))

        return run

    def _parts_of_task(
        self, host_name: str, module: str, arguments: Mapping[str, Any], check_mode: bool
    ) -> dict[str, Any]:
        action, own = self._action, self._action._task
        play, host = own.get_play(), self._variables._inventory.get_host(host_name)
        keywords = {name: getattr(own, name) for name in _INHERITED if getattr(own, name) is not None}
        # Not the task's own: newer Ansible writes there what its host resolved to, such as `local`.
        keywords["connection"] = own._parent.connection
        task = Task.load(
            # Arguments may hold a key, which a verbose connection must not show.
            {"action": module, "check_mode": check_mode, "no_log": True, **keywords},
            block=Block(play=play),
            variable_manager=self._variables,
            loader=action._loader,
        )
        task.args = _literal(dict(arguments))
        variables = self._variables.get_vars(play=play, host=host, task=own)
        variables["ansible_facts"] = {**variables.get("ansible_facts", {}), **self._discovered.get(host_name, {})}
        return {
            "host": host,
            "task": task,
            "job_vars": variables,
            "play_context": PlayContext(play, self._passwords),
            "new_stdin": None,
            "loader": action._loader,
            "shared_loader_obj": action._shared_loader_obj,
            "final_q": None,
            "variable_manager": self._variables,
        }


@functools.cache
def load_plugins_one_at_a_time() -> None:
    """Ansible's loader would hand a second thread a half-imported plugin. This reaches only the task's own process."""
    lock = threading.RLock()

    def locked(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(*arguments: Any, **keywords: Any) -> Any:
            with lock:
                return method(*arguments, **keywords)

        return call

    for name in ("get_with_context", "find_plugin_with_context"):
        setattr(PluginLoader, name, locked(_internal(PluginLoader, name)))


def _execute(parts: Mapping[str, Any]) -> dict[str, Any]:
    """As a worker process would. Ansible has no public way, and this is the one place that knows its versions."""
    executor_class = require_task_executor()
    wanted = inspect.signature(executor_class).parameters
    executor = executor_class(**{name: parts[name] for name in wanted})
    if _VERSION < (2, 19):
        return executor.run()
    from ansible._internal._task import TaskContext

    if "task" in wanted:
        with TaskContext(parts["task"]):
            return executor.run()
    with TaskContext.create(task=parts["task"], task_vars=parts["job_vars"], host_name=parts["host"].name):
        return executor.run().as_result_dict()


def _literal(arguments: dict[str, Any]) -> Any:
    """Text that Ansible will not take for a template. From 2.19 on, no text from a plugin is."""
    if _VERSION >= (2, 19):
        return arguments
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(arguments)
