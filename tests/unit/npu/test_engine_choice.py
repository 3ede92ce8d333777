from unittest.mock import Mock

import pytest
from requests.exceptions import InvalidURL

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import NpuOpsError
from ansible_collections.npuops.ascend.plugins.module_utils.docker import by_command, connect


@pytest.fixture
def options(monkeypatch, tmp_path):
    """For a host that has a docker command, and no engine."""
    (tmp_path / "docker").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return {"docker_host": f"unix://{tmp_path}/none"}


def test_without_the_sdk_the_command_is_used(monkeypatch, options):
    monkeypatch.setattr(connect, "HAS_SDK", False)
    assert isinstance(connect.connect(options), by_command.CommandEngine)


@pytest.mark.parametrize("error", [InvalidURL, TypeError])
def test_an_sdk_that_cannot_send_gives_way_to_the_command(monkeypatch, options, error):
    monkeypatch.setattr("docker.APIClient.send", Mock(side_effect=error("in any words")))
    assert isinstance(connect.connect(options), by_command.CommandEngine)


def test_an_engine_that_is_down_is_not_taken_for_a_broken_sdk(options):
    with pytest.raises(NpuOpsError, match="does not answer"):
        connect.connect(options)
