"""An Ansible callback that writes each task's result to a file, for lab.playbook."""

from __future__ import annotations

import json
import os
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "lab_record"

    def v2_runner_on_ok(self, result: Any, failed: bool = False) -> None:
        task = result._task
        registered = [task.register] if isinstance(task.register, str) else list(task.register or [])
        record = {"task": task.name, "action": task.action, "host": result._host.name, "registered": registered}
        with open(os.environ["NPUOPS_LAB_RECORD"], "a", encoding="utf-8") as file:
            print(json.dumps({**record, "result": {**result._result, "failed": failed}}, default=str), file=file)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.v2_runner_on_ok(result, failed=True)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.v2_runner_on_ok(result)
