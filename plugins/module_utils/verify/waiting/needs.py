"""What a job's pods ask of the cluster."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping, Sequence

from ...base.fields import Object, dig
from ...jobs.amounts import Amounts, add_to, requests_of
from ...jobs.health import JobView
from ...jobs.pods import phase_of
from .hosts import REQUIRED, all_hold

_PLACING_FIELDS = ("nodeSelector", "affinity", "tolerations")


@dataclass
class Need:
    """Pods that are alike to the scheduler, such as a master and its workers. Those that have ended do not count."""

    spec: Object
    requests: Amounts  # of one pod
    one_per_node: bool
    pods: int = 0
    least: int = 0  # that must run at the same time
    nodes: list[str] = field(default_factory=list)  # of the pods that have one
    due: int = 0  # pods that the scheduler tries to place now

    def is_like(self, other: Need) -> bool:
        placed_alike = all(self.spec.get(key) == other.spec.get(key) for key in _PLACING_FIELDS)
        return placed_alike and (self.requests, self.one_per_node) == (other.requests, other.one_per_node)


def needs_of(view: JobView) -> list[Need]:
    needs: list[Need] = []
    for role in view.kind.roles(view.job):
        pods = [pod for pod in view.pods if view.kind.place_of(pod)[0].lower() == role.name.lower()]
        live = [pod for pod in pods if phase_of(pod) not in ("Succeeded", "Failed")]
        # A real pod also has what admission added, such as a LimitRange's defaults.
        own = _need_of(view, live[0] if live else role.template)
        need = next((known for known in needs if known.is_like(own)), own)
        if need is own:
            needs.append(own)
        ended = len(pods) - len(live)
        need.pods += max(0, role.replicas - ended)
        need.least += max(0, role.least - ended)
        need.nodes += [pod["spec"]["nodeName"] for pod in live if pod["spec"].get("nodeName")]
    for need in needs:
        need.due = max(0, (need.pods if gang_is_met(needs) else need.least) - len(need.nodes))
    return needs


def gang_is_met(needs: Sequence[Need]) -> bool:
    return all(len(need.nodes) >= need.least for need in needs)


def total_of(needs: Sequence[Need], counts: Sequence[int]) -> Amounts:
    total: Amounts = {}
    for need, count in zip(needs, counts):
        if count:
            add_to(total, need.requests, count)
    return total


def told_selector(spec: Object) -> str:
    """Such as "the labels pool=a"."""
    labels = ", ".join(f"{key}={value}" for key, value in (spec.get("nodeSelector") or {}).items())
    terms = []
    for term in dig(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms") or []:
        rules = (term.get("matchExpressions") or []) + (term.get("matchFields") or [])
        terms.append(" and ".join(map(_told_rule, rules)))
    parts = [f"the labels {labels}"] if labels else []
    if terms:
        parts.append(f"what the pods' node affinity asks for ({' or '.join(terms)})")
    return " and ".join(parts)


def claims_of(view: JobView) -> list[str]:
    names = []
    for role in view.kind.roles(view.job):
        for volume in dig(role.template, "spec", "volumes") or []:
            name = dig(volume, "persistentVolumeClaim", "claimName")
            if name and role.replicas and name not in names:
                names.append(name)
    return names


def _told_rule(rule: Object) -> str:
    return f"{rule.get('key')} {rule.get('operator')} {','.join(map(str, rule.get('values') or []))}".strip()


def _need_of(view: JobView, pod: Object) -> Need:
    spec = pod.get("spec") or {}
    labels = {view.kind.job_label: view.job["metadata"]["name"], **(dig(pod, "metadata", "labels") or {})}
    terms = dig(spec, "affinity", "podAntiAffinity", REQUIRED) or []
    return Need(spec, requests_of(spec), any(_keeps_apart(term, labels) for term in terms))


def _keeps_apart(term: Object, labels: Mapping[str, str]) -> bool:
    selector = term.get("labelSelector")
    if selector is None or term.get("topologyKey") != "kubernetes.io/hostname":
        return False
    has_labels = (selector.get("matchLabels") or {}).items() <= labels.items()
    return has_labels and all_hold(selector.get("matchExpressions") or [], labels)
