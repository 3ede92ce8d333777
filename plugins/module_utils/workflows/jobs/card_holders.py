"""Who holds which card in the whole cluster, read in one pass together with one job's own pods."""

from __future__ import annotations

from ...jobs.health import JobView
from ...jobs.kind import JobKind
from ...jobs.pods import in_rank_order, is_owned
from ...kube.client import Client, Object, lean
from ...kube.permissions import or_refusal
from ...kube.resources import PODS
from ...verify.job import holding_of
from ..nodes import UNFINISHED
from .wait import read_view

_FINISHED = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown"


class CardHolders:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.holdings: list[tuple[str, str, list[int]]] = []
        self.unread = ""  # why there are no holdings

    def take(self, job: Object | None = None) -> list[Object]:
        """Returns the job's unfinished pods."""
        listed, self.unread = or_refusal(
            lambda: self._client.list(
                PODS,
                keep=lambda pod: (holding_of(pod), lean(pod) if job and is_owned(pod, job) else None),
                fieldSelector=UNFINISHED,
            )
        )
        self.holdings = [holding for holding, _pod in listed or []]
        return [pod for _holding, pod in listed or [] if pod]

    def take_with_view(self, kind: JobKind, job: Object) -> JobView:
        unfinished, metadata = self.take(job), job["metadata"]
        if self.unread:
            return read_view(self._client, kind, job)
        # Read second, so that a pod which ends between the two lists is in both rather than in neither.
        selectors = {"labelSelector": f"{kind.job_label}={metadata['name']}", "fieldSelector": _FINISHED}
        finished = self._client.list(PODS, metadata["namespace"], False, None, **selectors)
        pods = {pod["metadata"]["uid"]: pod for pod in (*unfinished, *finished)}
        return JobView(kind, job, in_rank_order(kind, job, pods.values()))
