"""Two benchmarks hold a program as text, where no linter sees it. Each runs here on a small input."""

import json
import sys
import tarfile

from lab.base.host import PROJECT
from tests.benchmarks import packing, postmortem


def test_the_packing_benchmark_packs_its_logs(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "MIB_A_FILE", 1)
    monkeypatch.setattr(packing, "NODES", 1)
    packing.write_logs(tmp_path)

    _seconds, lines = packing.timed([sys.executable, "-c", packing.PACK, tmp_path], PROJECT / ".collections")

    assert int(lines[-1]) > 0
    (path,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(path) as archive:
        assert any(name.endswith("plog-217.log") for name in archive.getnames())


def test_the_postmortem_benchmark_finds_its_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(postmortem, "PODS", 2)
    monkeypatch.setattr(postmortem, "CULPRIT", 11)
    kind = postmortem.write_consoles(tmp_path / "logs", 1)

    _seconds, output = postmortem.timed([sys.executable, "-c", postmortem.DIAGNOSE, tmp_path / "logs"])

    assert json.loads(output)[:2] == [kind, 11]
