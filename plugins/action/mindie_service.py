from __future__ import annotations

from ..modules import mindie_service
from ..plugin_utils.controller.action import ControllerAction


class ActionModule(ControllerAction):
    module = mindie_service
