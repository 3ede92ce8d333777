from __future__ import annotations

from ..modules import ascend_job
from ..plugin_utils.controller.action import ControllerAction


class ActionModule(ControllerAction):
    module = ascend_job
