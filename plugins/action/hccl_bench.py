from __future__ import annotations

from ..module_utils.diagnosis.terms import FAULTY, HEALTHY, UNTESTED
from ..module_utils.errors import NpuOpsError
from ..module_utils.jobs.quarantine import plan_quarantine
from ..module_utils.kube.client import Client
from ..module_utils.kube.nodes import change_nodes, read_nodes
from ..module_utils.ownership import new_run_id
from ..module_utils.report.build import Report
from ..module_utils.task import Result, Task
from ..module_utils.text import some
from ..modules import hccl_bench
from ..plugin_utils.bench.benchmark import Benchmark
from ..plugin_utils.bench.docker import DockerLauncher
from ..plugin_utils.bench.hosts import HostLauncher
from ..plugin_utils.bench.launcher import Launcher
from ..plugin_utils.bench.request import read_request
from ..plugin_utils.bench.volcano import VolcanoLauncher
from ..plugin_utils.controller_action import ControllerAction
from ..plugin_utils.remote import Remote


class ActionModule(ControllerAction):
    module = hccl_bench
    _supports_async = False

    def runs_elsewhere(self) -> bool:
        return False

    def perform(self, task: Task) -> Result:
        launcher = self._launcher(task)
        benchmark = Benchmark(launcher)
        plan = benchmark.plan()
        task.progress("\n".join(["Plan:", *(f"  {step}" for step in plan)]))
        if task.check_mode:
            return {"changed": False, "plan": plan}

        report, result = benchmark.run()
        result.update(changed=False, plan=plan, verdict=report["verdict"], run_id=launcher.run_id)
        result.update({f"{status}_nodes": _having(report, status) for status in (FAULTY, UNTESTED)})
        if result.pop("complete") and task.params["quarantine"] and isinstance(launcher, VolcanoLauncher):
            try:
                result.update(_quarantine(launcher.client, report, task))
            except NpuOpsError as error:
                result.update(failed=True, msg=f"{result['msg']} The quarantine failed: {error}")
        if result["failed"]:
            del result["plan"]  # a failed task prints its whole result, and the plan has been shown
        return result

    def _launcher(self, task: Task) -> Launcher:
        request, run_id = read_request(task.params, self.task_vars["hostvars"]), new_run_id()
        if task.params["launcher"] == "volcano":
            return VolcanoLauncher(request, task, run_id)
        on_hosts = DockerLauncher if task.params["launcher"] == "docker" else HostLauncher
        return on_hosts(request, task, run_id, Remote(self, self.task_vars))


def _having(report: Report, status: str) -> list[str]:
    return [name for name, node in report["nodes"].items() if node["status"] == status]


def _quarantine(client: Client, report: Report, task: Task) -> Result:
    faults = {finding["node"]: finding["summary"] for finding in report["findings"] if finding.get("node")}
    marks, share = task.params["quarantine"], task.params["quarantine_max_share"]
    plan = plan_quarantine(read_nodes(client), faults, _having(report, HEALTHY), marks, share)
    changed = change_nodes(client, plan.wishes, skip_unknown=True)
    for verb, names in (("Quarantined", plan.marked), ("Released", plan.released)):
        if names:
            task.progress(f"{verb}: {some(names)}")
    if plan.over_limit:
        task.warn(f"Not quarantined, as that would pass quarantine_max_share ({share:g}): {some(plan.over_limit)}")
    return {"changed": bool(changed), "quarantined_nodes": plan.marked, "released_nodes": plan.released}
