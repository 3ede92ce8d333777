import io
import os
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.logs.archive import Packing, redacted, unpack
from ansible_collections.npuops.ascend.plugins.module_utils.logs.tree import remove_job, stale_jobs


def write(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def packed(root, room):
    packing, target = Packing(), io.BytesIO()
    packing.add_share(str(root), "job")
    packing.write(target, "job", room)
    with tarfile.open(fileobj=io.BytesIO(target.getvalue())) as archive:
        return {member.name[4:]: archive.extractfile(member).read().decode() for member in archive}


def test_the_limit_keeps_each_nodes_last_lines_and_lists_the_rest(tmp_path):
    for node in ("n1", "n2"):
        write(tmp_path / f"app_log/job/{node}/train_log/rank-all.txt", "step\n" * 5000 + "the end\n")
        write(tmp_path / f"app_log/job/{node}/ascend_work_path/extra-info/dump", "0" * 5000)
    files = packed(tmp_path, 8192)
    left_out = files.pop("left_out.txt")
    assert [text[-8:] for text in files.values()] == ["the end\n"] * 2 and sum(map(len, files.values())) <= 8192
    assert left_out.count("for the size limit") == left_out.count("dump: over the size limit") == 2


def test_links_are_not_followed(tmp_path):
    write(tmp_path / "outside/key", "private")
    write(tmp_path / "app_log/job/n1/train_log/rank-0.txt")
    (tmp_path / "app_log/job/n1/train_log/rank-1.txt").symlink_to(tmp_path / "outside/key")
    (tmp_path / "app_log/job/n2").symlink_to(tmp_path / "outside")
    files = packed(tmp_path, 8192)
    assert "private" not in str(files) and "rank-1.txt: not a plain file" in files["left_out.txt"]


def test_a_fetched_archive_stays_in_its_folder(tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        for name in ("job/nodes/../../../escaped", "job/nodes/n1/kept"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    unpack(str(tmp_path / "a.tar.gz"), str(tmp_path / "a/b"))
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"a.tar.gz", "kept"}


@pytest.mark.parametrize(
    "line",
    [
        "HF_TOKEN=hunter2222",
        '{"password": "hunter2222"}',
        "Authorization: Bearer hunter2222",
        "Authorization: Basic hunter2222",
        "x-api-key: hunter2222",
        "+ python train.py --hf-token hunter2222",
        "+ login --db_password 'hunter2222'",
        "pulling https://me:hunter2222@host/a",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2222AAAAAAAAAAAAAAAA\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_credentials_are_masked(line):
    masked = b"".join(redacted(f"{line}\nloss: 0.5 tokens: 4096\n".encode().splitlines(True), []))
    assert b"hunter" not in masked and masked.endswith(b"loss: 0.5 tokens: 4096\n")


@given(st.binary(), st.binary(), st.booleans())
def test_a_known_secret_never_survives(before, after, is_binary):
    assert b"hunter2222" not in b"".join(redacted([before + b"hunter2222" + after], [b"hunter2222"], is_binary))


def test_pruning_spares_what_is_new_kept_or_outside(tmp_path):
    for name in ("old", "kept", "written"):
        write(tmp_path / f"app_log/{name}/n1/log")
    write(tmp_path / "outside/data")
    for link in ("app_log/link", "app_log/old/link"):
        (tmp_path / link).symlink_to(tmp_path / "outside")
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0), follow_symlinks=False)
    (tmp_path / "app_log/written/n1/log").touch()
    assert stale_jobs(str(tmp_path), 1, ["kept"]) == ["old"]
    remove_job(str(tmp_path), "old")
    assert (tmp_path / "outside/data").exists() and not (tmp_path / "app_log/old").exists()
