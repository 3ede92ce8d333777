"""The shared cases of other sites, loaded into the real API server with no scheduler running."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.standins.installers import ansible_environment

POLICY = "huawei.com/schedule_policy"
SKIP = ["device_plugin", "volcano", "operator"]
IMAGE = "registry.example.com/image:1"
_CLUSTER_WIDE = ("Node", "Queue", "Namespace", "CustomResourceDefinition", "HyperNode")


@pytest.fixture
def load(lab, shared):
    made = []

    def load_case(name):
        lab.configure(volcano="off")
        lab.remove_nodes(lab.nodes)
        objects, uids = json.loads((shared / f"cases/sites/{name}.json").read_text())["objects"], {}
        for one in objects:
            text = json.dumps(one)
            for written, given in uids.items():
                text = text.replace(written, given)
            create(json.loads(text), uids)

    def create(one, uids):
        metadata, group = one["metadata"], "api" if one["apiVersion"] == "v1" else "apis"
        place = "" if one["kind"] in _CLUSTER_WIDE else f"namespaces/{metadata['namespace']}/"
        path = f"/{group}/{one['apiVersion']}/{place}{one['kind'].lower()}s"
        if one["kind"] == "HyperNode":
            lab.wait_for(lambda: "topology.volcano.sh" in str(lab.api("GET", "/apis")), "its CRD")
        if any(found["metadata"]["name"] == metadata["name"] for found in lab.api("GET", path)["items"]):
            return
        written = metadata.pop("uid", None)
        stored = lab.api("POST", path, one)
        uids.update({written: stored["metadata"]["uid"]} if written else {})
        if one["kind"] != "Namespace":
            made.append(f"{path}/{metadata['name']}")
        if "status" in one and stored.get("status") != one["status"]:
            lab.api("PATCH", f"{made[-1]}/status", {"status": one["status"]})

    yield load_case
    for path in reversed(made):
        if "/pods/" not in path:  # a pod without a kubelet goes only by force, in the lab's reset
            lab.api("DELETE", path)


def results(lab, *calls):
    tasks = [
        {f"npuops.ascend.{module}": arguments, "register": f"r{at}", "ignore_errors": True, "check_mode": check}
        for at, (module, arguments, check) in enumerate(calls)
    ]
    play = lab.run_tasks(tasks)
    return [play[f"r{at}"] for at in range(len(calls))]


def bench(hosts, **more):
    return "hccl_bench", {"hosts": hosts, "image": IMAGE, **more}, not more


def gang_and_report(lab, tmp_path, hosts):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(results, lab, bench(hosts, start_timeout=1, report_dir=str(tmp_path)))
        ours = {"labelSelector": "npuops.ascend/run-id"}
        (gang,) = lab.wait_for(lambda: lab.items("jobs", **ours) or (running.done() and [None]), "the gang")
        assert gang, running.result()
    spec = gang["spec"]["tasks"][0]["template"]["spec"]
    asked = {**gang["metadata"]["annotations"], **spec["nodeSelector"], **spec["containers"][0]["resources"]["limits"]}
    return asked, json.loads((tmp_path / "latest/report.json").read_text())


def inventory(lab, tmp_path):
    path = tmp_path / "npu_nodes.yml"
    path.write_text(json.dumps({"plugin": "npuops.ascend.npu_nodes", "kubeconfig": str(lab.kubeconfig)}))
    command = ["ansible-inventory", "--list", "-i", path]
    done = subprocess.run(command, env=ansible_environment(), stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return json.loads(done.stdout)["_meta"]["hostvars"]


def test_no_labels(lab, load):
    load("no-labels-26.1")
    job = {"name": "train", "image": IMAGE, "framework": "pytorch", "replicas": 2, "npus": 16}
    info, *jobs = results(
        lab,
        ("npu_cluster_info", {"skip": SKIP}, False),
        ("volcano_job", job, True),
        ("volcano_job", {**job, "hardware": "a3"}, True),
    )
    assert (info["verdict"], {node["hardware"] for node in info["nodes"].values()}) == ("passed", {"a3"})
    for made in (result["job"] for result in jobs):
        assert made["metadata"]["annotations"][POLICY] == "chip2-node16" and "accelerator-type" not in str(made)
        assert made["metadata"]["labels"]["ring-controller.atlas"] == "ascend-910b"


def test_ascend_950(lab, load, tmp_path):
    load("ascend-950")
    job, info = results(lab, ("npu_job_info", {"name": "train"}, False), ("npu_cluster_info", {"skip": SKIP}, False))
    assert (job["verdict"], job["checks"]["rank_table"]["status"], info["verdict"]) == ("passed",) * 3
    asked, report = gang_and_report(lab, tmp_path, ["x-01", "x-02"])
    assert (asked[POLICY], str(asked["huawei.com/npu"]), report["findings"]) == ("chip8-node8", "8", [])


def test_topology(lab, load, tmp_path):
    load("cluster-topology")
    hosts = inventory(lab, tmp_path)
    leaves = [str(hosts[f"npu-0{number}"]["npu_leaf"]) for number in range(1, 8)]
    assert [leaves.index(leaf) for leaf in leaves] == [0, 1, 0, 1, 4, 5, 5] and "rack-9" in leaves[4]
    assert "2102315EXAMPLE000001" in str(hosts["npu-01"]["npu_serial"]) and "npu_super_pod" not in hosts["npu-01"]
    nodes = gang_and_report(lab, tmp_path, list(hosts))[1]["nodes"]
    assert all(node["leaf"] in leaf for node, leaf in zip(nodes.values(), leaves, strict=True))
    assert nodes["npu-01"]["serial"] == "2102315EXAMPLE000001"


def test_other_resource_names(lab, load, tmp_path):
    load("other-resource-names")
    info, plan = results(lab, ("npu_cluster_info", {"skip": SKIP}, False), bench(["cce-01", "cce-03", "hami-01"]))
    assert (info["verdict"], info["nodes"]["cce-03"]["free"]) == ("passed", 4)
    assert [node["capacity"] for node in info["nodes"].values()] == [8] * 4
    assert "default/notebook" in plan["plan"][0] and "HAMi shares" in plan["plan"][1]
    assert [host["npu_count"] for host in inventory(lab, tmp_path).values()] == [8] * 4


def test_super_pods(lab, load, tmp_path):
    load("super-pod")
    (job,) = results(lab, ("volcano_job", {"name": "plain", "image": IMAGE, "replicas": 2, "npus": 16}, True))
    assert job["job"]["metadata"]["annotations"]["sp-block"] == "32"
    asked = gang_and_report(lab, tmp_path, ["sp-01", "sp-02", "sp-03", "sp-04"])[0]
    assert (asked[POLICY], asked["sp-block"]) == ("chip2-node16", "16")


def test_switch_and_node_faults(lab, load):
    load("switch-and-node-faults")
    info, plan = results(lab, ("npu_cluster_info", {"skip": SKIP}, False), bench([f"a3-0{n}" for n in range(1, 5)]))
    (problem,) = info["problems"]
    assert all(word in problem for word in ("a3-01", "a3-02", "155912", "01000017")) and "a3-03" not in problem
    assert "switch" in plan["plan"][0] and "NodeD" in plan["plan"][1] and "(a3-03, a3-04)" in plan["plan"][2]


def test_queued_or_refused(lab, load):
    load("queued-or-refused")
    patient, hasty, three, told = results(
        lab,
        ("volcano_job", {"name": "waiting", "wait_for_npus": True, "wait_timeout": 5}, False),
        ("volcano_job", {"name": "waiting", "wait_timeout": 8}, False),
        ("volcano_job", {"name": "three", "wait_for_npus": True, "wait_timeout": 8}, False),
        ("npu_job_info", {"name": "three"}, False),
    )
    assert patient["msg"].startswith("Timed out") and "refuses" not in patient["msg"] + hasty["msg"]
    assert "default/other-team" in hasty["msg"] and "Timed out" not in hasty["msg"] + three["msg"]
    assert all("refuses it" in text and "should small than 8" in text for text in (three["msg"], told["cause"]))
