from __future__ import annotations

from ..modules import ascend_job
from ..plugin_utils.controller_action import ControllerAction


class ActionModule(ControllerAction):
    module = ascend_job
