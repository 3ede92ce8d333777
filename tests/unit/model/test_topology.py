import pytest

from ansible_collections.npuops.ascend.plugins.plugin_utils.model.topology import Node, Topology

TOPOLOGY = Topology(
    [
        Node("a", "a2", (0, 1), "leaf-1"),
        Node("b", "a2", (0, 1), "leaf-1"),
        Node("c", "a2", (0, 1), "leaf-2"),
        Node("s", "a3", (0, 1), "leaf-3", super_pod="7"),
        Node("t", "a3", (0, 1), "leaf-3", super_pod="7"),
    ]
)


@pytest.mark.parametrize(
    ("nodes", "beyond_the_cards"),
    [
        ("a", []),
        ("ab", ["port a", "port b", "leaf leaf-1"]),
        ("ac", ["port a", "port c", "leaf leaf-1", "leaf leaf-2", "uplink leaf-1", "uplink leaf-2"]),
        ("st", ["super_pod 7"]),
    ],
)
def test_the_parts_that_traffic_passes_through(nodes, beyond_the_cards):
    parts = TOPOLOGY.parts_under(list(nodes), [1])
    assert [(part.name, part.npus) for part in parts if part.kind == "card"] == [(name, (1,)) for name in nodes]
    assert [f"{part.kind} {part.name}" for part in parts if part.kind not in ("node", "card")] == beyond_the_cards
