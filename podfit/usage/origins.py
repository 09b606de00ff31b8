"""Whether the series under a workload's pod names are its own, and not those of its like in another cluster."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from podfit.api.sample import FEW_REPLICAS, has_start_up
from podfit.rules.advice.advisor import Trouble
from podfit.rules.advice.entry import Doubt
from podfit.usage.answer import QueryFailed
from podfit.usage.pod_names import Owner, is_generated
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.queries import CLUSTER_LABELS, LAST_SEEN, Batch

Cluster = frozenset[tuple[str, str]]
"""Those of a series' labels that name one. Most often there are none."""

# A cgroup's path has its pod's UID, which the systemd driver writes with underscores.
_POD_UID = re.compile(r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})")
# VictoriaMetrics has no points in the last 30 s, and a pod that runs is scraped at least every two minutes.
_LATE_SECONDS, _RUNNING_SECONDS = 30, 120
_REMEMBERED_SECONDS = 3600
_MOST_REFERENCES = 8


class SeenPod(NamedTuple):
    cluster: Cluster
    pod: str
    is_ours: bool | None
    """None if nothing tells, as with a name that a StatefulSet has in every cluster."""
    runs: bool = True


class Origins:
    """Of one batch. Each answer adds to the clusters that an owner's series are of."""

    def __init__(self, owners: Sequence[Owner], at: int) -> None:
        self.owners, self.at, self.warning = owners, at, ""
        self.seen_pods: list[list[SeenPod]] = [[] for _ in owners]
        self.clusters: list[set[Cluster]] = [set() for _ in owners]
        self.pods: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
        """By an owner's position and a container's name, those with usage in the last step."""


class OriginCheck:
    """Its methods block."""

    def __init__(self, client: PrometheusClient) -> None:
        self._client, self._step = client, client.step
        self._references: list[Owner] = []
        self._references_read: tuple[int, list[Origins]] = 0, []
        self._since = time.time()
        self._known: list[set[tuple[str, str]]] = [set(), set()]
        """The names and UIDs of pods, of late and before. A series outlasts its pod by minutes."""
        self._refused: dict[tuple[str, str, str], Trouble] = {}
        """For their past, which is too dear to read again at each step."""

    def pick_references(self, owners: Iterable[Owner]) -> None:
        """A few workloads of this cluster, whose series show its labels where an owner's own cannot."""
        fit = (each for each in owners if each.kind in ("Deployment", "DaemonSet"))
        self._references = list(islice((e for e in fit if 0 < len(e.pod_names) <= FEW_REPLICAS), _MOST_REFERENCES))

    def read(self, owners: Sequence[Owner], last: int, now: float) -> Origins:
        """The owners have the pods of `now`, and `last` is the end of the last step."""
        origins = Origins(owners, max(last, int(now) - _LATE_SECONDS))
        if origins.at > self._since + _REMEMBERED_SECONDS:
            self._since, self._known, self._refused = origins.at, [set(), self._known[0]], {}
        for owner in owners:
            uids = (uid for name, uid in owner.pod_uids.items() if not is_generated(name))
            self._known[0].update((owner.namespace, each) for each in (*owner.pod_names, *owner.pod_uids, *uids))
        batch, kept = Batch(owners, self._step, self._client.options.selector), ", ".join(CLUSTER_LABELS)
        query = f"max by (namespace, pod, container, id, {kept}) {batch.by_pod(LAST_SEEN)}"
        answer = self._client.query_range(query, origins.at, origins.at, self._step)
        origins.warning = answer.warning
        for labels, _, times in answer.series:
            seen_at = times.max(initial=0)
            for position in batch.positions_of(labels) if seen_at >= last - self._step else ():
                is_ours, runs = self._is_ours(owners[position], labels), seen_at >= origins.at - _RUNNING_SECONDS
                origins.seen_pods[position].append(SeenPod(cluster_of(labels), labels["pod"], is_ours, runs))
                origins.clusters[position].add(cluster_of(labels))
                if is_ours is not False:
                    origins.pods[position, labels["container"]].add(labels["pod"])
        return origins

    def refusals(self, origins: Origins, *, with_past: bool = False) -> list[Trouble | None]:
        """For each owner, why its series cannot be used. It is asked before their past is read, and after."""
        found = []
        for owner, own, clusters in zip(origins.owners, origins.seen_pods, origins.clusters, strict=True):
            others = self._others(origins) if clusters - _shown_ours(own) else []
            refusal = self._refused.get(owner[:3]) or why_not_own(
                len(owner.pod_names), own, clusters, others, self._client.options.selector
            )
            if refusal and with_past and clusters - {each.cluster for each in own}:
                self._refused[owner[:3]] = refusal
            found.append(refusal)
        return found

    def _others(self, origins: Origins) -> list[SeenPod]:
        at, seen = self._references_read
        if at != origins.at:
            seen = []
            for each in self._references:
                # One workload's failure must not cost the others their advice.
                with suppress(QueryFailed):
                    seen.append(self.read([each], origins.at, origins.at))
            self._references_read = origins.at, seen
        origins.warning = max([origins.warning, *(each.warning for each in seen)])
        return [pod for each in seen for pod in each.seen_pods[0]]

    def _is_ours(self, owner: Owner, labels: Mapping[str, str]) -> bool | None:
        def known(name: str) -> bool:
            return any((owner.namespace, name) in each for each in self._known)

        if is_generated(pod := labels["pod"]):
            # A Job's pods may be deleted as soon as they end.
            return known(pod) or (False if has_start_up(owner.kind) else None)
        if owner.pod_uids and (uids := _POD_UID.findall(labels.get("id", ""))):
            return known(uids[-1].replace("_", "-"))
        return None if known(pod) else False


def why_not_own(
    replicas: int, own: Sequence[SeenPod], clusters: set[Cluster], others: Sequence[SeenPod], selector: str
) -> Trouble | None:
    """`clusters` are those of all of a workload's series, past ones too. `others` are the pods of other workloads."""
    if mixed := why_mixed(dict(each.cluster) for each in own):
        return Trouble(Doubt.UNAVAILABLE, mixed)
    ours = _shown_ours([*own, *others])
    for cluster in sorted(clusters, key=sorted):
        foreign = {each.pod for each in own if each.cluster == cluster and each.is_ours is False and each.runs}
        mine, theirs = ({each.is_ours for each in seen if each.cluster == cluster} for seen in (own, others))
        # Without a label, another cluster's series lie among this one's. A large workload may always have a pod
        # that has just gone.
        among = not cluster and len(foreign) > replicas // 10
        if among or mine == {False} or (theirs == {False} and cluster not in ours):
            return Trouble(Doubt.MISSING, _about_foreign_pods(cluster))
    # Whoever selects by a label may mean several of its values, as after a cluster was renamed.
    chosen = set(re.findall(r"(\w+)\s*[=!]", selector))
    unchosen = [frozenset(pair for pair in each if pair[0] not in chosen) for each in clusters]
    if mixed := why_mixed(map(dict, unchosen)):
        return Trouble(Doubt.UNAVAILABLE, mixed)
    for cluster in sorted(unchosen, key=sorted) if ours else ():
        if not any(cluster <= each for each in ours):
            here = {name: dict(min(ours, key=sorted)).get(name, "") for name, _ in cluster}
            return Trouble(
                Doubt.MISSING,
                f"Prometheus has this usage with {_matchers(cluster)}, and this cluster's pods have "
                f"{_matchers(here.items())}; set --prometheus-selector",
            )
    return None


def why_mixed(series: Iterable[Mapping[str, str]]) -> str:
    """A series that lacks a label is not of another cluster: a second scraper of the same one may not set it."""
    values = defaultdict(set)
    for labels in series:
        for name, value in cluster_of(labels):
            values[name].add(value)
    for name in CLUSTER_LABELS:
        if len(values[name]) > 1:
            some = " or ".join(_matchers([(name, each)]) for each in sorted(values[name])[:3])
            return f"Prometheus has this usage from several clusters; set --prometheus-selector, such as to {some}"
    return ""


def cluster_of(labels: Mapping[str, str]) -> Cluster:
    return frozenset((name, labels[name]) for name in CLUSTER_LABELS if name in labels)


def _shown_ours(seen_pods: Iterable[SeenPod]) -> set[Cluster]:
    return {each.cluster for each in seen_pods if each.is_ours}


def _about_foreign_pods(cluster: Cluster) -> str:
    labelled = f" with {_matchers(cluster)}" if cluster else ""
    return (
        f"Prometheus has usage{labelled} of pods that do not run here; if they have just gone, this passes in "
        "minutes, and if they are another cluster's, check --prometheus-url and --prometheus-selector"
    )


def _matchers(labels: Iterable[tuple[str, str]]) -> str:
    return ",".join(f'{name}="{value[:63]}"' for name, value in sorted(labels))
