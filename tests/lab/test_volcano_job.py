import pytest
import yaml

from tests.support.jobs import IDLE, idle, job


@pytest.mark.parametrize("flavour", ["upstream", "mindcluster"])
def test_life_of_a_job(lab, flavour):
    lab.configure(volcano=flavour)
    options = {"replicas": 2, "one_pod_per_node": True, "plugins": ["env", "svc"], "env": {"DEBUG": True}}
    changed_env = {**options, "env": {"DEBUG": False}}
    play = lab.run_tasks(
        [
            {**idle(lab, "preview", **options), "check_mode": True, "diff": True},
            idle(lab, "created", **options),
            idle(lab, "again", **options),
            {**idle(lab, "grown", **{**options, "replicas": 3}), "diff": True},
            idle(lab, "shrunk", **{**options, "replicas": 1}),
            idle(lab, "refused", **{**changed_env, "replicas": 1}),
            idle(lab, "recreated", **{**changed_env, "replicas": 1}, recreate=True),
            job("suspended", name="idle", state="suspended"),
            job("still_suspended", name="idle", state="suspended"),
            job("resumed", name="idle"),
            job("restarted", name="idle", state="restarted", wait_condition="pods[0].ready"),
            job("removed", name="idle", state="absent"),
            job("still_removed", name="idle", state="absent"),
        ]
    )
    unchanged = {"again", "still_suspended", "still_removed"}
    for record in play.records:
        (name,) = record["registered"]
        assert bool(record["result"].get("failed")) == (name == "refused"), play.output
        assert name == "refused" or record["result"]["changed"] == (name not in unchanged), name

    assert play["preview"]["pods"] == []
    pods = play["created"]["pods"]
    assert [(pod["rank"], pod["hostname"], pod["ready"]) for pod in pods] == [
        (0, "idle-worker-0.idle", True),
        (1, "idle-worker-1.idle", True),
    ]
    assert len({pod["node"] for pod in pods}) == len({pod["address"] for pod in pods}) == 2
    assert play["grown"]["pods"][:2] == pods and len(play["grown"]["pods"]) == 3
    assert play["grown"]["diff"][0]["after"]["spec.tasks[0].replicas"] == 3
    assert play["shrunk"]["pods"] == pods[:1]
    assert play["refused"]["fields"] == ["spec.tasks[0].template.spec.containers[0].env[0].value"]
    assert "recreate" in play["refused"]["msg"]
    assert (play["suspended"]["phase"], play["suspended"]["pods"]) == ("Aborted", [])
    assert play["resumed"]["pods"][0]["ready"]
    lives = [
        play[name]["job"]["metadata"]["uid"] for name in ("created", "shrunk", "recreated", "resumed", "restarted")
    ]
    assert lives[0] == lives[1] != lives[2] == lives[3] != lives[4]
    assert lab.items("pods") == []


def test_early_failures_name_their_cause(lab):
    lab.create("queues", {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": "shut"}})
    lab.wait_for(lambda: lab.get("queues", "shut").get("status"), "the queue's state")
    lab.patch("queues", "shut", {"status": {"state": "Closed"}})
    lab.configure(volcano="mindcluster")
    no_selector = {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": {"name": "bare"},
        "spec": {"tasks": [{"replicas": 1, "template": {"spec": {"containers": [npu_container(lab, 1)]}}}]},
    }
    crash = ["bash", "-c", "echo loading; echo no such dataset; exit 3"]
    never_ready = {
        "name": "a",
        "image": lab.image,
        "command": crash,
        "readinessProbe": {"exec": {"command": ["false"]}},
    }
    looping = {
        **no_selector,
        "metadata": {"name": "loop"},
        "spec": {"tasks": [{"replicas": 1, "template": {"spec": {"containers": [never_ready]}}}]},
    }
    play = lab.run_tasks(
        [
            idle(lab, "no_queue", queue="nope"),
            idle(lab, "closed_queue", queue="shut"),
            idle(lab, "no_priority", priority_class="nope"),
            job("no_selector", definition=no_selector),
            job("gone", name="bare", state="absent"),
            idle(lab, "no_image", name="unpulled", image=f"{lab.registry}/nothing:1", npus=0),
            idle(lab, "crash", name="crash", command=crash, npus=0, wait_for="completed"),
            job("loop", definition=looping),
            idle(lab, "holder", name="holder", npus=3),
            idle(lab, "too_few", name="big", replicas=4),
            idle(lab, "slow", name="slow", npus=0, wait_for="completed", wait_timeout=2),
            idle(lab, "done", name="done", npus=0, command="true", wait_for="completed"),
        ]
    )
    assert "queue 'nope' does not exist" in play["no_queue"]["msg"] and "default" in play["no_queue"]["msg"]
    assert "queue 'shut' is closed" in play["closed_queue"]["msg"]
    assert "priority class 'nope' does not exist" in play["no_priority"]["msg"]
    assert lab.get("jobs", "idle") is None
    assert "label [accelerator-type] Failed" in play["no_selector"]["msg"]
    assert f"cannot pull the image {lab.registry}/nothing:1" in play["no_image"]["msg"]
    for crashed in (play["crash"], play["loop"]):
        assert "exited with code 3" in crashed["msg"] and "no such dataset" in crashed["msg"]
    holder = play["holder"]["pods"][0]["node"]
    assert "4 pods x 4 huawei.com/Ascend910 are needed and 13 are free" in play["too_few"]["msg"]
    assert f"{holder} 1 of 4 (held by default/holder-worker-0)" in play["too_few"]["msg"]
    assert "Timed out after 2 s waiting for Volcano Job default/slow to complete" in play["slow"]["msg"]
    assert (play["done"]["phase"], play["done"]["failed"]) == ("Completed", False)


def test_no_volcano(lab):
    lab.configure(volcano="absent")
    assert "Volcano is not installed" in lab.run_tasks([idle(lab, "result")])["result"]["msg"]


def test_running_is_not_ready(lab):
    container = {**npu_container(lab, 1), "readinessProbe": {"exec": {"command": ["false"]}, "periodSeconds": 1}}
    manifest = {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": {"name": "shy"},
        "spec": {"tasks": [{"name": "a", "replicas": 1, "template": {"spec": {"containers": [container]}}}]},
    }
    play = lab.run_tasks(
        [
            job("running", definition=manifest, wait_condition="status.state.phase == 'Running'"),
            job("ready", definition=manifest, wait_timeout=1),
        ]
    )
    assert play["running"]["phase"] == "Running"
    assert play["ready"]["failed"] and "running but not ready" in play["ready"]["msg"]


def test_related_objects_go_with_the_job_and_other_peoples_objects_stay(lab, tmp_path):
    lab.create("configmaps", {"metadata": {"name": "theirs"}, "data": {"a": "1"}})
    task = {"name": "a", "replicas": 1, "template": {"spec": {"containers": [npu_container(lab, 1)]}}}
    manifest = {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "spec": {"tasks": [task]}}
    foreign = {**manifest, "metadata": {"name": "foreign"}}
    lab.create("jobs", {**foreign, "spec": {"minAvailable": 1, "tasks": [{**task, "replicas": 2, "minAvailable": 1}]}})
    shrunk = {**foreign, "spec": {"minAvailable": 1, "tasks": [{**task, "minAvailable": 1}]}}
    documents = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ours"}, "data": {"workers": 2}},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "theirs"}, "data": {"a": "1"}},
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "login"},
            "stringData": {"token": "hunter2hunter2"},
        },
        {**manifest, "metadata": {"name": "mine"}},
    ]
    source = tmp_path / "job.yaml"
    source.write_bytes(b"\xef\xbb\xbf" + yaml.safe_dump_all(documents).replace("\n", "\r\n").encode())
    play = lab.run_tasks(
        [
            job("created", src=source, wait=False),
            job("again", src=source, wait=False),
            job("removed", name="mine", state="absent"),
            job("refused", name="foreign", state="absent"),
            job("not_suspended", name="foreign", state="suspended"),
            job("not_shrunk", definition=shrunk, wait=False),
        ],
        "--diff",
        "-vvv",
    )
    assert [play[name]["changed"] for name in ("created", "again", "removed")] == [True, False, True], play.output
    assert "hunter2" not in play.output and "aHVudGVyMmh1bnRlcjI" not in play.output
    assert lab.get("configmaps", "theirs") and not lab.get("configmaps", "ours") and not lab.get("secrets", "login")
    assert "force: true" in play["refused"]["msg"] and lab.get("jobs", "foreign")
    assert "force: true to suspend" in play["not_suspended"]["msg"] and lab.get("pods", "foreign-a-0")
    assert "force: true to shrink" in play["not_shrunk"]["msg"] and lab.get("pods", "foreign-a-1")
    forced = lab.run_tasks([job("result", name="foreign", state="suspended", force=True)])
    assert forced["result"]["phase"] == "Aborted"


def test_every_module_says_why_a_job_waits(lab):
    lab.configure(volcano_version="1.7")
    queue = {"metadata": {"name": "small"}, "spec": {"capability": {"huawei.com/Ascend910": 4}}}
    lab.create("queues", {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", **queue})
    play = lab.run_tasks(
        [
            idle(lab, "typo", name="typo", replicas=4, node_selector={"pool": "none"}, wait_for_npus=True),
            idle(lab, "behind", name="behind", wait_timeout=1),
            {"npuops.ascend.npu_job_info": {"name": "behind"}, "register": "verified"},
            idle(lab, "capped", name="capped", replicas=2, queue="small", wait_for_npus=True),
        ]
    )
    assert "is not going to be ready. No node has the labels" in play["typo"]["msg"], play.output
    assert "may reserve 16 NPUs" in play["typo"]["msg"]
    for told in (play["behind"]["msg"], play["verified"]["cause"]):
        assert "The queued job default/typo reserves 16 NPUs" in told
    assert "is not going to be ready. Queue small allows 4 NPUs, and 8 are needed" in play["capped"]["msg"]


def test_text_arrives_in_the_container_as_written(lab, tmp_path):
    (tmp_path / "job.yaml").write_text(f"""
        apiVersion: batch.volcano.sh/v1alpha1
        kind: Job
        metadata: {{name: plain}}
        spec:
          tasks:
            - name: a
              replicas: 1
              template:
                spec:
                  restartPolicy: Never
                  terminationGracePeriodSeconds: 1
                  containers:
                    - name: main
                      image: {lab.image}
                      command: [echo, 3.10, 0701, $(AT), OFF]
                      env:
                        - name: AT
                          value: 12:30:00
    """)
    short = {"command": ["echo", "$(WORD)", "$$", "$$(WORD)"], "env": {"WORD": "pa$$$word"}, "npus": 0}
    play = lab.run_tasks(
        [
            job("plain", src=tmp_path / "job.yaml", wait_for="completed"),
            idle(lab, "short", wait_for="completed", **short),
            idle(lab, "again", wait_for="completed", **short),
        ]
    )
    assert lab.logs("plain-a-0") == "3.10 0701 12:30:00 OFF\n", play.output
    assert lab.logs("idle-worker-0") == "pa$$$word $$ $(WORD)\n"
    assert not play["again"]["changed"] and not play["again"]["failed"]


def npu_container(lab, npus):
    wanted = {"huawei.com/Ascend910": npus}
    return {"name": "main", "image": lab.image, "command": IDLE, "resources": {"requests": wanted, "limits": wanted}}


def test_a_task_in_the_background_shows_no_secret(lab):
    container = {"name": "c", "image": lab.image, "env": [{"name": "MYSQL_PWD", "value": "{{ 'FAKE' ~ 'pa$$word' }}"}]}
    task = {"name": "w", "replicas": 1, "template": {"spec": {"containers": [container]}}}
    manifests = [
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"a": "{{ 'FAKE' ~ 'data' }}"}},
        {
            "apiVersion": "batch.volcano.sh/v1alpha1",
            "kind": "Job",
            "metadata": {"name": "s"},
            "spec": {"tasks": [task]},
        },
    ]
    background = {"npuops.ascend.volcano_job": {"definition": manifests, "wait": False}, "async": 60, "poll": 1}
    play = lab.run_tasks([background], "-vvv", "--diff")
    assert play.rc == 0 and "MYSQL_PWD" in play.output and "FAKE" not in play.output, play.output
