import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.ascend import ASCEND_JOB
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.bundle import bundle_from
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.mindcluster import require_schedulable
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.overlay import overlaid
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.pod_template import npus_of
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.rank_table import table_problem
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.volcano import VOLCANO_JOB
from ansible_collections.npuops.ascend.plugins.module_utils.verify.job import cards_of
from lab.standins.mindcluster.pods import fault_of

NPU = "huawei.com/Ascend910"


def built(kind=ASCEND_JOB, **options):
    usual = {"name": "train", "image": "a", "command": "run", "replicas": 2, "npus": 8, "hardware": "a2"}
    bundle = bundle_from(kind, kind.build(usual | options), None, None)
    require_schedulable(kind, bundle.job)
    return bundle


@pytest.mark.parametrize(
    ("options", "roles"),
    [
        ({"framework": "pytorch"}, [("Master", 1, 8), ("Worker", 1, 8)]),
        ({"framework": "tensorflow", "replicas": 1}, [("Chief", 1, 8)]),
        ({"framework": "mindspore"}, [("Scheduler", 1, 0), ("Worker", 2, 8)]),
        ({"framework": "mindspore", "replicas": 1, "npus": 1}, [("Worker", 1, 1)]),
    ],
)
def test_each_framework_gets_its_replica_types(options, roles):
    bundle = built(**options)
    job, (table,) = bundle.job, bundle.related
    assert [(r.name, r.replicas, npus_of(r.template["spec"]).get(NPU, 0)) for r in ASCEND_JOB.roles(job)] == roles
    assert fault_of(job) is None
    assert job["spec"]["runPolicy"] == {
        "cleanPodPolicy": "Running",
        "schedulingPolicy": {"minAvailable": sum(role[1] for role in roles), "queue": "default"},
    }
    assert table["metadata"]["name"] == "rings-config-train"
    assert {one["metadata"]["labels"]["ring-controller.atlas"] for one in (job, table)} == {"ascend-910b"}


def test_a_volcano_job_takes_the_same_options():
    assert not built(VOLCANO_JOB).related
    bundle = built(VOLCANO_JOB, framework="pytorch")
    assert bundle.related and bundle.job["spec"]["policies"] == [{"event": "PodFailed", "action": "TerminateJob"}]
    job = built(VOLCANO_JOB, framework="pytorch", fault_scheduling="force", fault_retries=2).job
    assert {"fault-scheduling": "force", "fault-retry-times": "2"}.items() <= job["metadata"]["labels"].items()
    assert job["spec"]["maxRetry"] == 3 and VOLCANO_JOB.survives_failed_pods(job)


@pytest.mark.parametrize("kind", [ASCEND_JOB, VOLCANO_JOB])
@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"hardware": "910", "npus": 3}, "1, 2, 4, 8"),
        ({"hardware": "a2-16", "npus": 9}, "8, 10, 12, 14, 16"),
        ({"hardware": "a3", "npus": 1}, "several pods 2, 4"),
        ({"hardware": "a3-super-pod", "npus": 8}, "several pods 16"),
        ({"hardware": "a3-super-pod", "npus": 16, "replicas": 4, "sp_block": 48}, "16, 32, 64"),
    ],
)
def test_counts_that_would_stay_pending_are_refused(kind, options, told):
    with pytest.raises(InputError, match=told):
        built(kind, framework="pytorch", **options)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ('"pytorch"', '"jax"', "label framework"),
        ('"Master"', '"master"', "Master and Worker only"),
        ('"Master": {"replicas": 1', '"Master": {"replicas": 2', "exactly 1"),
        ('"name": "ascend"', '"name": "main"', "container named ascend"),
        ('"AllWorkers"', '"Any"', "successPolicy"),
        ('"minAvailable": 2', '"minAvailable": 3', "Lower it"),
        ('"name": "train"', f'"name": "{"t" * 60}"', "within 63"),
    ],
)
def test_what_the_operator_would_ignore_is_refused(old, new, told):
    with pytest.raises(InputError, match=told):
        bundle_from(ASCEND_JOB, [json.loads(json.dumps(built().job).replace(old, new))], None, None)


def test_an_overlay_merges_by_name_and_null_removes():
    base = {"spec": {"hostNetwork": True, "containers": [{"name": "a", "env": [{"name": "X", "value": "1"}]}]}}
    own = {"spec": {"hostNetwork": None, "containers": [{"env": [{"name": "X", "valueFrom": {}}]}, {"name": "b"}]}}
    containers = [{"name": "a", "env": [{"name": "X", "valueFrom": {}}]}, {"name": "b"}]
    assert overlaid(base, own) == {"spec": {"containers": containers}}


def pod_with_table():
    devices = [{"device_id": str(card), "device_ip": f"10.0.0.{card}"} for card in (0, 1)]
    notes = {"atlas.kubectl.kubernetes.io/ascend-910-configuration": json.dumps({"devices": devices})}
    spec = {"containers": [{"resources": {"limits": {NPU: "2"}}}]}
    pod = {"metadata": {"name": "p", "annotations": notes}, "spec": spec, "status": {"podIP": "10.1.0.1"}}
    server = {"container_ip": "10.1.0.1", "device": [each | {"rank_id": each["device_id"]} for each in devices]}
    return pod, json.dumps({"status": "completed", "server_count": "1", "server_list": [server]}, indent=1)


def test_a_table_reads_the_same_with_a_bom_and_crlf():
    pod, table = pod_with_table()
    assert table_problem(table, [pod]) is None
    assert table_problem("\ufeff" + table.replace("\n", "\r\n\r\n"), [pod]) is None


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("completed", "initializing", "initializing"),
        ('"server_count": "1"', '"server_count": "2"', "server_count"),
        ('"rank_id": "1"', '"rank_id": "5"', "lacks rank 1"),
        ("10.0.0.1", "10.0.0.0", "twice"),
        ("10.0.0.1", "10.0.0.9", "cards of p"),
        ("10.1.0.1", "10.1.0.2", "no pod's address"),
    ],
)
def test_an_inconsistent_table_is_named(old, new, told):
    pod, table = pod_with_table()
    assert told in table_problem(table.replace(old, new), [pod])


KEYS = st.sampled_from(["server_list", "server_count", "device", "rank_id", "device_ip", "container_ip"])
VALUES = st.recursive(st.none() | st.integers() | st.text(max_size=3), lambda v: st.lists(v) | st.dictionaries(KEYS, v))


@given(st.text() | st.dictionaries(KEYS, VALUES).map(lambda table: json.dumps(table | {"status": "completed"})))
def test_no_text_passes_for_a_table_or_raises(text):
    assert table_problem(text, [pod_with_table()[0]])


@given(st.lists(st.integers(0, 63), unique=True))
def test_cards_read_the_same_in_any_order(cards):
    notes = {"huawei.com/AscendReal": ",".join(f"Ascend910-{card}" for card in cards)}
    assert cards_of({"metadata": {"annotations": notes}, "spec": {}}) == sorted(cards)


@pytest.mark.parametrize("kind", [ASCEND_JOB, VOLCANO_JOB])
def test_a_renamed_manifest_takes_its_rank_table_along(kind):
    written = built(kind, framework="pytorch")
    renamed = bundle_from(kind, [*written.related, written.job], "other", None)
    assert renamed.related[0]["metadata"]["name"] == "rings-config-other"
    assert "rings-config-train" not in json.dumps(renamed.job) and "rings-config-other" in json.dumps(
        renamed.job["spec"]
    )
