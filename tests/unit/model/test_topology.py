from dataclasses import replace

import pytest

from ansible_collections.npuops.ascend.plugins.plugin_utils.model.members import Member, Target
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.parts import Node, Part
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.topology import Topology
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.trials import Trial
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.wiring import settle_wiring

CARDS = (0, 1, 2, 3)
TOPOLOGY = Topology(
    [
        *(Node(name, "a2", CARDS, leaf) for name, leaf in zip("abcd", ("one", "one", "two", "two"), strict=True)),
        *(Node(name, "a3", CARDS, "three", super_pod=pod) for name, pod in zip("stuv", "7878", strict=True)),
    ]
)


@pytest.mark.parametrize(
    ("nodes", "npus", "over_roce", "paced_by"),
    [
        ("a", (0, 1), False, ["card a", "card a", "link a"]),
        ("ab", (1,), False, ["port a", "port b", "leaf one"]),
        ("ab", CARDS, False, ["ports a", "ports b"]),
        ("ac", (1,), False, ["port a", "port c", "leaf one", "leaf two", "uplink one", "uplink two", "flow a c"]),
        ("su", CARDS, False, ["pod_link s", "pod_link u", "super_pod 7"]),
        ("su", (1,), True, ["port s", "port u", "leaf three"]),
    ],
)
def test_the_parts_that_set_a_runs_pace(nodes, npus, over_roce, paced_by):
    route = TOPOLOGY.route(Trial("", 0, tuple(nodes), npus, over_roce=over_roce))
    assert [f"{part.kind} {part.name}" for part in route.parts] == paced_by


@pytest.mark.parametrize("npus", [(1,), (0, 1), CARDS])
@pytest.mark.parametrize("nodes", ["a", "ab", "ac", "su", "st"])
@pytest.mark.parametrize("leaf", ["one", "rack+1"])
def test_a_run_has_a_node_behind_each_part_that_can_spoil_it(nodes, npus, leaf):
    topology = Topology(replace(node, leaf=leaf) if node.leaf == "one" else node for node in TOPOLOGY.nodes.values())
    route = topology.route(Trial("", 0, tuple(nodes), npus))
    for part in (*route.parts, *route.touched):
        assert part.kind == "route" or set(nodes) & set(topology.nodes_behind(part)), part


def test_a_switch_has_only_its_own_nodes_behind_it():
    assert TOPOLOGY.nodes_behind(Part("uplink", "two")) == ["c", "d"]
    assert TOPOLOGY.nodes_behind(Part("super_pod", "8")) == ["t", "v"]


def test_a_super_pods_hosts_are_listed_together():
    assert "".join(TOPOLOGY.nodes) == "abcdsutv"


def wired(*heard, given=None):
    """Each node is a string with a letter for the switch that each port hears, or `-` for none."""
    members = []
    for number, letters in enumerate(heard):
        leaf = given[number] if given else None
        target = Target(
            f"n{number}",
            "",
            "",
            None if isinstance(leaf, tuple) else leaf,
            leaves=leaf if isinstance(leaf, tuple) else (),
        )
        member = Member.of(target)
        member.npus, member.tools_read = CARDS, True
        ports = [{"id": at, "lldp": {"system_name": letter.strip("-")}} for at, letter in enumerate(letters)]
        member.facts["ports"] = ports
        members.append(member)
    return settle_wiring(members), ["".join(one.leaves.get(npu, "-") for npu in CARDS) for one in members]


def test_a_silent_port_on_rails_makes_no_leaf_of_its_own():
    wiring, leaves = wired("abcd", "ab-d", "abcd")
    assert (leaves, wiring.findings) == (["abcd"] * 3, [])


def test_cables_that_are_plugged_in_unlike_their_peers_are_named():
    wiring, leaves = wired("abcd", "abcd", "abca", "efgh", "efgh")
    assert [(one.node, one.npu, one.action) for one in wiring.findings] == [("n2", 3, "Plug this cable into d.")]
    assert leaves[2] == "abca"


def test_two_nodes_that_differ_name_no_cable():
    assert wired("abcd", "abca")[0].findings == []


def test_the_inventory_comes_before_lldp():
    assert wired("abcd", "abcd", given=[tuple("wxyz"), "v"])[1] == ["wxyz", "vvvv"]


def test_a_leaf_that_is_spelt_in_two_ways_is_one_leaf():
    wiring, leaves = wired("----", "----", given=["leaf-1", "Leaf_1"])
    assert leaves[0] == leaves[1] and "Spell them alike" in wiring.warnings[0]
