import re

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.npu.masking import Masker


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("ipaddr:10.1.2.3\nnetmask:255.255.0.0", "ipaddr:198.18.0.1\nnetmask:255.255.0.0"),
        ("gateway:10.0.0.1, a=10.0.0.2 b=10.0.0.1.", "gateway:198.18.0.1, a=198.18.0.2 b=198.18.0.1."),
        ("\tMAC: a4:17:8b:01:02:0f or a417-8b01-020f", "\tMAC: 00:00:00:00:00:00 or 0000-0000-0000"),
        ("IPv6: fd00:12::5", "IPv6: 2001:db8::1"),
        ("ipaddr:fd00:12::5 via fd00:12::1.", "ipaddr:2001:db8::1 via 2001:db8::2."),
        ("Serial Number  : 21023B", "Serial Number  : XXXXXX"),
        ("System Name TLV\n\tbj-leaf-7\nEnd", "System Name TLV\n\tXXXXXXXXX\nEnd"),
    ],
)
def test_what_identifies_a_site_is_replaced(text, masked):
    assert Masker().mask(text) == masked


@pytest.mark.parametrize(
    "text", ["| npu-smi 24.1.0.1   Version: 24.1.0.1 |", "7.1.0.6.220", "| 0000:C1:00.0 |", "at 12:30:45"]
)
def test_versions_bus_ids_and_times_stay(text):
    assert Masker().mask(text) == text


def test_no_address_of_a_sample_survives_and_tables_are_untouched(shared):
    for sample in (shared / "samples/hccn_tool").glob("*.txt"):
        assert not re.search(r"\b10\.\d+\.\d+\.\d+", Masker().mask(sample.read_text())), sample.name
    for sample in (shared / "samples/npu-smi").glob("info-*.txt"):
        assert Masker().mask(sample.read_text()) == sample.read_text(), sample.name
