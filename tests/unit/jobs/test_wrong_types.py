"""Any value of the wrong type, anywhere in a manifest or an option, is taken or refused, but raises nothing else."""

import contextlib
import copy

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.npuops.ascend.plugins.filter.shared_logs import shared_logs
from ansible_collections.npuops.ascend.plugins.module_utils.base.errors import InputError
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.bundle import bundle_from
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.diff import stamped
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.kinds import KINDS
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.log_mounts import Storage, wire_pod
from ansible_collections.npuops.ascend.plugins.module_utils.jobs.mindcluster import require_schedulable
from tests.support.mindie import objects

WRONG = (None, "text", 7, True, [], ["text"], [{}], [["text"]], {}, {"key": "text"})
SHORT = {"name": "train", "image": "a", "command": "run", "replicas": 2, "npus": 8, "hardware": "a2"}
SHORT |= {"framework": "mindspore", "one_pod_per_node": True, "fault_retries": 1, "env": {"A": "b"}}


def spoiled(value):
    """Copies with one part replaced, and the path to it."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for path, wrong in (*(((), wrong) for wrong in WRONG), *spoiled(value[key])):
            changed = copy.copy(value)
            changed[key] = wrong
            yield (key, *path), changed


def crashes(value, use):
    found = {}
    for path, changed in spoiled(value):
        try:
            with contextlib.suppress(InputError, AnsibleFilterError):
                use(copy.deepcopy(changed))
        except Exception as error:
            found[path] = repr(error)
    return found


def prepare(kind, documents):
    job = bundle_from(kind, documents, None, None).job
    for role in kind.roles(job):
        wire_pod(role.template, Storage.parse("/logs", "train"))
    require_schedulable(kind, job)
    assert stamped(job) and isinstance(kind.queue(job), str) and kind.survives_failed_pods(job) in (True, False)


def template_of(kind):
    return kind.roles(kind.build(SHORT)[-1])[-1].template


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_in_a_manifest(kind):
    assert crashes(kind.build(SHORT), lambda documents: prepare(kind, documents)) == {}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_in_a_pod_template(kind):
    assert crashes(template_of(kind), lambda own: prepare(kind, kind.build(SHORT | {"pod_template": own}))) == {}


def test_in_a_services_pod_template():
    own = template_of(KINDS["ascend_job"])
    assert crashes(own, lambda own: objects(pod_template=own, shared_logs="/logs")) == {}


def test_in_the_filter():
    given = [template_of(KINDS["ascend_job"]), {"root": "/logs", "job": "a", "nfs_server": "nas", "perf_dir": "/perf"}]
    assert crashes(given, lambda arguments: shared_logs(*arguments)) == {}
