import copy

import pytest

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.bundle import bundle_from
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.diff import changes_between, stamped
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.volcano import VOLCANO_JOB


def manifest(name="job", task=None, container=None, pod=None, **spec):
    template = {"spec": {"containers": [{"name": "main", "image": "image", **(container or {})}], **(pod or {})}}
    tasks = [{"name": "worker", "replicas": "2", "template": template, **(task or {})}]
    job = {"apiVersion": VOLCANO_JOB.api_version, "kind": "Job", "metadata": {"name": name}}
    return bundle_from(VOLCANO_JOB, [{**job, "spec": {"tasks": tasks, **spec}}], None, None).job


def changed(live, wanted):
    return [change.field for change in changes_between(live, wanted)]


def test_every_default_of_the_webhook_is_written_out():
    spec = manifest(plugins={"mpi": None}, pod={"hostNetwork": True})["spec"]
    assert [spec[key] for key in ("queue", "schedulerName", "maxRetry", "minAvailable")] == ["default", "volcano", 3, 2]
    assert spec["plugins"] == {"mpi": [], "svc": [], "ssh": []}
    assert [spec["tasks"][0][key] for key in ("replicas", "minAvailable", "maxRetry")] == [2, 2, 3]
    assert spec["tasks"][0]["template"]["spec"]["dnsPolicy"] == "ClusterFirstWithHostNet"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "j" * 54, "task": {"replicas": 11}}, "Shorten the job's or the task's name by 1"),
        ({"name": "Job_1"}, "not a valid name"),
        ({"name": "1job", "plugins": {"svc": []}}, "Start with a letter"),
        ({"minAvailable": 3}, "there are 2 pods"),
        ({"task": {"replicas": -1}}, "replicas is -1"),
        ({"task": {"template": []}}, "must be a mapping"),
        ({"tasks": "worker"}, "list of mappings"),
        ({"plugins": {"shh": []}}, "no job plugin 'shh'"),
        ({"policies": [{"event": "PodFailed", "action": "Reboot"}]}, "unknown action"),
        ({"policies": [{"event": "PodFailed", "action": "AbortJob"}] * 2}, "same event twice"),
        ({"container": {"image": None}}, "has no image"),
        ({"container": {"resources": {"requests": {"huawei.com/Ascend910": 8}}}}, "Make them equal"),
        ({"pod": {"volumes": [{"name": "host_log"}]}}, "the volume 'host_log'"),
    ],
)
def test_what_the_missing_webhook_would_refuse(options, message):
    with pytest.raises(InputError, match=message):
        manifest(**options)


def test_defaults_respelling_and_pruning_are_no_change():
    wanted = manifest(container={"resources": {"limits": {"cpu": 0.5, "memory": "1024Mi"}}, "tty": False, "typo": 1})
    live = copy.deepcopy(stamped(wanted))
    container = live["spec"]["tasks"][0]["template"]["spec"]["containers"][0]
    container.update(resources={"limits": {"cpu": "500m", "memory": "1Gi"}}, imagePullPolicy="Always")
    del container["tty"], container["typo"]
    live["metadata"]["labels"] = {"added": "by-someone"}
    assert changed(live, wanted) == []


def test_added_removed_and_changed_fields_are_found():
    live = stamped(manifest(pod={"nodeSelector": {"a": "1", "b": "2"}, "hostIPC": False}, plugins={"env": []}))
    del live["spec"]["tasks"][0]["template"]["spec"]["hostIPC"]  # Go leaves out what is false
    wanted = manifest(pod={"nodeSelector": {"a": 9}, "hostIPC": True}, plugins={"ssh": []})
    pod = "spec.tasks[0].template.spec"
    assert set(changed(live, wanted)) == {
        f"{pod}.nodeSelector.a",
        f"{pod}.nodeSelector.b",
        f"{pod}.hostIPC",
        "spec.plugins.ssh",
        "spec.plugins.env",
    }


@pytest.mark.parametrize(("retries", "can"), [(0, True), (1, True), (2, False)])
def test_the_resume_that_volcano_would_fail_is_foreseen(retries, can):
    assert VOLCANO_JOB.can_resume({**manifest(), "status": {"retryCount": retries}}) == can
