import json

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.npu.device_plugin import faults_in, port_addresses

RESOURCE = "huawei.com/Ascend910"
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=8) | st.just("Ascend910-1"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["npu_name", "IP", "Ascend910-0"]), inner)
    ),
)


def config_map(**lists):
    listed = {f"{RESOURCE}-{suffix}": value for suffix, value in lists.items()}
    return {"data": {"DeviceInfoCfg": json.dumps({"DeviceInfo": {"DeviceList": listed}})}}


def test_each_card_is_listed_once_with_what_is_known_of_it():
    detail = {
        "npu_name": "Ascend910-3",
        "fault_type": "CardUnhealthy",
        "fault_level": "SeparateNPU",
        "fault_code": "80E0",
    }
    found = faults_in(
        config_map(Fault=json.dumps([detail]), Unhealthy="Ascend910-3", NetworkUnhealthy="Ascend910-10"), RESOURCE
    )
    assert [(fault["npu"], fault["type"], fault["code"]) for fault in found] == [
        (3, "CardUnhealthy", "80E0"),
        (10, "CardNetworkUnhealthy", None),
    ]


def test_an_unreadable_list_is_not_an_empty_one():
    assert faults_in(config_map(Fault="null", Unhealthy=""), RESOURCE) == []
    assert faults_in(config_map(Fault="[{"), RESOURCE) is None
    assert faults_in({"data": {"DeviceInfoCfg": "{"}}, RESOURCE) is None


@given(JSON)
def test_any_json_is_read_or_called_unreadable(value):
    faults = faults_in(config_map(Fault=json.dumps(value), Unhealthy=value), RESOURCE)
    assert all(isinstance(fault["npu"], int) for fault in faults or [])
    assert all(isinstance(card, int) for card in port_addresses({"baseDeviceInfos": json.dumps(value)}))
