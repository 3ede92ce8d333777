import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.base.option_values import parse_npu_ids, parse_size
from ansible_collections.npuops.ascend.plugins.module_utils.base.secret.names import holds_secret
from ansible_collections.npuops.ascend.plugins.module_utils.base.yaml_input import parse_documents, read_text


@pytest.mark.parametrize("written", ["8k", "8K", "8KiB", "8KB", "8Ki", " 8 kb ", "8192", 8192, 8192.0])
def test_sizes_as_people_write_them(written):
    assert parse_size(written, "size") == 8192


@pytest.mark.parametrize("written", ["", "0", -1, "8X", "1.5", True, None, [8], "8K8", "1e3"])
def test_what_is_no_size(written):
    with pytest.raises(InputError, match="size"):
        parse_size(written, "size")


@pytest.mark.parametrize(
    "written", ["0,1,2,3", "0-3", [0, 1, 2, 3], ["3", "0-2"], "0, 1，2 3", "[0, 1, 2, 3]", "0 - 3"]
)
def test_npu_lists_as_people_write_them(written):
    assert parse_npu_ids(written, "npus") == [0, 1, 2, 3]


@pytest.mark.parametrize("written", ["", [], "3-1", "a", "0,0", "-1", "0-99999", True])
def test_what_is_no_npu_list(written):
    with pytest.raises(InputError, match="npus"):
        parse_npu_ids(written, "npus")


@given(st.text() | st.text("0123456789kKiB.,- :[]{}&*\n"))
def test_parsers_answer_or_refuse(text):
    for parse, kind in ((parse_size, int), (parse_npu_ids, list), (parse_documents, list)):
        try:
            assert isinstance(parse(text, "option"), kind)
        except InputError as error:
            assert "option" in str(error)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "job.yaml"
    path.write_bytes("---\r\na:\r\n\xa0\xa0b: 训练  # 注释\r\n\r\n---\r\n---\r\nday: 2024-01-02\r\n".encode(encoding))
    assert parse_documents(read_text(str(path), "src"), "src") == [{"a": {"b": "训练"}}, {"day": "2024-01-02"}]


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)),
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 100)),
        "[" * 100_000,
        "&a [*a]",
        "a: " + "x" * 5_000_000,
    ],
    ids=["aliases", "depth by alias", "depth", "cycle", "size"],
)
def test_documents_past_the_limits_are_refused(text):
    with pytest.raises(InputError, match="src"):
        parse_documents(text, "src")


def test_a_syntax_error_gives_its_place_but_not_its_line():
    with pytest.raises(InputError, match="line 2") as refused:
        parse_documents("a: 1\npassword: hunter2: x\n", "src")
    assert "hunter2" not in str(refused.value)


def test_credentials_are_known_by_name():
    assert all(
        holds_secret(name, "abc")
        for name in ["HF_TOKEN", "db_password", "AWS_ACCESS_KEY_ID", "OBS_SK", "MY_SECRET_VALUE"]
    )
    assert not any(holds_secret(name, "abc") for name in ["TOKENIZER_PATH", "MAX_TOKENS", "MASK", "HCCL_RDMA_TC"])


def test_a_repeated_range_is_refused_before_the_rest_is_read():
    with pytest.raises(InputError, match="twice"):
        parse_npu_ids("0-1023,0-1023,junk", "npus")
