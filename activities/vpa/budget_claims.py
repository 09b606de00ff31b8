"""Keeps VPAs that share a PodDisruptionBudget from spending the same room at the same instant.

Kubernetes counts an eviction as it happens, but a restart only afterwards. So a batch first names its pods on a Lease.
The answer to that write shows the claims that came before, and each later one sees this.
"""

import contextlib
import time
from collections.abc import AsyncIterator

import msgspec

from podfit.api.base import Json
from podfit.api.constraints import RESIZE_LEASE, DisruptionBudget, summarize_disruption_budget
from podfit.api.kinds import DISRUPTION_BUDGET, LEASE, POD
from podfit.api.pod import summarize_pod
from podfit.api.vpa import digest
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, KubeError, NotFound
from podfit.rules.model.plan import Step
from podfit.rules.model.reasons import Obstacle, Reason
from podfit.rules.pod.budget import without_room

_PREFIX = "claims.podfit.dev/"
# As long as a plan lasts, and then a request that hangs.
_CLAIM_SECONDS = 60


class _Claim(msgspec.Struct):
    planned_at: float
    pods: list[str]
    """Digests of their UIDs."""


class BudgetClaims:
    def __init__(self, kube: KubeClient, lease_namespace: str) -> None:
        self._kube = kube
        self._lease_namespace = lease_namespace

    @contextlib.asynccontextmanager
    async def claiming(
        self, namespace: str, vpa_uid: str, planned_at: float, steps: list[Step]
    ) -> AsyncIterator[dict[str, Obstacle]]:
        """Gives, by pod, the steps that must not be taken. After an exception the claim stays until it runs out."""
        steps = [step for step in steps if step.budgets]
        if not steps or self._kube.dry_run:
            yield {}
            return
        own = f"{_PREFIX}{digest(vpa_uid)}-"
        key, ended = own + digest(steps[0].uid, planned_at), list[str]()
        try:
            claims = await self._store(key, _Claim(planned_at, [digest(step.uid) for step in steps]))
            # A VPA's passes follow one another, so what an earlier one has claimed is done or given up.
            ended = [
                name
                for name, claim in claims.items()
                if abs(time.time() - claim.planned_at) > _CLAIM_SECONDS
                or (name.startswith(own) and claim.planned_at < planned_at)
            ]
            claimed = {pod for name, claim in claims.items() if name not in (key, *ended) for pod in claim.pods}
            held = await self._count(namespace, steps, claimed)
        except KubeError as error:
            failed = Obstacle(Reason.SERVER_ERROR, f"its PodDisruptionBudget cannot be counted: {error}")
            held = {step.pod: failed for step in steps}
        yield held
        with contextlib.suppress(KubeError):
            await self._annotate(dict.fromkeys((key, *ended)))

    async def _store(self, key: str, claim: _Claim) -> dict[str, _Claim]:
        annotations: Json = {key: msgspec.json.encode(claim).decode()}
        try:
            lease = await self._annotate(annotations)
        except NotFound:
            with contextlib.suppress(Conflict):
                await self._kube.create(LEASE, self._lease_namespace, {"metadata": {"name": RESIZE_LEASE}})
            lease = await self._annotate(annotations)
        return {
            name: _read(text) for name, text in lease["metadata"]["annotations"].items() if name.startswith(_PREFIX)
        }

    async def _annotate(self, annotations: Json) -> Json:
        body = {"metadata": {"annotations": annotations}}
        return await self._kube.patch(LEASE, self._lease_namespace, RESIZE_LEASE, body)

    async def _count(self, namespace: str, steps: list[Step], claimed: set[str]) -> dict[str, Obstacle]:
        held = {}
        for name in sorted({name for step in steps for name in step.budgets}):
            wanted = {step.uid: step.pod for step in steps if name in step.budgets}
            for uid in await self._without_room(namespace, name, list(wanted), claimed):
                detail = f"PodDisruptionBudget {name} has no room left for now"
                held[wanted[uid]] = Obstacle(Reason.POD_DISRUPTION_BUDGET, detail)
        return held

    async def _without_room(self, namespace: str, name: str, wanted: list[str], claimed: set[str]) -> list[str]:
        budget = await self._budget(namespace, name)
        if budget is None or budget.selector is None:
            return []
        pages = self._kube.pages(POD, namespace, {"labelSelector": budget.selector})
        pods = [summarize_pod(raw) async for page in pages for raw in page.get("items") or ()]
        # A pod that was evicted meanwhile is no longer among those that are up, so the budget has to show it.
        budget = await self._budget(namespace, name) or budget
        return without_room(budget, pods, {pod.uid for pod in pods if digest(pod.uid) in claimed}, wanted)

    async def _budget(self, namespace: str, name: str) -> DisruptionBudget | None:
        """By a list, which is all that a watch needs permission for."""
        query = {"fieldSelector": f"metadata.name={name}"}
        found = await self._kube.request("GET", DISRUPTION_BUDGET.path(namespace), query=query)
        return next(map(summarize_disruption_budget, found.get("items") or ()), None)


def _read(text: str) -> _Claim:
    try:
        return msgspec.json.decode(text, type=_Claim)
    except ValueError:
        return _Claim(0, [])
