from __future__ import annotations

from ..module_utils.base.task import Result, Task
from ..modules import hccl_test
from ..plugin_utils.bench.one_test import measure_in_new_containers
from ..plugin_utils.controller.action import ControllerAction
from ..plugin_utils.controller.remote import Remote


class ActionModule(ControllerAction):
    module = hccl_test

    def runs_elsewhere(self) -> bool:
        launcher = self._task.args.get("launcher")
        if launcher == "docker" and self._task.args.get("image"):
            return False
        return launcher in ("docker", "host") or super().runs_elsewhere()

    def perform(self, task: Task) -> Result:
        if task.params["launcher"] == "docker":
            return measure_in_new_containers(task, Remote(self, self.task_vars), self.task_vars)
        return super().perform(task)
