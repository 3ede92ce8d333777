from __future__ import annotations

from ..module_utils.base.option_values import require_range
from ..module_utils.base.task import Result, Task
from ..module_utils.base.text import name_list
from ..module_utils.logs.layout import absolute_folder
from ..module_utils.logs.tree import parse_mode
from ..modules import npu_log_hosts
from ..plugin_utils.controller.action import ControllerAction
from ..plugin_utils.controller.log_hosts import LogHosts
from ..plugin_utils.controller.remote import Remote


class ActionModule(ControllerAction):
    module = npu_log_hosts

    def perform(self, task: Task) -> Result:
        params, root = task.params, absolute_folder(task.params["root"], "shared_logs_root")
        hosts = LogHosts(Remote(self, self.task_vars), self.task_vars["hostvars"], params["hosts"])
        if params["find"] == "reader":
            return {"changed": False, "hosts": [hosts.reader(root)]}
        parse_mode(params["mode"])
        require_range(params["timeout"], "shared_logs_proof_timeout", 1, 86400)
        access = {name: params[name] for name in ("owner", "group", "mode") if params[name]}
        sharing = hosts.prove_shared(root, access, params["timeout"], task.check_mode)
        if hosts.lost:
            task.warn(f"Whether {root} is shared was not tested on {name_list(sorted(hosts.lost))}: no answer.")
        if not sharing:
            task.warn(f"One host alone cannot show that {root} is shared.")
        return {"changed": False, "hosts": sharing}
