"""What `explain` adds to a plan: recent changes, holds that only a worker meets, and the link to the run."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from activities.key import Key
from cli.answers.assessment import Assessment
from cli.answers.links import run_url
from cli.answers.live import LiveCluster
from cli.answers.origins import Origins, origins_of
from cli.layout import some_of
from podfit.api import annotations as keys
from podfit.api.advised import summarize_advised
from podfit.api.base import Json
from podfit.api.constraints import EVICTION_LEASE, RESIZE_LEASE
from podfit.api.kinds import EVENT, LEASE
from podfit.api.records.reading import last_change_of
from podfit.api.records.state import VpaState
from podfit.api.size import describe_sizes
from podfit.api.times import format_duration, parse_time
from podfit.errors import PodfitError
from podfit.kube.errors import Forbidden
from podfit.rules.katalyst.status import UPDATED
from podfit.rules.model.controls import read_controls
from podfit.rules.model.plan import Action
from podfit.rules.model.reasons import Reason
from podfit.rules.sizing.floors import what_is_too_little
from workers.runtime.connection import cluster_name

_MOST_CHANGES = 10
_DOUBTS = (("RecommendationProvided", "False"), ("ConfigUnsupported", "True"), ("LowConfidence", "True"))
# A failure that goes on has its event once an hour.
_FAILURE_SECONDS = 3600


class Happening(NamedTuple):
    at: int
    reason: str
    message: str


@dataclass(frozen=True)
class Background:
    holds: list[str]
    floors: list[str]
    changes: list[Happening]
    recommender: str
    """Why it has no recommendation, or holds the one that it has."""
    origins: Origins
    workflow_id: str = ""
    url: str = ""


async def read_background(cluster: LiveCluster, found: Assessment, ui_url: str) -> Background:
    vpa = found.vpa
    raw = await cluster.list_if_allowed(EVENT, vpa.namespace, {"fieldSelector": f"involvedObject.uid={vpa.uid}"})
    events = sorted(map(_happening, raw))
    state = read_controls(vpa, cluster.settings.options()).state
    floors = [f"{what_is_too_little(each)}: {each.cause}" for each in state.floors if each.until > time.time()]
    changes = sorted([*events, *_history(state), *_recorded_changes(found)], key=lambda each: each.at)[-_MOST_CHANGES:]
    holds = await _holds(cluster, found, events) if any(each.step for each in found.pods) else _budgets(found)
    listed = await cluster.list_if_allowed(
        vpa.flavor.kind, vpa.namespace, {"fieldSelector": f"metadata.name={vpa.name}"}
    )
    advised = next((summarize_advised(vpa.flavor, raw) for raw in listed), None)
    recommender = _recommenders_word(advised.conditions if advised else [])
    origins = origins_of(vpa, advised, recommender)
    try:
        name = await cluster_name(cluster.kube, cluster.settings)
    except PodfitError:
        cluster.notes.append("no link to the run: you may not read the namespace kube-system; set --cluster-name")
        return Background(holds, floors, changes, recommender, origins)
    workflow_id = Key(vpa.flavor, vpa.namespace, vpa.name).workflow_id(name)
    url = run_url(workflow_id, ui_url)
    if not url:
        cluster.notes.append("no link to the run: set --temporal-ui-url to the address of Temporal's UI")
    return Background(holds, floors, changes, recommender, origins, workflow_id, url)


def _recommenders_word(conditions: list[Json]) -> str:
    said = (each for each in conditions if (each.get("type"), each.get("status")) in _DOUBTS)
    return next((f"{each.get('reason', each['type'])}: {each.get('message', '')}" for each in said), "")


def _happening(event: Json) -> Happening:
    at = event.get("lastTimestamp") or event["metadata"].get("creationTimestamp")
    return Happening(parse_time(at), event.get("reason", ""), event.get("message", ""))


def _history(state: VpaState) -> list[Happening]:
    """It outlasts events, which the API server keeps for an hour."""
    return [
        Happening(
            each.at, each.outcome, f"from {describe_sizes(each.before)} to {describe_sizes(each.to)} ({each.why})"
        )
        for each in state.history
    ]


def _recorded_changes(found: Assessment) -> list[Happening]:
    """Pods that got the same change share a line."""
    groups: dict[tuple[str, str], list[tuple[int, str]]] = {}
    for pod in (each.pod for each in found.pods):
        record = last_change_of(pod)
        if record and record.failed and (refusal := record.refusal):
            what = f"{describe_sizes(refusal.sizes)} ({refusal.reason}: {refusal.detail})"
            reason = refusal.kind[0].upper() + refusal.kind[1:]
            groups.setdefault((reason, what), []).append((refusal.at, pod.name))
        elif record and record.at and pod.sizes == record.to:
            start = f"from {describe_sizes(record.before)}" if record.before else "as it was created,"
            groups.setdefault(("Changed", f"{start} to {describe_sizes(record.to)}"), []).append((record.at, pod.name))
    return [
        Happening(max(pods)[0], reason, f"{some_of([name for _, name in pods])}: {what}")
        for (reason, what), pods in groups.items()
    ]


async def _holds(cluster: LiveCluster, found: Assessment, events: list[Happening]) -> list[str]:
    vpa, now = found.vpa, time.time()
    holds = _budgets(found)
    actions = {step.action for each in found.pods if (step := each.step)}
    for name in sorted({EVICTION_LEASE if action is Action.EVICT else RESIZE_LEASE for action in actions}):
        if in_use := await rate_limit_in_use(cluster, name):
            holds.append(f"{Reason.RATE_LIMITED}: {in_use}")
    updated = next((each for each in vpa.status.get("conditions") or () if each["type"] == UPDATED), None)
    failures = [each for each in events if each.reason == "UpdateFailed" and now - each.at < _FAILURE_SECONDS]
    if updated and updated["status"] == "False":
        holds.append(f"a worker's last pass said {updated.get('reason')}: {updated.get('message', '')}")
    elif failures:
        holds.append(f"a pass failed {format_duration(now - failures[-1].at)} ago: {failures[-1].message}")
    if not vpa.standard and not updated:
        holds.append("no worker has reported on this VPA yet; `podfit doctor` shows whether one is running")
    return holds or [
        "nothing that shows from here. If nothing happens in a few seconds, `podfit doctor` shows whether a worker "
        "is running; it may also have other flags than this command, or --dry-run"
    ]


def _budgets(found: Assessment) -> list[str]:
    held = [each for each in found.pods if each.verdict.reason is Reason.POD_DISRUPTION_BUDGET]
    return [f"{held[0].verdict.detail}, and covers {some_of([each.pod.name for each in held])}"] if held else []


async def rate_limit_in_use(cluster: LiveCluster, lease: str) -> str:
    wait = await _full_at(cluster, lease) - time.time()
    in_use = f"the cluster-wide limit (Lease {lease}) is in use, and back to its full burst in "
    return in_use + format_duration(wait) if wait > 0 else ""


async def _full_at(cluster: LiveCluster, name: str) -> float:
    try:
        lease = await cluster.kube.find(LEASE, cluster.settings.lease_namespace, name) or {"metadata": {}}
        return min(time.time() + 10**9, float(lease["metadata"].get("annotations", {}).get(keys.BUCKET_FULL_AT, 0)))
    except (Forbidden, ValueError):
        return 0
