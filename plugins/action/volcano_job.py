from __future__ import annotations

from ..modules import volcano_job
from ..plugin_utils.controller_action import ControllerAction


class ActionModule(ControllerAction):
    module = volcano_job
