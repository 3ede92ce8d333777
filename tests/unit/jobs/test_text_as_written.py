import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.base.yaml_input import parse_documents
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.bundle import bundle_from
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.kinds import KINDS
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.volcano import VOLCANO_JOB
from lab.standins.kubelet.environment import expand

MANIFEST = """
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: sft
  labels: &labels {python: 3.10, 0701: OFF}
  annotations: {sp-block: 16}
spec:
  queue: 2026
  tasks:
    - name: a
      replicas: &two 2
      template:
        metadata:
          labels: {<<: *labels, day: 0701}
        spec:
          hostNetwork: yes
          nodeSelector: {version: 1.20}
          tolerations: [{key: 1, value: on, tolerationSeconds: 30}]
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms: [{matchExpressions: [{key: cann, operator: In, values: [8.10]}]}]
          volumes: [{name: v, secret: {secretName: 007, defaultMode: 0400, optional: off}}]
          containers:
            - name: main
              image: image
              args: [--lr, 1.0e-4, 1_000]
              ports: [{name: web, containerPort: 80}]
              resources: {limits: {cpu: 0.50}}
              env:
                - {name: AT, value: "12:30:00"}
                - name: TOO
                  value: 12:30:00
                - {name: PODS, value: *two}
                - {name: NONE, value: null}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, immutable: no, data: {mode: OFF, id: 0x10}}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: p}, value: 1000}
  - {apiVersion: example.com/v1, kind: Theirs, metadata: {name: t, labels: {v: 1.10}}, data: {size: 3}}
"""


def test_string_fields_stay_as_written_and_the_others_keep_their_types():
    bundle = bundle_from(VOLCANO_JOB, parse_documents(MANIFEST, "src"), None, None)
    (task,), (config_map, priority, theirs) = bundle.job["spec"]["tasks"], bundle.related
    pod = task["template"]["spec"]
    (container,) = pod["containers"]
    assert task["template"]["metadata"]["labels"] == {"python": "3.10", "0701": "OFF", "day": "0701"}
    assert (bundle.job["spec"]["queue"], task["replicas"], pod["hostNetwork"]) == ("2026", 2, True)
    assert pod["nodeSelector"] == {"version": "1.20"} and "['8.10']" in str(pod["affinity"])
    assert pod["tolerations"] == [{"key": "1", "value": "on", "tolerationSeconds": 30}]
    assert pod["volumes"][0]["secret"] == {"secretName": "007", "defaultMode": 0o400, "optional": False}
    assert container["args"] == ["--lr", "1.0e-4", "1_000"]
    assert (container["ports"][0]["containerPort"], container["resources"]["limits"]["cpu"]) == (80, 0.5)
    assert [variable["value"] for variable in container["env"]] == ["12:30:00", "12:30:00", "2", None]
    assert (config_map["data"], config_map["immutable"]) == ({"mode": "OFF", "id": "0x10"}, False)
    assert (priority["value"], theirs["data"], theirs["metadata"]["labels"]) == (1000, {"size": 3}, {"v": "1.10"})


def test_generate_name_is_refused_by_name_unless_a_name_is_given():
    documents = parse_documents(MANIFEST.replace("name: sft", "generateName: sft-"), "src")
    with pytest.raises(InputError, match=r"generateName 'sft-'.*A rerun needs a fixed name"):
        bundle_from(VOLCANO_JOB, documents, None, None)
    assert bundle_from(VOLCANO_JOB, documents, "fixed", None).job["metadata"]["name"] == "fixed"


def arriving(kind, text, name="PLAIN"):
    """The command's word and the variable, as the container gets them."""
    job = kind.build({"name": "j", "image": "i", "command": ["echo", text], "env": {name: text}})[-1]
    container = kind.roles(job)[0].template["spec"]["containers"][0]
    return [expand(each, {"HOME": "/root"}) for each in (container["command"][1], container["env"][-1]["value"])]


@pytest.mark.parametrize("kind", KINDS.values())
@pytest.mark.parametrize(
    ("written", "arrives"),
    [
        ("pa$$word", "pa$$word"),
        ("kill $$; echo $$$ $HOME $(echo $$) $$(", "kill $$; echo $$$ $HOME $(echo $$) $$("),
        ("$(HOME)/$$", "/root/$$"),
        ("$$(HOME)", "$(HOME)"),
    ],
)
def test_dollars_arrive_as_written_and_references_still_work(kind, written, arrives):
    assert arriving(kind, written) == [arrives, arrives]


@given(st.text("$()a ", min_size=1))
def test_any_password_arrives_whole(password):
    assert arriving(VOLCANO_JOB, password, "DB_PASSWORD")[1] == password
