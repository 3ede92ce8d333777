import re

from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.image.installers import read_name


@given(st.text(max_size=6) | st.sampled_from(["8.5.0", "8.0.RC2", "8;id", "8 $(id)", "8\nRUN id"]))
def test_a_name_that_is_accepted_is_plain_enough_for_a_dockerfile(version):
    found = read_name(f"/any folder/Ascend-cann-toolkit_{version}_linux-aarch64.run")
    assert found or version not in ("8.5.0", "8.0.RC2")
    assert found is None or (found.version == version and re.fullmatch(r"[\w.-]+", found.name))
