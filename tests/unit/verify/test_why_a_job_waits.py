import json

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.ascend import ASCEND_JOB
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.pod_template import one_pod_per_node
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.volcano import VOLCANO_JOB
from ansible_collections.npuops.ascend.plugins.module_utils.nodes.node import NpuNode
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.jobs.evidence import EvidenceReader
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.jobs.prerequisites import require_room_in_queue
from ansible_collections.npuops.ascend.plugins.plugin_utils.launchers import gang_wait
from ansible_collections.npuops.ascend.plugins.plugin_utils.launchers.gang import Gang
from tests.support.stalled_jobs import GANG, NPU, Cluster, admitted, condition, event, holder, node, stalled

A2 = {"accelerator-type": "module-910b-8"}
POOL = {"nodeSelector": {"pool": "gone"}}
CLAIM = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "corpus"}}]}
IN_ZONE = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x"]}]}]}
OVERUSED = [event("group", "Unschedulable", "resource in cluster is overused", "Normal")]
QUOTA = (
    'Error creating pods: [failed to create pod p, err: &errors.StatusError{ErrStatus:v1.Status{Status:"Failure", '
    'Message:"pods \\"p\\" is forbidden: %s", Reason:"Forbidden", Code:403}}]'
)
BAD_COUNT = "job<default/sft-job>-task<sft-worker-0> req npu num<5> is invalid"
NEW_BAD_COUNT = (
    "InvalidResourceRequest: expected: job<default/sft-job> req npu num should small than 8, and not in "
    "map[3:{} 5:{}], actual: task<worker> req npu: 5, "
)


def capped(limits, **allocated):
    return {"spec": {"capability": limits}, "status": {"state": "Open", "allocated": {NPU: allocated.get("npus", 0)}}}


def checked(count, text):
    return f"{count} node check failed. for details,log by search keywords <{text}> in volcano's log"


def unavailable(*reasons, **when):
    message = f"all nodes are unavailable: {', '.join(reasons)}."
    return condition(message, message, **when)


def other_type(name):
    return checked(1, f"checkNodeNPUByTask : check Node {name} label [accelerator-type] Failed, value is module-910b-8")


def listed(text, nodes):
    return condition(f" Reason: {text}, such as: [{nodes}]...", "NodePredicateFailed")


def refused_pods(message):
    return {"phase": "Pending", "events": [event("job", "FailedCreate", QUOTA % message)]}


TYPED = {"nodes": [node("a", labels=A2), node("b", labels=A2)], "says": [unavailable(other_type("a"), other_type("b"))]}
BEYOND_CURE = [
    ({"queue": capped({NPU: 8})}, "Queue team allows 8 NPUs, and 16 are needed."),
    ({"queue": capped({NPU: 8}), "placed": ["a"], "phase": "Unknown"}, "Queue team allows 8 NPUs, and 16 are"),
    ({"queue": capped({"cpu": "1500m"}), "asks": {"cpu": 1}}, "Queue team allows 1.5 CPUs, and 2 are needed."),
    ({"queue": capped({"memory": "1Gi"}), "asks": {"memory": "1Gi"}}, "allows 1Gi of memory, and 2Gi are needed."),
    ({"queue": {"status": {"state": "Closing"}}, "phase": "Pending"}, "Queue team is closing"),
    ({"queues": [], "phase": None}, "Queue team does not exist."),
    ({"replicas": 3, "phase": "Pending"}, "The cluster has 16 NPUs, and 24 are needed."),
    ({"replicas": 3, "asks": {NPU: 5}}, "room for 2 pods of 5 NPUs when empty, and 3 are needed."),
    ({"replicas": 1, "asks": {"cpu": 200}}, "No node has 200 CPUs for a pod: the largest has 192."),
    ({"asks": {"memory": "2Ti"}}, "The cluster has 3Ti of memory, and 4Ti are needed."),
    ({"asks": {"huawei.com/Ascend310P": 1}}, "The cluster has no huawei.com/Ascend310P."),
    ({"pod": POOL}, "No node has the labels pool=gone."),
    ({"pod": POOL, **TYPED}, "No node has the labels pool=gone."),
    ({"pod": POOL}, "Volcano may reserve 16 NPUs for it and block other jobs."),
    (
        {"pod": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": IN_ZONE}}}},
        "node affinity asks for (zone In x)",
    ),
    (
        {"replicas": 3, "asks": {NPU: 1}, "pod": {"affinity": one_pod_per_node({"volcano.sh/job-name": "sft"})}},
        "one pod a node, and there are only 2 nodes for 3 pods.",
    ),
    ({"pod": CLAIM}, "The claim corpus does not exist in namespace default."),
    ({**TYPED, "pod_says": None}, "Add `accelerator-type: module-910b-8` to the pods' nodeSelector."),
    (
        {
            "nodes": [node("a", labels=A2), node("b", labels=A2), node("cpu", 0)],
            "pod_says": f"0/3 nodes are unavailable: 1 Insufficient {NPU}, {other_type('a')}, {other_type('b')}.",
        },
        "Add `accelerator-type: module-910b-8`",
    ),
    (
        {
            "nodes": [node("a", 16), node("b", 16)],
            "says": [listed(f"node npu top<[{' '.join(map(str, range(16)))}]> is invalid", "a b")],
        },
        "are for smaller nodes than a, b with 16 NPUs",
    ),
    (
        {"says": [listed(f"node {name} is not super-pod node or superPodID is not set", name) for name in "a"]},
        "there is no superPodID on a.",
    ),
    ({"says": [condition(BAD_COUNT, BAD_COUNT)], "pod": POOL}, "5 NPUs a pod is not allowed (req npu num<5> is"),
    ({"says": [condition(NEW_BAD_COUNT, "JobValidateFailed")]}, "refuses it: 5 NPUs a pod is not allowed (req npu"),
    ({"says": [condition("InvalidArgument: sp-block(0) is invalid", "JobValidateFailed")]}, "invalid. Set sp-block"),
    ({"says": [condition("InvalidArgument: something new", "JobValidateFailed")]}, "refuses it: something new."),
    ({"pod_says": f"{GANG}. Origin reason is: {BAD_COUNT}"}, "5 NPUs a pod is not allowed"),
    (
        refused_pods("exceeded quota: q, requested: limits.cpu=4, used: limits.cpu=6, limited: limits.cpu=8"),
        "the namespace's quota q allows 8 CPUs, with 6 in use and 4 more asked for.",
    ),
    (refused_pods('violates PodSecurity \\"baseline\\"'), 'pods "p" is forbidden: violates PodSecurity "baseline".'),
    (
        {"phase": "Pending", "events": [event("job", "PluginError", "err: failed to get plugin ray")]},
        "this Volcano has no job plugin ray.",
    ),
    # For a user who is confined to a namespace.
    (
        {"pod": POOL, "forbidden": ["nodes"], "says": [unavailable("2 node(s) didn't match Pod's node selector")]},
        "No node has the labels pool=gone.",
    ),
    ({"pod": POOL, "forbidden": ["nodes"], **TYPED}, "First check that a node has the labels pool=gone."),
    (
        {
            "pod": CLAIM,
            "forbidden": ["persistentvolumeclaims"],
            "pod_says": 'persistentvolumeclaim "corpus" not found',
        },
        "The claim corpus does not exist",
    ),
]
QUEUED = condition("require npu num is 16, but cluster npu num is 8", "JobEnqueueFailed")
BUSY = [holder("theirs", "a", {NPU: 8})]


def published(name, **data):
    return {"metadata": {"name": name}, "data": {key: json.dumps(value) for key, value in data.items()}}


SWITCH = published("mindx-dl-deviceinfo-a", SwitchInfoCfg={"NodeStatus": "UnHealthy"})
NODED = published("mindx-dl-nodeinfo-b", NodeInfo={"NodeInfo": {"NodeStatus": "PreSeparate"}})
UNHEALTHY = [unavailable(checked(1, "node is unhealthy"), "1 node(s) resource fit failed")]
TOO_FEW_NPUS = [
    ({"says": UNHEALTHY, "configmaps": [SWITCH]}, "a has a fault in its HCCS switch (UnHealthy)"),
    (
        {"says": [condition("not enough node", "BatchOrderFailed")], "configmaps": [NODED]},
        "b has a fault in its server",
    ),
    (
        {
            "asks": {"huawei.com/our-npu": 8},
            "nodes": [node(name, **{"huawei.com/our-npu": "8"}) for name in "ab"],
            "holders": [holder("theirs", "a", {"huawei.com/our-npu": 1})],
        },
        "a 7 of 8 (held by default/theirs)",
    ),
    (
        {"holders": BUSY, "phase": "Pending", "says": [QUEUED]},
        "8 are free: b 8 of 8, a 0 of 8 (held by default/theirs)",
    ),
    ({"phase": "Pending", "says": [QUEUED], "forbidden": ["nodes"]}, "16 are needed and the scheduler counts 8 free."),
    ({"nodes": [node("a", spec={"unschedulable": True}), node("b")]}, "a is cordoned"),
    ({"nodes": [node("a", spec={"taints": [{"key": "x", "effect": "NoSchedule"}]}), node("b")]}, "a is tainted x"),
    ({"nodes": [node("a", **{NPU: "7"}), node("b")]}, "a 7 of 8"),
    (
        {
            "replicas": 1,
            "holders": BUSY,
            "nodes": [node("a"), node("b", labels=A2, **{NPU: "0"})],
            "says": [unavailable(other_type("b"), "1 node(s) resource fit failed")],
        },
        "held by default/theirs",
    ),
]
RELAXED = {"least": 1, "placed": ["a"], "phase": "Running", "pod_says": None}
SCHEDULED = condition("", "tasks in gang are ready to be scheduled", "later", 50, "Scheduled")
POD_LIMIT = unavailable("1 node(s) pod number exceeded", "1 node(s) resource fit failed")
MAY_PASS = [
    ({"phase": "Pending", "configmaps": [SWITCH]}, "The device plugin has published no list of cards for b,"),
    ({"says": UNHEALTHY, "forbidden": ["configmaps"]}, "NodeD reports. Permission to read configmaps would tell"),
    ({"queue": capped({NPU: 16}, npus=8), "phase": "Pending"}, "Queue team is full: 8 of 16 NPUs in use"),
    (
        {"queue": capped({NPU: 16}), "phase": "Pending", "groups": [admitted("ahead", 4, "team")]},
        "4 reserved by the queued job default/ahead",
    ),
    ({"phase": "Pending", "events": OVERUSED, "groups": [admitted("typo", 8)]}, "job default/typo reserves 8 NPUs"),
    ({"phase": "Pending", "groups": [admitted("typo", 8)]}, "has not admitted it to queue team"),
    ({**RELAXED, "queue": capped({NPU: 8}, npus=8)}, "Queue team allows 8 NPUs, and 16 are needed."),
    ({**RELAXED, "pod_says": "all nodes are unavailable", "forbidden": ["queues"]}, "queue team has used up"),
    ({**RELAXED, "says": [POD_LIMIT, SCHEDULED]}, "b is at its limit of pods."),
    ({**RELAXED, "nodes": [node("a"), node("b", pods="0")]}, "b is at its limit of 0 pods."),
    (
        {"says": [unavailable(checked(2, f"not has(or not same) {NPU}"))]},
        f"a, b are each without a list of {NPU} cards",
    ),
    ({"says": [listed("node is unhealthy", "b")]}, "b is unhealthy to the scheduler, for a fault of its switch or"),
    ({"asks": {"cpu": 100}, "holders": [holder("web", "a", {"cpu": 150})]}, "a has only 42 CPUs free"),
    ({"says": [condition("select super pod failed, required 1, total 0", "BatchOrderFailed")]}, "in one super-pod"),
    ({"says": [condition("not enough node", "BatchOrderFailed")]}, "a free node for each of its 2 pods"),
    ({"pod_says": "something new"}, "The scheduler says: something new."),
    ({"asks": {"example.com/slice-memory": 4}}, "The scheduler gives no cause."),
    ({"queue": capped({"cpu": "0"}), "asks": {"cpu": 1}}, "The scheduler gives no cause."),
    ({"pod": CLAIM, "persistentvolumeclaims": [{"metadata": {"name": "corpus"}}]}, "The scheduler gives no cause."),
    ({"forbidden": ["podgroups", "queues", "nodes"]}, "Permission to read podgroups, queues, nodes would tell more."),
    # What once held, and what passes by itself.
    ({"says": [QUEUED]}, "The scheduler gives no cause."),
    ({"says": [condition(NEW_BAD_COUNT, "JobValidateFailed", "before", 10)]}, "The scheduler gives no cause."),
    ({"says": [condition("NotEnoughPod: req: 2, actual: 1", "JobValidateFailed")]}, "The scheduler gives no cause."),
    ({"events": [event("job", "FailedCreate", "exceeded quota")]}, "The scheduler gives no cause."),
    (
        {"phase": "Pending", "events": [event("job", "PodGroupError", "the object has been modified")]},
        "has not admitted it",
    ),
]


@pytest.mark.parametrize(("case", "told"), BEYOND_CURE)
def test_what_waiting_cannot_cure_stops_at_once(case, told):
    cluster = stalled(**case)
    for answer in (cluster.stops(wait_for_npus=True), cluster.stops(wait_for_npus=False), cluster.explained()):
        assert told in answer
        assert not any(noise in answer for noise in ("wait_for_npus", "tasks in gang", "keywords", "StatusError"))


@pytest.mark.parametrize(("case", "told"), TOO_FEW_NPUS)
def test_too_few_free_npus_stop_only_a_job_that_would_not_wait(case, told):
    cluster = stalled(**case)
    assert cluster.stops(wait_for_npus=True) is None
    assert "pods" not in cluster.requests
    assert told in cluster.explained() and "refuses" not in cluster.explained()
    assert told in cluster.stops(wait_for_npus=False) and "set wait_for_npus" in cluster.stops(wait_for_npus=False)


@pytest.mark.parametrize(("case", "told"), MAY_PASS)
def test_what_may_pass_is_explained_and_waited_for(case, told):
    cluster = stalled(**case)
    assert cluster.stops(wait_for_npus=False, waited=600) is None
    assert told in cluster.explained()


def test_a_silent_scheduler_or_controller_gets_time_to_react():
    scheduler_down, controller_down = stalled(phase=None), stalled(phase=None, podgroups=[])
    del controller_down.job["status"]
    for cluster, told in ((scheduler_down, "scheduler is not running"), (controller_down, "controller is running")):
        assert cluster.stops(waited=3) is None
        assert told in cluster.stops(waited=30) and told in cluster.explained()


def test_a_gang_that_may_start_with_one_task_is_not_too_big():
    cluster = stalled(phase="Pending")
    spec = cluster.job["spec"]
    spec["tasks"].append({**spec["tasks"][0], "name": "other"})
    assert cluster.stops() is None
    spec["minAvailable"] = 4
    assert "The cluster has 16 NPUs, and 32 are needed" in cluster.stops()


def test_an_ascend_jobs_master_and_workers_count_together():
    *_related, job = ASCEND_JOB.build({"name": "sft", "image": "i", "npus": 8, "replicas": 3, "queue": "team"})
    job["metadata"].update(namespace="default", uid="job")
    cluster = Cluster(job, ASCEND_JOB, **stalled(phase="Pending").objects)
    assert "The cluster has 16 NPUs, and 24 are needed" in cluster.stops()


def test_many_jobs_cost_one_look_at_the_cluster():
    cluster = stalled(phase="Pending")
    reader = EvidenceReader(cluster)
    for _job in range(3):
        reader.evidence_on(cluster.view)
    assert [cluster.requests.count(plural) for plural in ("nodes", "pods", "queues")] == [1, 1, 1]


def benchmarked(cluster, names="ab"):
    """The seconds until the gang has settled, and why its nodes are left out."""
    nodes = [NpuNode.from_object(node(name)) for name in names]
    arrival = gang_wait.Arrival(Gang("run", 0, nodes, 8, "image"), cluster.job)
    waited = next(at for at in range(100) if gang_wait._has_settled(cluster, arrival, cluster.view, at))
    gang_wait._take_stock(cluster, arrival, cluster.view, 600)
    return waited, arrival.absent


def test_the_benchmark_names_a_small_queue_and_does_not_ask_for_less():
    cluster = stalled(queue=capped({NPU: 8}))
    with pytest.raises(InputError, match="Queue team allows 8 NPUs, and 32 are needed"):
        require_room_in_queue(cluster, VOLCANO_JOB, [cluster.job, cluster.job])
    waited, absent = benchmarked(cluster)
    assert waited == gang_wait.STALL_SECONDS and "patch" not in cluster.requests
    assert "Queue team allows 8 NPUs, and 16 are needed" in absent["a"] and "node" not in absent["a"]


def test_the_benchmark_names_the_node_that_only_the_pod_group_speaks_of():
    waited, absent = benchmarked(stalled(**RELAXED, says=[POD_LIMIT, SCHEDULED]))
    assert (waited, absent) == (2 * gang_wait.STALL_SECONDS, {"b": "It got no pod: b is at its limit of pods."})


def test_the_benchmark_gives_each_node_its_own_cause():
    said = unavailable("1 node(s) pod number exceeded", checked(1, f"not has(or not same) {NPU}"))
    nodes = [node("a"), node("b", pods="0"), node("c")]
    _waited, absent = benchmarked(stalled(3, **RELAXED, nodes=nodes, says=[said]), "abc")
    assert "b is at its limit of 0 pods" in absent["b"] and "c is without a list" in absent["c"]


def test_the_benchmark_asks_for_less_when_a_node_has_gone():
    cluster = stalled(nodes=[node("a")])
    benchmarked(cluster)
    assert "patch" in cluster.requests


def test_the_benchmark_names_the_queued_job_in_its_way():
    _waited, absent = benchmarked(stalled(phase="Pending", events=OVERUSED, groups=[admitted("typo", 16)]))
    assert "The queued job default/typo reserves 16 NPUs" in absent["b"]
