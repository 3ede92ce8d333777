from __future__ import annotations

from ..modules import mindie_service
from ..plugin_utils.controller_action import ControllerAction


class ActionModule(ControllerAction):
    module = mindie_service
