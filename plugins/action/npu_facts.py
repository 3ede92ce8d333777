from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase

from ..module_utils.base.errors import InputError
from ..module_utils.npu.host import PATH_OPTIONS, parse_npu_host


class ActionModule(ActionBase):
    """Gives the module the paths in the inventory variable `npu_host`, which a module cannot read itself."""

    _supports_async = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        host = self._task.delegate_to or variables["inventory_hostname"]
        if self._task.delegate_to:
            given = variables["hostvars"][host].get("npu_host") if host in variables["hostvars"] else None
        else:
            given = self._templar.template(variables.get("npu_host"))
        try:
            npu_host = parse_npu_host(given, host)
        except InputError as error:
            return {"failed": True, "msg": str(error)}
        arguments = dict(self._task.args)
        for name in (*PATH_OPTIONS, "hccn_tool"):
            if name in npu_host and not arguments.get(name):
                arguments[name] = npu_host[name]
        in_background = self._task.async_val and not self._connection.has_native_async
        result = self._execute_module(
            "npuops.ascend.npu_facts", arguments, task_vars=task_vars, wrap_async=in_background
        )
        if not in_background:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result
