import subprocess

import pytest

from lab.base.host import PROJECT, engine
from lab.base.instance import LABEL, Instance
from lab.ssh_hosts import remove_hosts
from lab.standins.installers import ansible_environment
from tests.support.bench import of_runs

QUICK = ("hccl_image",)
ROLES = sorted(path.name for path in (PROJECT / "roles").iterdir())


def molecule_test(scenario, lab_folder):
    command = ["molecule", "test", "-s", scenario]
    environment = {**ansible_environment(), "NPUOPS_LAB": str(lab_folder)}
    done = subprocess.run(
        command, cwd=PROJECT, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr  # the failed task comes before the clean-up


@pytest.mark.parametrize(
    "role", [role if role in QUICK else pytest.param(role, marks=pytest.mark.slow) for role in ROLES]
)
def test_each_role_s_scenario_passes_and_leaves_a_running_lab_up(lab, role):
    try:
        molecule_test(role, lab.folder)
        assert of_runs(lab) == [] and lab.items("jobs") == []
    finally:
        remove_hosts(lab)


@pytest.mark.slow
def test_with_no_lab_running_a_scenario_starts_and_removes_its_own(tmp_path):
    instance = Instance(tmp_path / "lab")
    molecule_test("node_labels", instance.folder)
    assert not instance.folder.exists()
    assert engine().networks(filters={"label": f"{LABEL}={instance.name}"}) == []
