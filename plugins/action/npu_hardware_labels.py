from __future__ import annotations

from ..modules import npu_hardware_labels
from ..plugin_utils.controller.action import ControllerAction


class ActionModule(ControllerAction):
    module = npu_hardware_labels
