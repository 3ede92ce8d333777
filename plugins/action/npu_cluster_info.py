from __future__ import annotations

from ..modules import npu_cluster_info
from ..plugin_utils.controller.action import ControllerAction


class ActionModule(ControllerAction):
    module = npu_cluster_info
