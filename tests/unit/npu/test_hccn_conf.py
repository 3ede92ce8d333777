import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.npu.hccn import parse_hccn_conf


@pytest.mark.parametrize("written", ["10.1.0.1", "10.1.0.1  # checked", '"10.1.0.1"', " '10.1.0.1' #"])
def test_an_address_as_people_write_it(written):
    assert parse_hccn_conf(f"address_0={written}\n") == {0: {"address": "10.1.0.1"}}
