import io
import os
import re
import tarfile
from dataclasses import asdict
from pathlib import Path

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.task import Task
from ansible_collections.npuops.ascend.plugins.module_utils.logs import excerpt
from ansible_collections.npuops.ascend.plugins.module_utils.logs.archive import Packing, split, unpack
from ansible_collections.npuops.ascend.plugins.module_utils.logs.tree import remove_job, stale_jobs
from ansible_collections.npuops.ascend.plugins.modules import npu_device_logs
from tests.support.fake_node import fake_node


def write(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def packed(root, room, secrets=()):
    packing, target = Packing(), io.BytesIO()
    packing.add_share(str(root), "job")
    packing.write(target, "job", room, secrets)
    with tarfile.open(fileobj=io.BytesIO(target.getvalue())) as archive:
        return {member.name[4:]: archive.extractfile(member).read() for member in archive}


def test_the_limit_keeps_both_ends_of_each_log_and_room_for_plog(tmp_path):
    for node in ("n1", "n2"):
        for name in ("train_log/rank-all.txt", "ascend_work_path/log/run/plog/plog-1.log"):
            write(tmp_path / f"app_log/job/{node}/{name}", "the start\n" + "step\n" * 2400 + "the end\n")
        write(tmp_path / f"app_log/job/{node}/ascend_work_path/extra-info/dump", "\0" * 5000)
    files = packed(tmp_path, 4096)
    left_out = files.pop("left_out.txt")
    assert len(files) == 4 and sum(map(len, files.values())) <= 4096
    for name, content in files.items():
        start, gap, end = re.fullmatch(
            rb"(the start\n.*)\n\[(\d+) bytes left out\]\n(.*the end\n)", content, re.S
        ).groups()
        assert len(start) + int(gap) + len(end) == 12018
        assert f"{name}: {int(gap)} bytes in the middle".encode() in left_out
    assert left_out.count(b"dump: over the size limit") == 2


@pytest.mark.parametrize("filler", [b"50%|#####\r", b"\0step\n", "训练\n".encode("gbk"), b"x"])
@pytest.mark.parametrize("room", [4096, 10**8])
def test_any_log_keeps_its_bytes_and_both_ends(tmp_path, filler, room):
    content = b"\0start " + filler * 1_200_000 + b"\rthe end"
    write(tmp_path / "app_log/job/n1/train_log/rank-0.txt", content)
    kept = packed(tmp_path, room)["nodes/n1/train_log/rank-0.txt"]
    assert kept[:500] == content[:500] and kept[-500:] == content[-500:]
    assert kept == content or room == 4096


def test_no_cut_and_no_block_lets_half_a_secret_through(tmp_path, monkeypatch):
    monkeypatch.setattr(excerpt, "_BLOCK", 100)
    key = "-----BEGIN PRIVATE KEY-----\n" + ("Z" * 64 + "\n") * 20 + "-----END PRIVATE KEY-----\n"
    write(tmp_path / "app_log/job/n1/train_log/rank-0.txt", f"\0a ZZ@ZZZZZZ b DB_PASS=ZZ@Z c\n{key}" * 3)
    for room in (*range(1000, 1400, 7), 10**6):
        kept = packed(tmp_path, room, ["ZZ@ZZZZZZ"])["nodes/n1/train_log/rank-0.txt"]
        assert kept.startswith(b"\0a ******** b DB_PASS=******** c\n") and b"Z" not in kept and len(kept) <= room


def test_masks_that_are_longer_than_their_secrets_stay_within_the_limit(tmp_path):
    write(tmp_path / "app_log/job/n1/train_log/rank-0.txt", "password=a\n" * 400)
    assert 3000 < len(packed(tmp_path, 4400)["nodes/n1/train_log/rank-0.txt"]) <= 4400


def test_a_dump_keeps_its_offsets_when_it_is_masked(tmp_path):
    write(tmp_path / "app_log/job/n1/ascend_work_path/dump", "\0password=abc\0rest")
    assert packed(tmp_path, 4096)["nodes/n1/ascend_work_path/dump"] == b"\0password=***\0rest"


def test_the_nodes_state_stands_where_ascend_fd_looks(tmp_path, monkeypatch):
    paths, root = fake_node(tmp_path / "node", npus=2), tmp_path / "share"
    write(root / "app_log/job/n1/train_log/rank-0.txt")
    write(tmp_path / "bin/dmesg", "#!/bin/sh\necho the kernel says hello")
    (tmp_path / "bin/dmesg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    options = {**asdict(paths), "root": str(root), "node": "n1", "msnpureport": None, "timeout": 60}
    npu_device_logs.run(Task({**options, "before_job": None}))
    assert b"nodes/n1/environment_check/npu_info_before.txt: " in packed(root, 10**6)["left_out.txt"]
    npu_device_logs.run(Task({**options, "before_job": "job"}))
    files = packed(root, 10**6)
    assert files["nodes/n1/dmesg"] == b"the kernel says hello\n"
    for moment in ("before", "after"):
        answers = files[f"nodes/n1/environment_check/npu_info_{moment}.txt"].decode().split("\n\n")
        assert f"{paths.driver_dir}/tools/hccn_tool -i 1 -link -g\nlink status: UP" in answers
        assert any("-i 1 -link_stat -g" in answer for answer in answers) and answers[0].startswith("Datetime: ")
    assert b"npu_info" not in files["left_out.txt"]


def test_links_are_not_followed(tmp_path):
    write(tmp_path / "outside/key", "private")
    write(tmp_path / "app_log/job/n1/train_log/rank-0.txt")
    (tmp_path / "app_log/job/n1/train_log/rank-1.txt").symlink_to(tmp_path / "outside/key")
    (tmp_path / "app_log/job/n2").symlink_to(tmp_path / "outside")
    files = packed(tmp_path, 8192)
    assert "private" not in str(files) and b"rank-1.txt: not a plain file" in files["left_out.txt"]


def test_a_fetched_archive_stays_in_its_folder(tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        for name in ("job/nodes/../../../escaped", "job/nodes/n1/kept"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    unpack(str(tmp_path / "a.tar.gz"), str(tmp_path / "a/b"))
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"a.tar.gz", "kept"}


def test_an_archive_is_split_into_parts_that_join_again(tmp_path):
    write(tmp_path / "archive", "0123456789")
    assert [Path(part).read_text() for part in split(f"{tmp_path}/archive", 4)] == ["0123", "4567", "89"]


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
