"""Verifying a job. Needs the jobs pods-10 and pods-1000 that speed_wait.measure_requests leaves running."""

from tests.benchmarks.speed_wait import count_requests
from tests.support.timing import REPEATS, RIVAL, Line, ratio_line, time_tasks

MODULE = "npuops.ascend.npu_job_info"
# kubernetes.core reads one log in each module run, so a thousand would take a quarter of an hour.
LOOPED = 10


def measure(lab, folder, small="pods-10", large="pods-1000"):
    counts = [count_requests(lab, folder, MODULE, {"name": name, "forbid_log": "Traceback"}) for name in (small, large)]
    told = f"{counts[0]} for 10 pods, {counts[1]} for 1,000"
    yield Line("API requests to verify a job", told, "", "", "the same", counts[0] == counts[1])

    times = {}
    tasks = [
        {"name": "ours", MODULE: {"name": large}},
        {"name": "ours with logs", MODULE: {"name": large, "forbid_log": "Traceback"}},
        {"name": "rival", "ansible.builtin.include_tasks": str(RIVAL / "verify.yml")},
        {"name": "rival's logs", "ansible.builtin.include_tasks": str(RIVAL / "verify_logs.yml")},
    ]
    for _repeat in range(REPEATS):
        play, seconds = time_tasks(lab, tasks, variables={"job": large, "looped": LOOPED})
        assert play["ours"]["verdict"] == play["ours with logs"]["verdict"] == "passed"
        pods = len(play["ours"]["pods"])
        seconds["rival with logs"] = seconds["rival"] + seconds["rival's logs"] * pods / min(LOOPED, pods)
        for name, took in seconds.items():
            times.setdefault(name, []).append(took)
    work = f"verify a job of {pods:,} pods"
    yield ratio_line(f"{work}, logs aside", times["ours"], times["rival"], 10)
    with_logs = f"{work} with their logs; the rival's log loop scaled up from {LOOPED}"
    yield ratio_line(with_logs, times["ours with logs"], times["rival with logs"], 10)
