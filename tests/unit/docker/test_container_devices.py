"""npu_docker_run in check mode, on a folder that stands for the host's /dev."""

import json
from dataclasses import asdict

import pytest
import yaml

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.base.task import Task
from ansible_collections.npuops.ascend.plugins.module_utils.docker.by_sdk import _host_config
from ansible_collections.npuops.ascend.plugins.module_utils.docker.spec import create_arguments
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.containers import lifecycle
from ansible_collections.npuops.ascend.plugins.modules.npu_docker_run import ARGUMENTS
from tests.support.fake_node import fake_node

USUAL = ["davinci_manager", "devmm_svm", "hisi_hdc"]
EIGHT = [f"davinci{card}" for card in range(8)]


class Engine:
    existing = None

    def container(self, name):
        return self.existing

    def containers(self, only_running):
        return []

    def image_id(self, image):
        return "sha256:1"

    def runtimes(self):
        return ["ascend"]


@pytest.fixture
def plan(tmp_path, monkeypatch):
    paths = fake_node(tmp_path, npus=8)
    (tmp_path / "hccn.conf").touch()
    monkeypatch.setattr(lifecycle, "connect", lambda options: Engine())

    def run(on_host, **given):
        for path in (tmp_path / "dev").iterdir():
            path.unlink()
        for name in on_host:
            (tmp_path / "dev" / name).parent.mkdir(exist_ok=True)
            (tmp_path / "dev" / name).touch()
        options = {name: rule.get("default") for name, rule in ARGUMENTS["argument_spec"].items()}
        options.update({**asdict(paths), "name": "serve", "image": "image", **given})
        warnings = []
        result = lifecycle.Lifecycle(Task(options, True, warnings.append)).run()
        return result["diff"]["after"] | {"changed": result["changed"]}, " ".join(warnings)

    return run


def inside(spec):
    return sorted(device["PathInContainer"].removeprefix("/dev/") for device in _host_config(spec)["Devices"])


@pytest.mark.parametrize(
    "devices",
    [
        [*USUAL, "dvpp_cmdlist"],
        ["davinci_manager", "hisi_hdc", "uburma/udma0", "uburma/udma1", "ummu/tid"],
        ["davinci_manager", "hisi_hdc", "uburma", "ummu"],
        ["davinci_manager", "ascend_manager", "user_config"],
        ["davinci_manager", "svm0", "ts_aisle", "upgrade", "sys", "vdec", "vpc", "log_drv"],
    ],
)
def test_the_management_devices_are_those_that_the_host_has(plan, devices):
    spec, warnings = plan(["davinci0", "sda", *devices])
    assert (inside(spec), warnings) == (sorted(["davinci0", *devices]), "")


def test_a_boards_manager_for_containers_takes_the_usual_name(plan):
    spec, _warnings = plan(["davinci0", "davinci_manager", "davinci_manager_docker"])
    assert spec["devices"][1].endswith("/davinci_manager_docker:/dev/davinci_manager")


def test_a_host_without_the_manager_is_refused(plan):
    with pytest.raises(InputError, match=r"Missing on this host: \S+/davinci_manager\."):
        plan(["davinci0", "hisi_hdc"])


@pytest.mark.parametrize("ascend_runtime", [False, True])
def test_both_gateways_get_more_devices_and_the_ipc_mode(plan, tmp_path, ascend_runtime):
    more = ["/dev/null", "/dev/zero:/dev/nought:r", "/dev/full:rw", "/dev/davinci0", "/dev/hisi_hdc:rwm"]
    spec, _warnings = plan(["davinci0", *USUAL], devices=more, ipc_mode="host", ascend_runtime=ascend_runtime)
    ours = [] if ascend_runtime else ["davinci0", *USUAL]
    assert inside(spec) == sorted([*ours, "null", "nought", "full"])
    assert _host_config(spec)["IpcMode"] == "host"
    flags = set(create_arguments("serve", spec, str(tmp_path / "env")))
    assert {"--ipc=host", "--device=/dev/zero:/dev/nought:r", "--device=/dev/full:/dev/full:rw"} <= flags


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"devices": ["fuse"]}, "is not /dev/on/host"),
        ({"devices": ["/dev/null:/dev/a:x"]}, "is not /dev/on/host"),
        ({"devices": ["/dev/no-such-device"]}, "Missing on this host: /dev/no-such-device"),
        ({"devices": ["/dev/davinci1"], "npus": [0]}, "Give it in npus"),
        ({"ipc_mode": "hosts"}, "container:<name>"),
    ],
)
def test_bad_devices_and_modes_are_refused(plan, given, told):
    with pytest.raises(InputError, match=told):
        plan([*EIGHT, *USUAL], **given)


@pytest.mark.parametrize(
    ("given", "value", "told"),
    [
        ({"npus": [3]}, 3, "physical NPU 3 is number 0"),
        ({"npus": [4, 5]}, "0,5", "physical NPU 5 is number 1"),
        ({"npus": [0, 1]}, "1,0", "must ascend"),
        ({"npus": [0, 1]}, "0,0", "must ascend"),
        ({"npus": [0, 1]}, "0, 1", "no spaces"),
        ({"npus": [0, 1]}, "0-1", "no spaces"),
        ({"npus": [0, 1]}, "", "no spaces"),
        ({"npus": [4, 5], "privileged": True}, "0,1", "sees all"),
        ({"npus": [4, 5], "privileged": True}, "4,5", None),
        ({"npus": [4, 5]}, "0,1", None),
        ({"npus": [4, 5]}, 1, None),
    ],
)
def test_ids_that_will_hide_the_cards_get_a_warning(plan, given, value, told):
    _spec, warnings = plan([*EIGHT, *USUAL], env={"ASCEND_RT_VISIBLE_DEVICES": value}, **given)
    assert told in warnings if told else not warnings


def test_other_settings_that_will_not_work_get_a_warning(plan):
    host = [*EIGHT, *USUAL]
    assert "HCCL_NPU_SOCKET_PORT_RANGE=auto" in plan(host, share=True)[1]
    assert not plan(host, share=True, env={"HCCL_NPU_SOCKET_PORT_RANGE": "auto"})[1]
    assert "npus decides" in plan(host, npus=[1], env={"ASCEND_VISIBLE_DEVICES": "2"})[1]
    assert "is number 0" in plan(host, npus=[1], env={"ASCEND_DEVICE_ID": 1})[1]
    assert "shm_size" in plan(host, ipc_mode="host", shm_size="1G")[1]


def test_a_container_of_the_first_release_is_not_replaced_for_new_devices(plan, monkeypatch):
    spec, _warnings = plan(["davinci0", *USUAL])
    label = {key: value for key, value in spec.items() if key not in ("ipc_mode", "more_devices", "state", "changed")}
    existing = {
        "Name": "/serve",
        "State": {"Running": True},
        "Config": {"Labels": {"npuops.ascend/spec": json.dumps(label | {"name": "serve", "env": []})}},
        "HostConfig": {"RestartPolicy": {"Name": "no"}},
    }
    monkeypatch.setattr(Engine, "existing", existing)
    assert not plan(["davinci0", *USUAL, "dvpp_cmdlist"])[0]["changed"]
    assert plan(["davinci0", *USUAL], ipc_mode="host", force=True)[0]["changed"]


@pytest.mark.parametrize(
    ("case", "told"),
    [
        ("310p-soc", ""),
        ("950", ""),
        ("descending-ids-in-env", "must ascend"),
        ("physical-id-in-env", "number 0"),
        ("shared-cards-one-port", "HCCL_NPU_SOCKET_PORT_RANGE=auto"),
    ],
)
def test_the_shared_cases(plan, shared, case, told):
    folder = shared / f"cases/tools/docker-{case}"
    devices = (folder / "dev.txt").read_text().replace("/dev/", "").split()
    spec, warnings = plan(devices, **yaml.safe_load((folder / "task.yml").read_text())[0].popitem()[1])
    assert inside(spec) == sorted(devices)
    assert told in warnings if told else not warnings
