"""Works out what must change to bring a MindIE service to its description, and refuses what cannot work."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...base.errors import InputError
from ...base.fields import dig
from ...base.parallel import side_by_side
from ...base.text import name_list
from ...jobs import kind as states
from ...jobs.ascend import ASCEND_JOB
from ...jobs.bundle import is_ours
from ...jobs.pods import is_leaving
from ...kube.client import CONNECTIONS, Client, Object
from ...kube.permissions import if_allowed
from ...kube.resources import CONFIG_MAPS, PODS, Resource
from ...mindie.fit import misfit
from ...mindie.ranks import GLOBAL_TABLE, is_up, name_of
from ...mindie.service import JOB_ID, Service
from ...mindie.upgrade import unless_deployed_earlier
from ...npu.hardware import Family
from ..jobs.find import service_jobs, views_of
from ..jobs.lifecycle import Plan, plan_absence, plan_presence
from ..jobs.prerequisites import resource_of
from ..jobs.related_objects import Step, plan_step
from ..nodes import add_holders, read_nodes

SERVICES = Resource("v1", "services")
_NAMESPACES = Resource("v1", "namespaces", namespaced=False)


@dataclass
class ServicePlan:
    common: list[Step] = field(default_factory=list)
    removals: list[Plan] = field(default_factory=list)
    at_once: list[Plan] = field(default_factory=list)  # new jobs, jobs that are down anyway, and patches
    one_by_one: list[Plan] = field(default_factory=list)  # working jobs that are replaced
    leftovers: list[Step] = field(default_factory=list)

    def diff(self) -> list[Object]:
        jobs = [diff for plan in (*self.removals, *self.at_once, *self.one_by_one) for diff in plan.diff()]
        return [step.diff() for step in self.common if step.needed] + jobs + [step.diff() for step in self.leftovers]


def plan_removal(client: Client, namespace: str, job_id: str) -> ServicePlan:
    jobs = filter(is_ours, service_jobs(client, namespace, job_id))
    removals = [Plan(ASCEND_JOB, Step(resource_of(ASCEND_JOB), None, {"kind": ASCEND_JOB.kind, **job})) for job in jobs]
    return ServicePlan(removals=removals, leftovers=_own_objects(client, namespace, job_id))


def plan_service(client: Client, service: Service, family: Family, recreate: bool) -> ServicePlan:
    jobs = _own_jobs(client, service)
    views = {
        name_of(v): v
        for v in views_of(jobs, client.list(PODS, service.namespace, labelSelector=f"{JOB_ID}={service.job_id}"))
    }
    has_namespace = if_allowed(lambda: client.get(_NAMESPACES, None, service.namespace), {}) is not None
    plan = ServicePlan(side_by_side(lambda one: plan_step(client, one), service.common, CONNECTIONS))
    for step in plan.common:
        _require_own(step.live, service)
    plan.common = [
        replace(s, changes=[]) if dig(s.live, "metadata", "name") == GLOBAL_TABLE else s for s in plan.common
    ]
    if not has_namespace:
        plan.common.insert(0, Step(_NAMESPACES, service.namespace_manifest, None))

    starting, ending = [], []
    for bundle in service.bundles:
        name = bundle.job["metadata"]["name"]
        view = views.pop(name, None)
        if view is None:
            _require_own(client.get(resource_of(ASCEND_JOB), service.namespace, name), service)
        state = "restarted" if view and recreate and view.state in states.ENDED else "present"
        if view and state == "present":
            bundle = unless_deployed_earlier(bundle, view.job)
        one = plan_presence(
            client, ASCEND_JOB, view.job if view else None, bundle, state, recreate, False, has_namespace
        )
        for step in one.related:
            _require_own(step.live, service)
        works = view and one.replace and is_up(view) and not is_leaving(view.job)
        (plan.one_by_one if works else plan.at_once).append(one)
        starting += [bundle.job] if view is None or one.replace else []
        ending += [view.job] if view and one.replace else []
    plan.removals = [plan_absence(client, ASCEND_JOB, view.job, None, False) for view in views.values()]
    needed = {one["metadata"]["name"] for one in service.manifests}
    needed |= {dig(step.live, "metadata", "name") for removal in plan.removals for step in removal.related}
    own = _own_objects(client, service.namespace, service.job_id)
    plan.leftovers = [step for step in own if dig(step.live, "metadata", "name") not in needed]
    if starting:
        nodes = read_nodes(client)
        add_holders(client, nodes, apart_from=ending + [view.job for view in views.values()], count_leaving=False)
        problem = misfit(starting, list(nodes.values()), family)
        if problem:
            raise InputError(f"{problem} Nothing was changed. Free NPUs, or ask for fewer.")
    return plan


def _own_jobs(client: Client, service: Service) -> list[Object]:
    """MindCluster tells services apart by the job id alone, across namespaces."""
    jobs = service_jobs(client, None, service.job_id)
    others = [job["metadata"] for job in jobs if job["metadata"]["namespace"] != service.namespace or not is_ours(job)]
    if others:
        names = name_list(f"{other['namespace']}/{other['name']}" for other in others)
        raise InputError(f"The job id {service.job_id} is in use by another service: {names}. Choose another job id.")
    return jobs


def _require_own(live: Object | None, service: Service) -> None:
    if live and not (is_ours(live) and dig(live, "metadata", "labels", JOB_ID) == service.job_id):
        raise InputError(
            f"The {live['kind']} {service.namespace}/{live['metadata']['name']} belongs to something else than the "
            f"service {service.job_id}. MindIE's names are fixed, so give each service its own namespace."
        )


def _own_objects(client: Client, namespace: str, job_id: str) -> list[Step]:
    return [
        Step(resource, None, {"kind": kind, **found})
        for kind, resource in (("Service", SERVICES), ("ConfigMap", CONFIG_MAPS))
        for found in client.list(resource, namespace, labelSelector=f"{JOB_ID}={job_id}")
        # What an operator makes for a job may carry the job's labels, and goes with it.
        if is_ours(found) and not found["metadata"].get("ownerReferences")
    ]
