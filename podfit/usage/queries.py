"""The PromQL for a batch of workloads."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain

from podfit.api.sample import LONGEST_START_UP_SECONDS
from podfit.usage.answer import QueryFailed
from podfit.usage.pod_names import Owner, literal, other_names, pod_pattern, suffix_pattern

OWNER_LABEL = "podfit_owner"
# The usual ones. In Google's, clusters of one name can differ in the last two.
CLUSTER_LABELS = ("cluster", "cluster_name", "cluster_id", "k8s_cluster", "k8s_cluster_name", "project_id", "location")
# Every answer keeps them, so that no other cluster's series can go unnoticed into a result.
_KEPT = ",".join((OWNER_LABEL, "container", *CLUSTER_LABELS))
BY_CONTAINER = f"by ({_KEPT})"
CPU = "rate(container_cpu_usage_seconds_total{{{matchers}}}{step})"
# cAdvisor can give a series for each core, in place of the total or beside it. Only those of one run, as one server
# has scraped it, are added up.
_CPU_OF_ALL_CORES = (
    '(rate(container_cpu_usage_seconds_total{{{matchers},cpu=~"total|"}}{step})'
    ' or sum without (cpu) (rate(container_cpu_usage_seconds_total{{{matchers},cpu!~"total|"}}{step})))'
)
BY_CORE = 'count_over_time(container_cpu_usage_seconds_total{{{matchers},cpu!="",cpu!="total"}}{step})'
LAST_SEEN = "timestamp(container_memory_working_set_bytes{{{matchers}}})"
MEMORY = "max_over_time(container_memory_working_set_bytes{{{matchers}}}{step})"
# The runs that were past their start-up when the step began. cAdvisor gives each run a series of its own, but where
# the labels that tell them apart are dropped, a restart only resets the counter.
_SETTLED_RUNS = (
    "on (namespace, pod, container, id, name) (container_cpu_usage_seconds_total{{{loosely}}} offset {start_up}"
    " unless resets(container_cpu_usage_seconds_total{{{loosely}}}[{start_up}]) > 0)"
)
START_UP_MEMORY = f"({MEMORY} unless {_SETTLED_RUNS})"
_LOOK_BACK_SECONDS = 300


def empty_query(selector: str, step: int) -> str:
    """It reaches as far back as any other, and selects nothing, since no namespace has this name."""
    matchers = ",".join(filter(None, ('namespace="-"', selector)))
    return MEMORY.format(matchers=matchers, step=f"[{step + LONGEST_START_UP_SECONDS + _LOOK_BACK_SECONDS}s]")


def past_start_up(expression: str) -> str:
    return f"(({expression}) and {_SETTLED_RUNS})"


class Batch:
    """Selects the containers of these owners' pods, and tells whose each series of the answer is."""

    def __init__(self, owners: Sequence[Owner], step: int, selector: str, by_core: bool = False) -> None:
        self.owners, self.step, self._selector, self._by_core = owners, step, selector, by_core
        self._groups = _apart(owners)
        self._patterns = [re.compile(pod_pattern(each)) for each in owners]
        self._positions = {str(position): position for position in range(len(owners))} | {
            f"{number}/{owners[position].name}": position
            for number, group in enumerate(self._groups)
            for position in group
        }

    def by_pod(self, expression: str) -> str:
        """As Prometheus stores it, which costs it least."""
        return f"({' or '.join(self._selected(expression, group) for group in self._groups)})"

    def by_workload(self, expression: str) -> str:
        """With a label to aggregate by. Prometheus 2 relabels at every step, so one regex names a whole group."""
        terms = []
        for number, group in enumerate(self._groups):
            owners = [self.owners[position] for position in group]
            captured = "".join(f"${{{each}}}" for each in range(1, len(group) + 1))
            labels = {f"{number}/{captured}": [f"({literal(each.name)}){suffix_pattern(each)}" for each in owners]}
            labels |= {str(position): other_names(each) for position, each in zip(group, owners, strict=True)}
            term = self._selected(expression, group)
            for value, patterns in labels.items():
                if patterns:
                    term = f'label_replace({term}, "{OWNER_LABEL}", "{value}", "pod", {_quoted("|".join(patterns))})'
            terms.append(term)
        return f"({' or '.join(terms)})"

    def highest(self, expression: str) -> str:
        return f"max {BY_CONTAINER} {self.by_workload(expression)}"

    def once_by_pod(self, expression: str) -> str:
        """For counts and quantiles, since a pair of Prometheus servers gives each pod two series."""
        return f"(max by ({_KEPT},pod) {self.by_workload(expression)})"

    def positions_of(self, labels: Mapping[str, str]) -> list[int]:
        if "container" in labels and labels.get(OWNER_LABEL) in self._positions:
            return [self._positions[labels[OWNER_LABEL]]]
        if not labels.keys() >= {"namespace", "pod", "container"}:
            raise QueryFailed("Prometheus has answered with series that were not asked for")
        return [
            position
            for position, (owner, pattern) in enumerate(zip(self.owners, self._patterns, strict=True))
            if owner.namespace == labels["namespace"] and pattern.fullmatch(labels["pod"])
        ]

    def _selected(self, expression: str, group: list[int]) -> str:
        owners = [self.owners[position] for position in group]
        # What only filters may match more pods, which keeps a query short enough for a URL.
        prefixes = f"(?:{'|'.join(literal(each.name) for each in owners)})-.+"
        return (expression.replace(CPU, _CPU_OF_ALL_CORES) if self._by_core else expression).format(
            matchers=self._matchers(owners[0].namespace, [self._patterns[position].pattern for position in group]),
            loosely=self._matchers(owners[0].namespace, [prefixes, *chain(*map(other_names, owners))]),
            step=f"[{self.step}s]",
            start_up=f"{self.step + LONGEST_START_UP_SECONDS}s",
        )

    def _matchers(self, namespace: str, pods: list[str]) -> str:
        matchers = f'namespace={_quoted(namespace)},pod=~{_quoted("|".join(pods))},container!="",container!="POD"'
        return f"{matchers},{self._selector}" if self._selector else matchers


def _apart(owners: Sequence[Owner]) -> list[list[int]]:
    """Groups of one namespace in which no pod can be two owners'. Each costs Prometheus an `or` at every step."""

    def can_share(one: Owner, other: Owner) -> bool:
        shorter, longer = sorted((f"{one.name}-", f"{other.name}-"), key=len)
        distinct = not longer.startswith(shorter) and set(one.pod_names).isdisjoint(other.pod_names)
        return one.namespace == other.namespace and distinct

    groups: list[list[int]] = []
    for position, owner in enumerate(owners):
        group = next((each for each in groups if all(can_share(owner, owners[other]) for other in each)), None)
        if group is None:
            groups.append(group := [])
        group.append(position)
    return groups


def _quoted(text: str) -> str:
    """PromQL strings take Go's escapes, which include all that JSON writes here."""
    return json.dumps(text, ensure_ascii=False)
