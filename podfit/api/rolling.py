"""Whether a workload has pods of a former template left to replace. Scaling and evictions must not look like that."""

from podfit.api.base import Json
from podfit.api.kinds import DAEMON_SET, DEPLOYMENT, STATEFUL_SET
from podfit.api.meta import Ref
from podfit.api.times import parse_time


def is_argo_rollout(ref: Ref) -> bool:
    return ref.short_kind == "rollout.argoproj.io"


def is_rolling_out(ref: Ref, spec: Json, status: Json) -> bool:
    if is_argo_rollout(ref):
        return _argo_rollout(status) or _argo_restart(spec, status)
    rule = _BUILT_IN.get((ref.api_version, ref.kind))
    return rule is not None and rule(spec, status)


def _deployment(spec: Json, status: Json) -> bool:
    updated = status.get("updatedReplicas", 0)
    # One that was paused before its template changed has not begun.
    return bool(status.get("replicas", 0) > updated and (updated or not spec.get("paused")))


def _stateful_set(spec: Json, status: Json) -> bool:
    strategy = spec.get("updateStrategy") or {}
    if strategy.get("type") == "OnDelete" or status.get("currentRevision") == status.get("updateRevision"):
        return False
    replicas = spec.get("replicas", 1)
    # Past a partition the revisions differ for good, and an eviction lowers the count of updated pods.
    if partition := (strategy.get("rollingUpdate") or {}).get("partition", 0):
        return bool(min(status.get("currentReplicas", 0), replicas) > partition)
    return bool(status.get("updatedReplicas", 0) < replicas)


def _daemon_set(spec: Json, status: Json) -> bool:
    on_delete = (spec.get("updateStrategy") or {}).get("type") == "OnDelete"
    return not on_delete and status.get("updatedNumberScheduled", 0) < status.get("currentNumberScheduled", 0)


def _argo_rollout(status: Json) -> bool:
    stable, wanted = status.get("stableRS"), status.get("currentPodHash")
    # An aborted one keeps wanting its new template, and stays on the stable one.
    return bool(stable and wanted and stable != wanted and not status.get("abort"))


def _argo_restart(spec: Json, status: Json) -> bool:
    """Its controller copies the time to the status once every pod is newer."""
    return parse_time(spec.get("restartAt")) > parse_time(status.get("restartedAt"))


_BUILT_IN = {
    (kind.api_version, kind.name): rule
    for kind, rule in ((DEPLOYMENT, _deployment), (STATEFUL_SET, _stateful_set), (DAEMON_SET, _daemon_set))
}
