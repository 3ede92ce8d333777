"""How soon a wait notices a change, and how many requests it takes."""

import statistics
import threading
import time

from tests.support.faulty_api import FaultyApi
from tests.support.timing import REPEATS, Line

CHANGES = {
    "ready": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    "failed": {"phase": "Failed", "reason": "Evicted"},
}


def measure_notice(lab, folder):
    """From the write of a pod's status to the start of the task after the wait."""
    lab.configure(volcano="off")
    for outcome, status in CHANGES.items():
        delays = [_notice(lab, folder, f"{outcome}-{repeat}", status) for repeat in range(REPEATS)]
        delay = statistics.median(delays)
        yield Line(f"notice that a job became {outcome}", f"{delay:.2f} s", "", "", "0.5 s", delay <= 0.5)
    lab.configure(volcano="upstream")


def _notice(lab, folder, name, status):
    written = []

    def change_a_pod():
        lab.wait_for(lambda: sum(request.is_watch for request in api.requests) == 2, "the watches")
        job = lab.patch("jobs", name, {"status": {"state": {"phase": "Running"}}})
        owner = {"apiVersion": job["apiVersion"], "kind": "Job", "name": name, "uid": job["metadata"]["uid"]}
        metadata = {"name": f"{name}-worker-0", "labels": {"volcano.sh/job-name": name}, "ownerReferences": [owner]}
        lab.create(
            "pods",
            {"metadata": metadata, "spec": {"schedulerName": "none", "containers": [{"name": "a", "image": "a"}]}},
        )
        time.sleep(0.5)
        written.append(time.time())
        lab.patch("pods", metadata["name"], {"status": status})

    with FaultyApi(lab, folder) as api:
        threading.Thread(target=change_a_pod).start()
        wait = {
            "npuops.ascend.volcano_job": {"name": name, "image": "a", "kubeconfig": api.kubeconfig},
            "ignore_errors": True,
        }
        play = lab.run_tasks([wait, {"name": "next", "ansible.builtin.set_fact": {"stamp": "{{ now().timestamp() }}"}}])
    assert play.records[0]["result"]["pods"][0]["phase"] == status["phase"], play.output
    return float(play["next"]["ansible_facts"]["stamp"]) - written[0]


def measure_requests(lab, folder):
    """Leaves the jobs pods-10 and pods-1000 running."""
    counts = []
    for pods in (10, 1000):
        job = {"name": f"pods-{pods}", "image": lab.image, "replicas": pods, "npus": 1, "hardware": "a2"}
        job["command"] = ["sleep", "infinity"]  # a few land on nodes with containers
        counts.append(count_requests(lab, folder, "npuops.ascend.volcano_job", job))
    told = f"{counts[0]} for 10 pods, {counts[1]} for 1,000"
    yield Line("API requests to create a job and wait for it", told, "", "", "the same", counts[0] == counts[1])


def count_requests(lab, folder, module, options):
    with FaultyApi(lab, folder) as api:
        play = lab.run_tasks([{module: {**options, "kubeconfig": api.kubeconfig}}])
    assert play.rc == 0, play.output[-3000:]
    return sum("continue=" not in request.path and "/log?" not in request.path for request in api.requests)
