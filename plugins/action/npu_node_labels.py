from __future__ import annotations

from ..modules import npu_node_labels
from ..plugin_utils.controller.action import ControllerAction


class ActionModule(ControllerAction):
    module = npu_node_labels
