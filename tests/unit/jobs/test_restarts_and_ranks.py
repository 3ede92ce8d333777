import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.verify.job import check_pods
from tests.support.stalled_jobs import stalled

STARTED = ["Pending", "Running"]
RESTARTED = ["Restarting", *STARTED]
RESUMED = ["Aborting", "Aborted", *RESTARTED]


def running(history=STARTED, retries=0):
    cluster = stalled(placed=["a", "b"], phase="Running")
    conditions = [{"status": phase} for phase in history]
    cluster.job["status"] = {"state": {"phase": history[-1]}, "conditions": conditions, "retryCount": retries}
    return cluster


def crash(cluster, annotations):
    pod = cluster.objects["pods"][0]
    pod["status"] = {
        "phase": "Failed",
        "containerStatuses": [{"name": "main", "state": {"terminated": {"exitCode": 3}}}],
    }
    pod["metadata"]["annotations"].update(annotations)


@pytest.mark.parametrize(
    ("history", "retries", "told"),
    [
        (STARTED + RESUMED, 1, None),
        (STARTED + RESUMED + RESTARTED, 2, "restarted 1 time"),
        ([*STARTED, *RESTARTED, *RESTARTED, "Restarting", "Failed"], 3, "restarted 2 times"),
        ([*STARTED, *RESTARTED, "Aborting", "Aborted", "Restarting", "Failed"], 2, "restarted 1 time"),
    ],
)
def test_a_resume_and_a_refused_retry_are_no_restarts(history, retries, told):
    _pods, restarts = check_pods([running(history, retries).view], [], 0)
    assert told in str(restarts) if told else restarts.status == "passed"


def test_a_job_that_used_up_its_retries_says_how_often_it_started():
    cluster = running([*STARTED, *RESTARTED, "Restarting", "Failed"], 2)
    crash(cluster, {})
    assert "code 3 (Error). The job failed after 2 starts, so 1 restart." in cluster.explained()


@pytest.mark.parametrize("action", ["RestartTask", "RestartPod"])
def test_a_policy_that_an_old_volcano_ignores_is_not_waited_for(action):
    cluster = running()
    cluster.job["spec"]["policies"] = [{"event": "PodFailed", "action": action}]
    crash(cluster, {"volcano.sh/job-version": "0"})
    assert f"Its policy {action} restarted nothing" in cluster.view.trouble().cause
    assert "Use RestartJob" in cluster.explained()
    crash(cluster, {"volcano.sh/job-retry-count": "0"})
    assert cluster.view.trouble() is None


@pytest.mark.parametrize(("given", "ranks"), [(["1", "0"], [1, 0]), (["0", "0"], [0, 1]), (["1", None], [0, 1])])
def test_ranks_are_the_schedulers_where_it_gave_each_pod_one(given, ranks):
    cluster = running()
    for pod, rank in zip(cluster.objects["pods"], given, strict=True):
        pod["metadata"]["annotations"]["hccl/rankIndex"] = rank
    assert [pod["rank"] for pod in cluster.view.summaries()] == ranks
