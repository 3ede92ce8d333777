"""Nodes, jobs and gangs at sites that are not labelled as ours is."""

import json

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.bundle import bundle_from
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.mindcluster import require_schedulable
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.volcano import VOLCANO_JOB
from ansible_collections.npuops.ascend.plugins.module_utils.nodes import wiring
from ansible_collections.npuops.ascend.plugins.module_utils.nodes.faults import noded_faults, switch_faults
from ansible_collections.npuops.ascend.plugins.module_utils.nodes.hardware_labels import identify, labels_for
from ansible_collections.npuops.ascend.plugins.module_utils.nodes.node import NpuNode
from ansible_collections.npuops.ascend.plugins.module_utils.verify.cluster import NodeState, check_nodes
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.jobs.hardware import find_targeting
from ansible_collections.npuops.ascend.plugins.plugin_utils.launchers.gang import Gang, gang_manifest
from tests.support import sites

POLICY, TYPE = "huawei.com/schedule_policy", "accelerator-type"


def read(*objects, resource=None):
    return [NpuNode.from_object(one, resource) for one in objects]


def super_pods(*ids):
    return [
        sites.labelled(f"n{at}", "Ascend910", 16, "module-a3-16-super-pod", superPodID=str(its))
        for at, its in enumerate(ids)
    ]


class Nodes:
    def __init__(self, objects):
        self.objects = objects

    def list(self, _resource, keep):
        return [keep(one) for one in self.objects]


def job_on(objects, live=None, **given):
    options = {"name": "j", "image": "i", "replicas": 2, "hardware": None, "resource": None, "node_selector": None}
    options.update(given)
    options["targeting"] = find_targeting(Nodes(objects), VOLCANO_JOB, options, live)
    job = bundle_from(VOLCANO_JOB, VOLCANO_JOB.build(options), None, None).job
    require_schedulable(VOLCANO_JOB, job)
    return job


def asked(job):
    spec, notes = job["spec"]["tasks"][0]["template"]["spec"], job["metadata"].get("annotations", {})
    selector = {key: value for key, value in spec.get("nodeSelector", {}).items() if "bench" not in key}
    (resource,) = spec["containers"][0]["resources"]["limits"]
    return resource.rpartition("/")[2], selector, notes.get(POLICY), notes.get("sp-block")


@pytest.mark.parametrize(
    ("node", "model", "cards"),
    [
        (sites.unlabelled("n", "Ascend910", 16), "a3", 16),
        (sites.unlabelled("n", "Ascend910", 8), "a3-8", 8),
        (sites.unlabelled("n", "910B2C", 16), "a2-16", 16),
        (sites.labelled("n", "Ascend910", 16, "module-910c-8"), "a3", 16),
        (sites.labelled("n", "910B3", 8, "module"), "a2", 8),
        (sites.labelled("n", "910B3", 7, "module-910b-8"), "a2", 7),
        (sites.ascend_950("n"), "950", 8),
        (sites.ascend_950("n", cardType="300I-Atlas350"), "950-card", 8),
        (sites.ascend_950("n", 16, cardType="300I-Atlas350"), "950-card-16", 16),
        (sites.cce("n"), None, 8),
        (sites.node("n", 16, "huawei.com/ascend-1980", {"accelerator/huawei-npu": "ascend-snt9c"}), "a3", 16),
        (sites.hami("n"), "a2", 8),
        (sites.hami("n", "Ascend310P", 2, 7), "310p", 2),
        (sites.hami("n", "Ascend910B4-1", listed=False), None, 0),
    ],
)
def test_the_chips_decide_the_model_and_slices_are_never_cards(node, model, cards):
    (found,) = read(node)
    assert (found.model and found.model.name, found.capacity, found.has_npus) == (model, cards, True)


def test_an_unknown_resource_is_named_and_can_be_given():
    node = sites.node("n", 8, "huawei.com/acme")
    assert "huawei.com/acme" in read(node)[0].why_no_cards and "plugin" not in read(node)[0].why_no_cards
    assert read(node, resource="huawei.com/acme")[0].capacity == 8
    assert asked(job_on([node], npus=3, resource="huawei.com/acme")) == ("acme", {}, None, None)
    with pytest.raises(InputError, match="parts of a card"):
        job_on([node], npus=1, resource="huawei.com/Ascend910B3-memory")


A3_ALONE = [sites.unlabelled("n", "Ascend910", 16, superPodID="-1")]
OWN_TYPE = [sites.labelled("n", "Ascend910", 16, "module-910c-8")]
SUPER_POD_TYPE = {TYPE: "module-a3-16-super-pod"}


@pytest.mark.parametrize(
    ("nodes", "options", "wanted"),
    [
        (A3_ALONE, {"npus": 16, "framework": "pytorch"}, ("Ascend910", {}, "chip2-node16", None)),
        (A3_ALONE, {"npus": 16, "hardware": "a3"}, ("Ascend910", {}, "chip2-node16", None)),
        (A3_ALONE, {"npus": 16, "sp_block": 16}, ("Ascend910", {}, "chip2-node16-sp", "16")),
        (A3_ALONE, {"npus": 16, "hardware": "a3-super-pod"}, ("Ascend910", {}, "chip2-node16-sp", "32")),
        ([sites.unlabelled("n", "910B3", 8)], {"npus": 3}, ("Ascend910", {}, "chip8-node8", None)),
        ([sites.unlabelled("n", "910A", 8)], {"npus": 4}, ("Ascend910", {}, None, None)),
        (OWN_TYPE, {"npus": 16}, ("Ascend910", {TYPE: "module-910c-8"}, "chip2-node16", None)),
        (
            OWN_TYPE,
            {"npus": 2, "node_selector": {TYPE: "module-910c-8"}},
            ("Ascend910", {TYPE: "module-910c-8"}, "chip2-node16", None),
        ),
        (super_pods(0, 1, 0, 1), {"npus": 16}, ("Ascend910", SUPER_POD_TYPE, "chip2-node16-sp", "32")),
        (super_pods(0, 1, 0, 1), {"npus": 16, "replicas": 4}, ("Ascend910", SUPER_POD_TYPE, "chip2-node16-sp", "32")),
        (super_pods(0, 1, 0, 1), {"npus": 16, "replicas": 3}, ("Ascend910", SUPER_POD_TYPE, "chip2-node16-sp", "16")),
        (super_pods(0), {"npus": 4, "replicas": 1}, ("Ascend910", SUPER_POD_TYPE, "chip2-node16-sp", "4")),
        ([sites.ascend_950("n")], {"npus": 8}, ("npu", {}, "chip8-node8", None)),
        ([sites.ascend_950("n", cardType="300I-Atlas350-4p")], {"npus": 4}, ("npu", {}, "chip4-node8", None)),
        ([sites.cce("n"), sites.hami("h")], {"npus": 3, "framework": "pytorch"}, ("ascend-1980", {}, None, None)),
        ([sites.cce("n")], {"npus": 8, "hardware": "a2"}, ("ascend-1980", {}, None, None)),
        ([], {"npus": 8, "hardware": "a2"}, ("Ascend910", {TYPE: "module-910b-8"}, "chip8-node8", None)),
        (
            [*A3_ALONE, sites.unlabelled("m", "910B3", 8)],
            {"npus": 2, "hardware": "a2"},
            ("Ascend910", {sites.CHIP: "910B3"}, "chip8-node8", None),
        ),
        (
            [*A3_ALONE, sites.labelled("m", "Ascend910", 16, "module-a3-16")],
            {"npus": 16},
            ("Ascend910", {}, "chip2-node16", None),
        ),
    ],
)
def test_a_job_asks_as_its_site_needs(nodes, options, wanted):
    job = job_on(nodes, **options)
    assert asked(job) == wanted
    assert job_on([], live=job, **options) == job


def test_a_job_of_the_first_release_keeps_its_manifest():
    nodes = [sites.labelled("n", "910B3", 8, "module-910b-8")]
    released = job_on(nodes, npus=8, framework="pytorch")
    del released["metadata"]["annotations"][POLICY]
    assert job_on(nodes, live=released, npus=8, framework="pytorch") == released


@pytest.mark.parametrize(
    ("nodes", "options", "words"),
    [
        (A3_ALONE, {"npus": 3}, "stay pending for ever"),
        ([*A3_ALONE, sites.cce("m")], {"npus": 2}, "several kinds"),
        ([sites.hami("n")], {"npus": 2}, "slices"),
    ],
)
def test_a_job_that_cannot_be_aimed_is_refused(nodes, options, words):
    with pytest.raises(InputError, match=words):
        job_on(nodes, **options)


@pytest.mark.parametrize(
    ("nodes", "wanted"),
    [
        (A3_ALONE, ("Ascend910", {}, "chip2-node16", None)),
        (super_pods(0, 1, 0, 1), ("Ascend910", SUPER_POD_TYPE, "chip2-node16", "16")),
        ([sites.unlabelled("n", "910B3", 7)], ("Ascend910", {}, "chip8-node8", None)),
        ([sites.ascend_950("n")], ("npu", {}, "chip8-node8", None)),
        ([sites.cce("n")], ("ascend-1980", {}, None, None)),
    ],
)
def test_the_gang_takes_its_nodes_however_they_are_spread(nodes, wanted):
    nodes = read(*nodes)
    gang = Gang("run", 0, nodes, nodes[0].capacity, "i", all(node.super_pod() for node in nodes))
    options = dict.fromkeys(("image_pull_policy", "host_network", "priority_class", "queue"))
    options.update(namespace="default", tolerations=[], image_pull_secrets=[], resources={})
    assert asked(gang_manifest(gang, options, 22, 1, 1)) == wanted


def test_a_sites_own_type_stays():
    (node,) = read(*OWN_TYPE)
    assert identify(node, {}).name == "a3" and TYPE not in labels_for(node, identify(node, {}), {})


@pytest.mark.parametrize(
    ("node", "labels", "npus"),
    [
        (A3_ALONE[0], "passed", "passed"),
        (OWN_TYPE[0], "passed", "passed"),
        (sites.ascend_950("n"), "passed", "passed"),
        (sites.cce("n"), "not_checked", "passed"),
        (sites.hami("n"), "not_checked", "passed"),
        (sites.hami("n", listed=False), "not_checked", "not_checked"),
        (sites.labelled("n", "910B3", 8, "module"), "failed", "passed"),
        (sites.node("n", labels={**sites.NEWEST, sites.CHIP: "910B3", TYPE: "module"}), "failed", "passed"),
    ],
)
def test_each_site_is_held_to_its_own_labels(node, labels, npus):
    assert [check.status for check in check_nodes([NodeState(read(node)[0], [])])] == [labels, npus]


@pytest.mark.parametrize(
    ("faults", "status", "words"),
    [
        (switch_faults(sites.switch_report("UnHealthy", "[0x1,42,npu,na]")), "failed", "[0x1,42,npu,na]"),
        (switch_faults(sites.switch_report("SubHealthy", "[0x1,43,npu,na]")), "passed", "Warning: n has a fault"),
        (switch_faults(sites.switch_report("PreSeparate")), "passed", "Warning"),
        (noded_faults(sites.noded_report("PreSeparate", "0300001B")), "failed", "PSU 2: 0300001B"),
        (noded_faults(sites.noded_report("UnHealthy", "1")), "failed", "NodeD"),
    ],
)
def test_faults_that_name_no_card_count(faults, status, words):
    check = check_nodes([NodeState(read(*A3_ALONE)[0], [], faults)])[1]
    assert check.status == status and words in check.reason


@pytest.mark.parametrize("status", ["Healthy", "", None])
def test_a_harmless_or_empty_report_is_no_fault(status):
    assert switch_faults(sites.switch_report(status, "x")) + noded_faults(sites.noded_report(status, "x")) == []


@pytest.mark.parametrize(("written", "super_pod"), [("0", "0"), ("7", "7"), ("-1", None), ("-2", None), ("", None)])
def test_zero_is_a_super_pod_and_a_negative_id_is_none(written, super_pod):
    assert read(sites.unlabelled("n", "Ascend910", 16, superPodID=written))[0].super_pod() == super_pod


def test_leaves_come_from_the_table_of_switches():
    nodes = read(*(sites.node(f"n{at}", address=f"192.0.2.{at}") for at in range(3)))
    servers = [[{"server_ip": "192.0.2.0"}, {"server_ip": "192.0.2.9"}], [{"server_ip": "192.0.2.2"}]]
    table = {"server_list": [{"tor_id": at, "server": listed} for at, listed in enumerate(servers)]}
    assert wiring.leaves_in_switch_table({"data": {"tor_info": json.dumps(table)}}, nodes) == {
        "n0": "tor-0",
        "n2": "tor-1",
    }
    assert wiring.leaves_in_switch_table({"data": {"tor_info": "{"}}, nodes) == {}


def test_leaves_come_from_the_lowest_hypernode_that_is_no_super_pod():
    def hypernode(name, tier, *selectors):
        members = [{"type": "Node", "selector": selector} for selector in selectors]
        return {"metadata": {"name": name}, "spec": {"tier": tier, "members": members}}

    nodes = read(*(sites.node(name, labels={"rack": name[0]}) for name in ("a1", "a2", "b1", "c1", "d1", "s1", "s2")))
    rack_c = {"matchExpressions": [{"key": "rack", "operator": "In", "values": ["c"]}]}
    hypernodes = [
        hypernode("all", 2, {"regexMatch": {"pattern": "."}}),
        hypernode("a", 1, {"regexMatch": {"pattern": "^a"}}, {"regexMatch": {"pattern": "("}}),
        hypernode("b", 1, {"exactMatch": {"name": "b1"}}),
        hypernode("c", 1, {"labelMatch": rack_c}),
        hypernode("pod", 1, {"labelMatch": {"matchLabels": {"rack": "s"}}}),
    ]
    leaves = wiring.leaves_in_hypernodes(hypernodes, nodes, {"s1": "0", "s2": "0"})
    assert leaves == {"a1": "a", "a2": "a", "b1": "b", "c1": "c", "d1": "all"}
