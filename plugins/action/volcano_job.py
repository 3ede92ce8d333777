from __future__ import annotations

from ..modules import volcano_job
from ..plugin_utils.controller.action import ControllerAction


class ActionModule(ControllerAction):
    module = volcano_job
