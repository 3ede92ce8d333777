from tools.public_names import PROMISED, public_names


def test_every_name_that_a_release_promised_still_exists():
    promised = set(PROMISED.read_text().splitlines())
    assert "module volcano_job option state=absent" in promised
    assert sorted(promised - public_names()) == [], "Users' playbooks rely on these. Keep each, as an alias if need be."
