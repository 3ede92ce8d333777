from __future__ import annotations

from ..modules import hccl_image_plan
from ..plugin_utils.controller.action import ControllerAction


class ActionModule(ControllerAction):
    module = hccl_image_plan
