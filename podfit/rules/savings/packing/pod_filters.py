"""The scheduler's filters that look at other pods: host ports, anti-affinity, affinity and spread.

The scheduler checks a pod only as it comes. Here a move must also leave the rules of the other pods as well met as
they are today, since those would otherwise be stuck at their next release.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from podfit.api.node_details import HOSTNAME
from podfit.api.placement import NAME_FIELD, Terms, Toleration
from podfit.api.pod_details import AffinityTerm, PodDetails, SpreadConstraint
from podfit.rules.savings.packing.node_filters import Domains, Mask, NodeFilters
from podfit.rules.savings.packing.pod_index import PodIndex

K = TypeVar("K")
NOWHERE = -1


class Tally:
    """How many of certain pods are in each domain."""

    def __init__(self, domains: Domains, pods: Iterable[int]) -> None:
        self.domains, self.pods = domains, frozenset(pods)
        self.counts = np.zeros(domains.max(initial=0) + 1, np.int32)

    def add(self, node: int, number: int) -> None:
        if domain := self.domains[node]:
            self.counts[domain] += number

    def by_node(self) -> Domains:
        found: Domains = self.counts[self.domains]
        return found


class Unmet(NamedTuple):
    by: int = 0
    pods: Sequence[int] = ()
    """Moving one of these may mend it."""


@dataclass(eq=False)
class Affinity:
    pods: list[int]
    terms: list[Tally]
    """Each counts the pods that match all terms."""
    name = "affinity"

    def allowed(self, pod: int, _: Mask) -> Iterator[Mask]:
        # The first of a set of pods that only want each other may go anywhere.
        is_first = pod in self.terms[0].pods and not any(each.counts.any() for each in self.terms)
        return (each.domains > 0 if is_first else each.by_node() > 0 for each in self.terms)

    def unmet(self, places: Sequence[int], _: Mask) -> Unmet:
        placed = (pod for pod in self.pods if places[pod] != NOWHERE)
        alone = [pod for pod in placed if not all(each.counts[each.domains[places[pod]]] for each in self.terms)]
        return Unmet(len(alone), alone)


@dataclass(eq=False)
class Spread:
    pods: list[int]
    terms: list[Tally]
    constraints: tuple[SpreadConstraint, ...]
    name = "spread"

    def allowed(self, pod: int, existing: Mask) -> Iterator[Mask]:
        for tally, constraint in zip(self.terms, self.constraints, strict=True):
            most = _most(tally, constraint, existing) - (pod in tally.pods)
            yield (tally.by_node() <= most) & (tally.domains > 0)

    def unmet(self, places: Sequence[int], existing: Mask) -> Unmet:
        by, pods, tight = 0, [], []
        for tally, constraint in zip(self.terms, self.constraints, strict=True):
            if (highest := tally.counts.max()) > constraint.max_skew:
                tight.append((tally, constraint))
                if (over := highest - _most(tally, constraint, existing)) > 0:
                    by += int(over)
                    pods += [pod for pod in tally.pods if tally.counts[tally.domains[places[pod]]] == highest]
        return Unmet(by, pods) if by or len(tight) < 2 else self._stuck(tight, places, existing)

    def _stuck(self, tight: list[tuple[Tally, SpreadConstraint]], places: Sequence[int], existing: Mask) -> Unmet:
        """Two constraints can both hold in the end, and yet block each other while the pods come one by one."""
        pods = np.array([pod for pod in self.pods if places[pod] != NOWHERE], np.intp)
        nodes, fresh = np.array([places[pod] for pod in pods], np.intp), [Tally(each.domains, ()) for each, _ in tight]
        while pods.size:
            counts = np.array([each.counts[each.domains[nodes]] for each in fresh])
            most = [[_most(tally, each, existing)] for tally, (_, each) in zip(fresh, tight, strict=True)]
            if not (may := np.flatnonzero((counts < most).all(axis=0))).size:
                return Unmet(1, pods.tolist())
            first = may[counts.sum(axis=0)[may].argmin()]
            for tally in fresh:
                tally.add(nodes[first], 1)
            pods, nodes = np.delete(pods, first), np.delete(nodes, first)
        return Unmet()


def _most(tally: Tally, constraint: SpreadConstraint, existing: Mask) -> int:
    """That one domain may have. A domain counts for as long as it has a node."""
    has_node = np.zeros(len(tally.counts), bool)
    has_node[tally.domains[existing]] = True
    counts = tally.counts[1:][has_node[1:]]
    return constraint.max_skew + (int(counts.min()) if len(counts) >= constraint.min_domains else 0)


Rule = Affinity | Spread
_SpreadKey = tuple[tuple[SpreadConstraint, ...], Terms, tuple[Toleration, ...]]


class PodFilters:
    """Pods and nodes go by their positions."""

    def __init__(self, pods: Sequence[PodDetails], index: PodIndex, nodes: NodeFilters) -> None:
        self._nodes, self._matching = nodes, cache(index.matching)
        self._counted_in = defaultdict[int, list[Tally]](list)
        self._avoids = defaultdict[int, list[tuple[str, Tally]]](list)
        self._obeys = defaultdict[int, list[Rule]](list)
        self._bears_on = defaultdict[int, list[Rule]](list)
        self._zones: dict[bytes, Domains] = {}
        self.rules: list[Rule] = []
        for _, users in _grouped(pods, lambda each: each.host_ports):
            self._keep_apart("host-ports", NAME_FIELD, users, users)
        for term, holders in _grouped(pods, lambda each: each.anti_affinity):
            self._keep_apart("anti-affinity", term.topology_key, holders, self._matching(term.pods))
        for terms, holders in _grouped(pods, lambda each: [each.affinity] if each.affinity else ()):
            self._add(self._affinity(terms, holders))
        for key, holders in _grouped(pods, _spread_key):
            self._add(self._spread(key, holders))
        self.counting_domains = [
            rule for rule in self.rules if isinstance(rule, Spread) and any(c.min_domains > 1 for c in rule.constraints)
        ]
        """The rules that a node can break just by going."""

    def count(self, pod: int, node: int, number: int) -> None:
        for tally in self._counted_in.get(pod, ()):
            tally.add(node, number)

    def allowed(self, pod: int, existing: Mask, *, pushing: bool = False) -> Iterator[tuple[str, Mask]]:
        """For a pod that has no node, each rule's name and the nodes that it leaves. See `Layout.allowed`."""
        for name, tally in () if pushing else self._avoids.get(pod, ()):
            yield name, tally.by_node() == 0
        for rule in self._obeys.get(pod, ()):
            yield from ((rule.name, mask) for mask in rule.allowed(pod, existing))

    def in_the_way(self, pod: int, node: int, movable: set[int]) -> set[int] | None:
        """Those of a node's movable pods that keep this one off it. None if others do too."""
        found = set[int]()
        for _, tally in self._avoids.get(pod, ()):
            if len(here := movable & tally.pods) < tally.counts[tally.domains[node]]:
                return None
            found |= here
        return found

    def partners(self, pod: int) -> list[int]:
        """Those that its affinity and spread count."""
        return sorted({each for rule in self._obeys.get(pod, ()) for tally in rule.terms for each in tally.pods})

    def moved_by(self, pod: int) -> Sequence[Rule]:
        return self._bears_on.get(pod, ())

    def is_last_of_its_zone(self, node: int, existing: Mask) -> bool:
        """The scheduler would not miss a zone without nodes, but whoever asked for a spread over zones would."""
        return any(each[node] and (existing & (each == each[node])).sum() == 1 for each in self._zones.values())

    def _tally(self, domains: Domains, pods: Iterable[int]) -> Tally:
        tally = Tally(domains, pods)
        for pod in tally.pods:
            self._counted_in[pod].append(tally)
        return tally

    def _keep_apart(self, name: str, topology_key: str, some: list[int], others: list[int]) -> None:
        for counted, avoiding in [(some, others)] if some == others else [(some, others), (others, some)]:
            tally = self._tally(self._nodes.domains(topology_key), counted)
            for pod in avoiding:
                self._avoids[pod].append((name, tally))

    def _affinity(self, terms: tuple[AffinityTerm, ...], holders: list[int]) -> Affinity:
        wanted = set.intersection(*(set(self._matching(each.pods)) for each in terms))
        return Affinity(holders, [self._tally(self._nodes.domains(each.topology_key), wanted) for each in terms])

    def _spread(self, key: _SpreadKey, holders: list[int]) -> Spread:
        (constraints, terms, tolerations), nodes, tallies = key, self._nodes, []
        labelled = nodes.every(nodes.domains(each.topology_key) > 0 for each in constraints)
        for each in constraints:
            eligible = labelled & (nodes.selected(terms) if each.honors_affinity else nodes.all)
            eligible &= nodes.tolerated(tolerations) if each.honors_taints else nodes.all
            domains = nodes.domains(each.topology_key) * eligible
            if each.topology_key != HOSTNAME:
                domains = self._zones.setdefault(domains.tobytes(), domains)
            tallies.append(self._tally(domains, self._matching(each.pods)))
        return Spread(holders, tallies, constraints)

    def _add(self, rule: Rule) -> None:
        self.rules.append(rule)
        for pod in rule.pods:
            self._obeys[pod].append(rule)
        for pod in set(rule.pods).union(*(each.pods for each in rule.terms)):
            self._bears_on[pod].append(rule)


def _spread_key(details: PodDetails) -> Iterable[_SpreadKey]:
    placement = details.pod.placement
    return [(details.spread, placement.terms, placement.tolerations)] if details.spread else ()


def _grouped(pods: Sequence[PodDetails], keys: Callable[[PodDetails], Iterable[K]]) -> Iterable[tuple[K, list[int]]]:
    groups = defaultdict(list)
    for position, each in enumerate(pods):
        for key in keys(each):
            groups[key].append(position)
    return groups.items()
