from __future__ import annotations

from ..module_utils.base.task import Result, Task
from ..modules import hccl_image_distribute
from ..plugin_utils.controller.action import ControllerAction
from ..plugin_utils.controller.image_distribution import distribute
from ..plugin_utils.controller.remote import Remote


class ActionModule(ControllerAction):
    module = hccl_image_distribute
    _supports_async = False

    def runs_elsewhere(self) -> bool:
        return False

    def perform(self, task: Task) -> Result:
        return distribute(task, Remote(self, self.task_vars), self.task_vars["groups"]["all"])
