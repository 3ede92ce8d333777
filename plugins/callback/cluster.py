# Copyright (c) npuops contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: cluster
type: stdout
short_description: Ansible's usual output, with each failure of a cluster told once
description:
  - A task that runs once for the whole cluster belongs to no host, but Ansible shows the first host as failed.
    This callback prints only the task's message, and leaves out the recap that would blame that host.
  - A benchmark or a routine check ends on its verdict and the next command. With C(-v), the output is Ansible's own.
  - Turn it on with C(stdout_callback = npuops.ascend.cluster) in C(ansible.cfg).
author: npuops (@npuops)
version_added: 1.1.0
extends_documentation_fragment:
  - default_callback
  - result_format_callback
"""

from typing import Any

from ansible import constants
from ansible.plugins.callback.default import CallbackModule as DefaultCallback

_BENCHMARK = "npuops.ascend.hccl_bench"


class CallbackModule(DefaultCallback):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "npuops.ascend.cluster"

    def __init__(self) -> None:
        super().__init__()
        self._failures: list[str] = []  # of the cluster, kept for the end
        self._has_failed_host = False
        self._has_verdict = False
        self._ending: list[str] = []  # of a routine check or a repair's test, after which health is still published

    def v2_runner_on_ok(self, result: Any) -> None:
        self._keep_ending(result)
        self._has_verdict = self._is_verdict(result)
        if self._has_verdict:
            self._close(result)
        else:
            super().v2_runner_on_ok(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._keep_ending(result)
        is_of_cluster = result._task.run_once or result._host.get_name() == "localhost"
        is_bad_option = "argument_errors" in result._result
        if self._display.verbosity or not (is_of_cluster or is_bad_option) or "msg" not in result._result:
            self._has_failed_host |= not ignore_errors
            super().v2_runner_on_failed(result, ignore_errors)
            return
        self._has_verdict = self._is_verdict(result)
        if self._has_verdict:
            self._close(result)
            return
        self._handle_warnings(result._result)
        message = str(result._result["msg"]).strip()
        if ignore_errors:
            self._display.display(f"Ignored: {message}", color=constants.COLOR_SKIP)
            return
        # A role may catch a failure, learn more, and fail with it again.
        self._failures = [earlier for earlier in self._failures if earlier.partition("\n")[0] not in message]
        self._failures.append(message)

    def v2_playbook_on_no_hosts_remaining(self) -> None:
        if self._has_failed_host:
            super().v2_playbook_on_no_hosts_remaining()

    def v2_playbook_on_stats(self, stats: Any) -> None:
        has_failed = any(stats.failures.values())
        if self._has_failed_host or stats.dark or not (has_failed or self._has_verdict):
            super().v2_playbook_on_stats(stats)
        for message in self._failures:
            title, colour = ("FAILED", constants.COLOR_ERROR) if has_failed else ("Rescued", constants.COLOR_WARN)
            self._display.display(f"\n{title}: {message}", color=colour)
        if self._ending:
            self._display.display("\n".join(self._ending))

    def _keep_ending(self, result: Any) -> None:
        if result._task.action == _BENCHMARK and not self._display.verbosity:
            self._ending = [] if self._is_verdict(result) else result._result.get("ending", [])

    def _is_verdict(self, result: Any) -> bool:
        is_benchmark = result._task.action == _BENCHMARK and "next_command" in result._result
        return is_benchmark and not self._display.verbosity

    def _close(self, result: Any) -> None:
        """The benchmark itself has printed the first line of its message."""
        self._handle_warnings(result._result)
        message = str(result._result["msg"])
        lines = [*message.splitlines()[1:], *result._result["ending"]]
        self._display.display("\n".join(lines))
