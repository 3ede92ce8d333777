from __future__ import annotations

from ..module_utils.base.task import Result, Task
from ..modules import hccl_cleanup
from ..plugin_utils.controller.action import ControllerAction
from ..plugin_utils.controller.remote import Remote
from ..plugin_utils.launchers.leftovers import clean_up


class ActionModule(ControllerAction):
    module = hccl_cleanup

    def runs_elsewhere(self) -> bool:
        return self._task.args.get("launcher") not in ("docker", "host") and super().runs_elsewhere()

    def perform(self, task: Task) -> Result:
        if task.params["launcher"] != "volcano":
            return clean_up(task, Remote(self, self.task_vars), self.task_vars["hostvars"])
        return super().perform(task)
