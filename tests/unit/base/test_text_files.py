import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.base.text import decode
from ansible_collections.npuops.ascend.plugins.module_utils.base.yaml_input import read_text

SCRIPT = "#!/bin/bash\n# {}\n[[ $a =~ ^[0-9]+$ ]] && x=${{y##*/}} || :\n"


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\ufeff")))
@example("任务，（")
@example("测试镜像配置é配置")
@example("encoding: gb18030 训练")
def test_unicode_files_are_read_as_written(comment):
    for text in (f"# {comment}\n", SCRIPT.format(comment)):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            assert decode(text.encode(encoding), "src") == text


@pytest.mark.parametrize("comment", ["训练", "生产集群，请勿修改", "节点", "（", "昇腾"])
def test_short_gbk_files_are_read_as_written(comment):
    for text in (f"# {comment}\n", SCRIPT.format(comment)):
        assert decode(text.encode("gbk"), "src") == text


def test_a_file_in_another_encoding_is_refused_and_not_garbled(tmp_path):
    (tmp_path / "job.yml").write_bytes("name: café\n".encode("latin-1"))
    with pytest.raises(InputError, match=r"src: .*job\.yml is not .* Save it as UTF-8"):
        read_text(str(tmp_path / "job.yml"), "src")
    (tmp_path / "job.yml").write_bytes(b"")
    assert read_text(str(tmp_path / "job.yml"), "src") == ""
