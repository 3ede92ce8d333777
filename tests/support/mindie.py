"""MindIE manifests from the lab's release."""

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.npuops.ascend.plugins.module_utils.mindie.service import describe_service
from ansible_collections.npuops.ascend.plugins.modules import mindie_service
from lab.base.host import STANDINS


def options(**given):
    usual = {"job_id": "chat", "image": "a", "model_path": "/model", "hardware": "a2"}
    checked = ArgumentSpecValidator(mindie_service.ARGUMENTS["argument_spec"]).validate(
        usual | {"release_dir": str(STANDINS / "mindie")} | given
    )
    assert not checked.error_messages
    return checked.validated_parameters


def objects(**given):
    return {one["metadata"]["name"]: one for one in describe_service(options(**given), "chat").manifests}
