import os
import resource
import subprocess

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import NpuOpsError
from ansible_collections.npuops.ascend.plugins.module_utils.base.ownership import BENCH_LABEL_PREFIX, new_run_id
from ansible_collections.npuops.ascend.plugins.module_utils.hccl.result import Outcome
from ansible_collections.npuops.ascend.plugins.module_utils.nodes.node import NpuNode
from ansible_collections.npuops.ascend.plugins.module_utils.shell import sweep
from ansible_collections.npuops.ascend.plugins.module_utils.shell.local import shell_here
from ansible_collections.npuops.ascend.plugins.module_utils.workflows.ranks.leases import left_by_dead_runs
from ansible_collections.npuops.ascend.plugins.plugin_utils.bench.store import Store
from ansible_collections.npuops.ascend.plugins.plugin_utils.controller.role_variables import unknown_variables
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.observations import Observation, Run
from ansible_collections.npuops.ascend.plugins.plugin_utils.model.trials import Trial
from tests.support import sites


class EmptyNamespace:
    def list(self, *_arguments, **_selectors):
        return []


def test_the_label_of_a_run_in_another_namespace_is_not_ours_to_remove():
    labels = {f"{BENCH_LABEL_PREFIX}ours-0": "here", f"{BENCH_LABEL_PREFIX}theirs-0": "elsewhere"}
    remains = left_by_dead_runs(EmptyNamespace(), "here", {"n": NpuNode.from_object(sites.node("n", labels=labels))})
    assert remains.labels == {"n": [f"{BENCH_LABEL_PREFIX}ours-0"]}


def test_only_the_named_runs_processes_are_ended():
    ours, theirs = new_run_id(), new_run_id()
    marks = [{sweep.RUN_MARK: run_id, sweep.CONTROLLER_MARK: "host boot/1 7"} for run_id in (ours, theirs)]
    first, second = (subprocess.Popen(["sleep", "60"], env={**os.environ, **mark}) for mark in marks)
    try:
        listed = sweep.runs_in(shell_here()(sweep.LIST_RUNS, 30).output)
        assert (listed[ours], listed[theirs]) == ("host boot/1 7",) * 2
        shell_here()(sweep.end_run_script(ours), 30)
        assert (first.wait(10), second.poll()) == (-9, None)
    finally:
        first.kill()
        second.kill()


def test_a_failed_write_leaves_whole_records_and_no_earlier_verdict(tmp_path):
    earlier, store = Store(str(tmp_path), "earlier"), Store(str(tmp_path), "later")
    earlier.create()
    earlier.finish({"report.json": "fit"})
    store.create()
    run = Run(Trial("r", 1, ("n",), (0,), "alone", "inside", False), Outcome("passed"), "x" * 600, "logs/r.log")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(NpuOpsError, match="Cannot write the report"):
            for _ in range(9):
                store.add(Observation("hccl_test", "busbw", (), "passed", logs={run.log: ""}, detail=run))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    store.give_up()
    assert [line[-2:] for line in (tmp_path / "latest/measurements.jsonl").read_text().splitlines(True)] == ["}\n"] * 2
    assert not (tmp_path / "latest/report.json").exists()


def test_a_mistyped_variable_gets_the_nearest_name():
    names = ["hccl_bench_basline", "hccl_bench_min_busbw", "hccl_bench_op", "hccl_bench_result", "other"]
    first, second = unknown_variables("hccl_bench", names)
    assert first.endswith("hccl_bench_baseline?") and "mean hccl_bench_min_busbw_" in second
