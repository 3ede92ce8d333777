"""What the real Volcano wrote, replayed. The recordings hold no nodes, so each case says what they were."""

import json

import pytest
import yaml

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.bundle import bundle_from
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.restarts import job_restarts
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.volcano import VOLCANO_JOB
from tests.support.stalled_jobs import NPU, Cluster, admitted, holder, node

NEVER, TURN, WAITS = "stops even with wait_for_npus", "stops without wait_for_npus", "waits"
WAITING = {
    "v1.7-gang-too-big": (NEVER, "The cluster has 16 NPUs, and 20 are needed"),
    "v1.7-npus-busy": (TURN, "held by default/hog-1"),
    "v1.7-queue-too-small": (NEVER, "Queue small allows 4 NPUs, and 8 are needed"),
    "v1.7-queue-full": (WAITS, "Queue small is full: 4 of 4 NPUs in use"),
    "v1.7-queue-cpu-too-small": (NEVER, "Queue cpu allows 2 CPUs, and 4 are needed"),
    "v1.7-scaled-past-queue": (NEVER, "Queue small allows 4 NPUs, and 8 are needed"),
    "v1.7-cpu-too-big-for-a-node": (NEVER, "No node has 200 CPUs"),
    "v1.7-memory-too-big-for-cluster": (NEVER, "The cluster has 6Ti of memory, and 16Ti are needed"),
    "v1.7-selector": (NEVER, "No node has the labels pool=none"),
    "v1.7-anti-affinity": (NEVER, "anti-affinity allows one pod a node, and there are only 4 nodes for 5 pods"),
    "v1.7-taint-and-cordon": (TURN, "node-3 is cordoned, node-4 is tainted repair"),
    "v1.7-missing-pvc": (NEVER, "The claim nope does not exist"),
    "v1.7-resource-quota": (NEVER, "quota q allows 1 pod"),
    "v1.7-scheduler-down": (NEVER, "scheduler is not running"),
    "v1.7-controller-down": (NEVER, "controller is running"),
    "v1.7-stuck-job": (NEVER, "may reserve 16 NPUs"),
    "v1.7-bench-behind-stuck-job": (WAITS, "The queued job default/typo reserves 16 NPUs"),
    "v1.7-bench-queue-too-small": (WAITS, "Queue half allows 8 NPUs, and 16 are needed"),
    "v1.7-bench-node-takes-no-pod": (WAITS, "node-2 is at its limit of pods"),
    "v1.7-behind-inqueue-job": (WAITS, "The queued job default/sh2 reserves 8 NPUs, with 8 free"),
    "v1.7-suspended": (NEVER, "It is suspended"),
    "mindcluster-7.3-no-accelerator-type": (NEVER, "accelerator-type: module-910b-8"),
    "mindcluster-7.3-invalid-npu-count": (NEVER, "3 NPUs a pod is not allowed"),
    "mindcluster-7.3-selector": (NEVER, "No node has the labels pool=none"),
    "mindcluster-7.3-cpu-too-big-for-a-node": (NEVER, "No node has 200 CPUs"),
    "mindcluster-7.3-gang-too-big": (NEVER, "The cluster has 32 NPUs, and 40 are needed"),
    "mindcluster-7.3-queue-too-small": (NEVER, "Queue small allows 8 NPUs, and 16 are needed"),
    "mindcluster-7.3-plugin-hcclrank": (NEVER, "this Volcano has no job plugin hcclrank"),
    "mindcluster-7.3-stuck-job": (NEVER, "No node has the labels pool=none"),
    "mindcluster-7.3-bench-node-takes-no-pod": (WAITS, "node-2 is at its limit of pods"),
    "mindcluster-7.3-bench-queue-too-small": (WAITS, "Queue half allows 16 NPUs, and 32 are needed"),
    "mindcluster-7.3-bench-no-device-info": (WAITS, f"node-2 is without a list of {NPU} cards from its device plugin"),
}
FAILED = {
    "v1.7-failed": "exited with code 3",
    "v1.7-terminated": "term-worker-1 on node-1: container main exited with code 3",
    "v1.7-retries-used-up": "after 3 starts, so 2 restarts",
    "v1.7-restart-task": "RestartTask restarted nothing",
    "mindcluster-7.3-restart-pod": "RestartPod restarted nothing",
}
WELL = {  # with the number of restarts
    **dict.fromkeys(("v1.7-running", "v1.7-plugin-mpi", "v1.7-plugin-pytorch", "v1.7-completed", "v1.7-resumed"), 0),
    **dict.fromkeys(("v1.7-queue-closed-after-submit", "v1.7-bench-healthy", "mindcluster-7.3-bench-healthy"), 0),
    **dict.fromkeys(("mindcluster-7.3-ranks-with-env-plugin", "mindcluster-7.3-ranks-without-env-plugin"), 0),
    **dict.fromkeys(("v1.7-restarted-once", "v1.7-evicted"), 1),
}
BESIDE = {
    "v1.7-npus-busy": {"pods": [holder(f"hog-{at}", f"node-{at}", {NPU: 4}) for at in (1, 2, 3)]},
    "v1.7-bench-behind-stuck-job": {"podgroups": [admitted("typo", 16)]},
    "v1.7-behind-inqueue-job": {
        "pods": [holder(f"sh1-{at}", f"node-{at}", {NPU: 4}) for at in (1, 2)],
        "podgroups": [admitted("sh2", 8)],
    },
}


def recorded(shared, name, **options):
    case = json.loads((shared / f"cases/volcano/{name}.json").read_text())
    selector = case["job"]["spec"]["tasks"][0]["template"]["spec"].get("nodeSelector", {})
    labels = {"accelerator-type": "module-910b-8", **{key: selector[key] for key in selector if "bench" in key}}
    nodes = [node(f"node-{at}", 4 if name.startswith("v1.7") else 8, labels) for at in (1, 2, 3, 4)]
    if name == "v1.7-taint-and-cordon":
        nodes[2]["spec"] = {"unschedulable": True}
        nodes[3]["spec"] = {"taints": [{"key": "repair", "effect": "NoSchedule"}]}
    beside = BESIDE.get(name, {})
    groups = [case["podgroup"]] if case.get("podgroup") else []
    for group in groups:
        group["metadata"]["namespace"] = "default"
    objects = {"pods": case["pods"] + beside.get("pods", []), "podgroups": groups + beside.get("podgroups", [])}
    return Cluster(case["job"], nodes=nodes, queues=[case["queue"]], events=case["events"], **objects, **options)


def test_no_recording_is_left_out(shared):
    names = {path.stem for path in (shared / "cases/volcano").glob("*.json")} - {"mindcluster-7.3-npu-counts"}
    assert names == {*WAITING, *FAILED, *WELL}


@pytest.mark.parametrize("name", WAITING)
def test_a_waiting_job_gets_its_cause(shared, name):
    (outlook, told), cluster = WAITING[name], recorded(shared, name)
    assert told in cluster.explained()
    assert bool(cluster.stops(waited=30)) == (outlook == NEVER)
    assert told in cluster.stops(False, 30) if outlook != WAITS else not cluster.stops(False, 30)


@pytest.mark.parametrize("name", WAITING)
@pytest.mark.parametrize("forbidden", [["nodes"], ["nodes", "pods", "queues", "podgroups", "events"]])
def test_with_fewer_rights_no_job_is_given_up_wrongly_and_no_boilerplate_shows(shared, name, forbidden):
    cluster = recorded(shared, name, forbidden=forbidden)
    assert WAITING[name][0] == NEVER or not cluster.stops(waited=30)
    assert not any(text in cluster.explained() for text in ("tasks in gang", "search keywords", "possibly", "v1."))


@pytest.mark.parametrize("name", FAILED)
def test_a_failed_job_gets_its_cause(shared, name):
    assert FAILED[name] in recorded(shared, name).explained()


@pytest.mark.parametrize("name", WELL)
def test_a_job_that_is_well_has_no_problem(shared, name):
    view = recorded(shared, name).view
    assert (view.ready, job_restarts(view.job)) == (True, WELL[name])
    if "ranks" in name:
        assert [pod["rank"] for pod in view.summaries()] == ([3, 2, 1, 0] if "without" in name else [0, 1, 2, 3])


def loaded(job, objects):
    by_plural = {}
    for one in objects:
        one.setdefault("metadata", {}).setdefault("uid", "from-the-server")
        by_plural.setdefault(f"{one['kind'].lower()}s", []).append(one)
    return Cluster(job, **by_plural)


def test_queued_or_refused(shared):
    objects = json.loads((shared / "cases/sites/queued-or-refused.json").read_text())["objects"]
    waiting, three = (loaded(job, objects) for job in objects if job["kind"] == "Job")
    assert waiting.stops() is None
    assert "Too few free NPUs" in waiting.stops(False) and "default/other-team" in waiting.explained()
    for told in (three.stops(), three.explained()):
        assert "The scheduler refuses it" in told and "req npu num should small than 8" in told


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("pending-claim-missing", "The claim corpus does not exist"),
        ("pending-no-accelerator-type", "accelerator-type: module-910b-8"),
        ("pending-queue-too-small", "Queue research allows 8 NPUs, and 16 are needed"),
    ],
)
def test_a_pending_job_stops_early(shared, name, told):
    folder = shared / "cases/tools" / name
    job = bundle_from(VOLCANO_JOB, [yaml.safe_load((folder / "job.yml").read_text())], None, None).job
    job["metadata"]["uid"], job["status"] = "u1", {"state": {"phase": "Pending"}}
    assert told in loaded(job, json.loads((folder / "cluster.json").read_text())["items"]).stops()


def test_generate_name(shared):
    job = yaml.safe_load((shared / "cases/tools/job-generate-name/job.yml").read_text())
    with pytest.raises(InputError, match=r"generateName.*rerun needs a fixed name"):
        bundle_from(VOLCANO_JOB, [job], None, None)
