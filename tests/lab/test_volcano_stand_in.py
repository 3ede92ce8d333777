"""The stand-in against what the real Volcano and MindCluster's plugin do."""

import json

import pytest
import yaml

from lab.infra.cluster import ApiError

NPU = "huawei.com/Ascend910"
POLICY = "huawei.com/schedule_policy"


def submit(lab, name, replicas, npus, annotations=None, pod=None, **spec):
    container = {"name": "main", "image": "idle", "resources": {"limits": {NPU: npus}}}
    template = {"spec": {"containers": [container], "nodeSelector": {"pool": "x"}, **(pod or {})}}
    tasks = [{"name": "worker", "replicas": replicas, "template": template}]
    spec = {"queue": "default", "schedulerName": "volcano", "minAvailable": replicas, "tasks": tasks, **spec}
    metadata = {"name": name, "annotations": annotations or {}}
    lab.create("jobs", {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": metadata, "spec": spec})


def wait_for_text(lab, plural, text):
    lab.wait_for(lambda: text in json.dumps(lab.items(plural)), f"{text} in {plural}", 20)


def placed(lab, job, count):
    def bound():
        pods = lab.items("pods", labelSelector=f"volcano.sh/job-name={job}")
        return sum("nodeName" in pod["spec"] for pod in pods) == count and pods

    return lab.wait_for(bound, f"{count} pods of {job} to have a node", 20)


def add_a3_nodes(lab, super_pods):
    lab.add_nodes(super_pods, model="a3", npus=16, containerless=True, labels={"pool": "x", "accelerator-type": None})
    for name, number in super_pods.items():
        lab.patch("nodes", name, {"metadata": {"annotations": {"superPodID": str(number)}}})


@pytest.mark.parametrize("version", ["7.3", "26.1"])
def test_a_job_picks_the_plugins_rules(lab, version):
    lab.configure(volcano="mindcluster", mindcluster_version=version)
    add_a3_nodes(lab, {"a": 0, "b": 1, "c": 0, "d": -1})
    submit(lab, "bare", 1, 8)
    submit(lab, "wide", 3, 16, {"sp-block": "48"})
    wait_for_text(lab, "podgroups", "node npu top<[0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15]> is invalid")
    wait_for_text(lab, "podgroups", "select super pod failed, required 1, total 0")
    assert "npu top" not in json.dumps(lab.items("pods"))
    assert ("NodePredicateFailed" in json.dumps(lab.items("podgroups"))) == (version == "26.1")

    submit(lab, "pair", 2, 16, {"sp-block": "32"})
    pods = placed(lab, "pair", 2)
    assert {pod["spec"]["nodeName"] for pod in pods} == {"a", "c"}
    assert [pod["metadata"]["annotations"]["hccl/rankIndex"] for pod in pods] == ["1", "0"]
    submit(lab, "policy", 2, 16, {POLICY: "chip2-node16", "sp-block": "32"}, plugins={"env": []})
    assert [pod["metadata"]["annotations"]["hccl/rankIndex"] for pod in placed(lab, "policy", 2)] == ["0", "1"]


def test_a_switch_or_server_fault_keeps_pods_off_a_node(lab):
    lab.configure(volcano="mindcluster", mindcluster_version="26.1")
    add_a3_nodes(lab, {"a": 0, "b": 0, "c": 0})
    if not lab.get("namespaces", "mindx-dl"):
        lab.create("namespaces", {"metadata": {"name": "mindx-dl"}})
    lab.wait_for(lambda: lab.get("configmaps", "mindx-dl-deviceinfo-a", "kube-system"), "the list of devices")
    switch = {"SwitchInfoCfg": json.dumps({"NodeStatus": "UnHealthy"})}
    lab.patch("configmaps", "mindx-dl-deviceinfo-a", {"data": switch}, "kube-system")
    server = {"NodeInfo": json.dumps({"NodeInfo": {"NodeStatus": "PreSeparate"}})}
    lab.create("configmaps", {"metadata": {"name": "mindx-dl-nodeinfo-b", "namespace": "mindx-dl"}, "data": server})
    submit(lab, "gang", 2, 16, {POLICY: "chip2-node16"})
    submit(lab, "huge", 9, 16, {POLICY: "chip2-node16"})
    wait_for_text(lab, "podgroups", "Reason: node is unhealthy, such as: [a b]")
    wait_for_text(lab, "podgroups", "require npu num is 144, but cluster npu num is 64")


def test_volcano_1_7_limits_queues_and_reserves_for_admitted_jobs(lab):
    lab.configure(volcano_version="1.7")
    lab.add_nodes(["a", "b"], containerless=True, labels={"pool": "x"})
    queue = {"metadata": {"name": "small"}, "spec": {"capability": {NPU: 4}}}
    lab.create("queues", {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", **queue})
    wait_for_text(lab, "queues", '"allocated"')
    lab.wait_for(lambda: lab.get("queues", "small").get("status", {}).get("state"), "the queue to open")
    with pytest.raises(ApiError, match="unable to find job plugin: hcclrank"):
        submit(lab, "new", 1, 4, plugins={"hcclrank": []})

    submit(lab, "half", 2, 4, queue="small", minAvailable=1)
    assert "volcano.sh/task-index" not in placed(lab, "half", 1)[0]["metadata"]["labels"]
    wait_for_text(lab, "pods", '"all nodes are unavailable"')
    wait_for_text(lab, "queues", f'"{NPU}": "4"')
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "nope"}}
    submit(lab, "stuck", 5, 4, pod={"volumes": [claim]})
    wait_for_text(lab, "pods", "plugin NodeVolumeLimits predicates failed looking up PVC default/nope")
    submit(lab, "behind", 2, 4)
    wait_for_text(lab, "events", "resource in cluster is overused")


def test_a_folder_of_crds_may_hold_kinds_that_the_lab_does_not_know(lab, tmp_path):
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": "nodeinfo.volcano.sh",
        "scope": "Cluster",
        "names": {"plural": "numatopologies", "kind": "Numatopology"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    crd = {"metadata": {"name": "numatopologies.nodeinfo.volcano.sh"}, "spec": spec}
    (tmp_path / "numa.yaml").write_text(yaml.safe_dump(crd))
    lab.configure(crds=tmp_path)
    assert lab.api("GET", "/apis/nodeinfo.volcano.sh/v1alpha1/numatopologies")["items"] == []


@pytest.mark.parametrize(("version", "phase", "retries"), [("1.7", "Failed", None), ("1.15", "Completed", 1)])
def test_only_a_new_volcano_restarts_a_task(lab, version, phase, retries):
    lab.configure(volcano_version=version)
    container = {"name": "main", "image": lab.image, "command": ["sh", "-c", "! mkdir /shared/tried"]}
    container["volumeMounts"] = [{"name": "shared", "mountPath": "/shared"}]
    volume = {"name": "shared", "hostPath": {"path": "/mnt/shared"}}
    pod = {"containers": [container], "volumes": [volume], "nodeSelector": {}, "restartPolicy": "Never"}
    submit(lab, "flaky", 1, 0, pod=pod, policies=[{"event": "PodFailed", "action": "RestartTask"}])
    wait_for_text(lab, "jobs", f'"phase": "{phase}"')
    assert (lab.get("jobs", "flaky")["status"].get("retryCount"), len(lab.items("pods"))) == (retries, 1)


def test_a_refused_pod_is_a_go_dump_and_its_queue_closes_only_once_empty(lab):
    lab.configure(volcano_version="1.7")
    submit(lab, "refused", 1, 1, pod={"priorityClassName": "missing"})
    wait_for_text(lab, "events", "errors.StatusError{")
    command = {"apiVersion": "bus.volcano.sh/v1alpha1", "kind": "Command", "metadata": {"name": "close"}}
    lab.create("commands", {**command, "action": "CloseQueue", "target": {"kind": "Queue", "name": "default"}})
    wait_for_text(lab, "queues", '"Closing"')
    lab.delete("jobs", "refused")
    wait_for_text(lab, "queues", '"Closed"')
