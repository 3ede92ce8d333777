import pytest

from ansible_collections.npuops.ascend.plugins.plugin_utils.launchers.reach import first_peers, unreachable_among

NAMES = [f"n{number}" for number in range(6)]


def test_a_healthy_gang_needs_one_login_for_each_host():
    tried = []
    assert unreachable_among(NAMES, lambda *pair: tried.append(pair), 0) == {}
    assert len(tried) == len(NAMES) and dict(tried) == first_peers(NAMES)


def test_a_lone_host_has_no_peer():
    assert first_peers(NAMES[:1]) == {}


@pytest.mark.parametrize("broken", [{"n0"}, {"n2", "n3"}, {"n0", "n5"}])
@pytest.mark.parametrize("side", [slice(0, 1), slice(1, 2), slice(0, 2)])
def test_only_the_broken_hosts_are_named(broken, side):
    found = unreachable_among(NAMES, lambda *pair: "refused" if broken & set(pair[side]) else None, 0)
    assert set(found) == broken and all("refused" in reason for reason in found.values())


def test_a_late_sshd_is_waited_for():
    answers = iter(["refused"] * 3)
    assert (
        unreachable_among(NAMES[:2], lambda source, target: next(answers, None) if target == "n1" else None, 60) == {}
    )
