from __future__ import annotations

from ..module_utils.base.task import Result, Task
from ..modules import npu_job_logs
from ..plugin_utils.controller.action import ControllerAction
from ..plugin_utils.controller.log_hosts import LogHosts
from ..plugin_utils.controller.remote import Remote


class ActionModule(ControllerAction):
    module = npu_job_logs

    def perform(self, task: Task) -> Result:
        if not task.params["hosts"]:
            return npu_job_logs.run(task)
        hosts = LogHosts(Remote(self, self.task_vars), self.task_vars["hostvars"], task.params["hosts"])
        return npu_job_logs.run(task, hosts.fetch)
