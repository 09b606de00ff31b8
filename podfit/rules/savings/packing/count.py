"""Packs each pool at today's sizes and at the recommended ones, and tells the two apart."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from podfit.rules.savings.cluster_details import ClusterDetails
from podfit.rules.savings.packing.keeping import bound_by, remarks_on
from podfit.rules.savings.packing.layout import Layout
from podfit.rules.savings.packing.pod_filters import NOWHERE
from podfit.rules.savings.packing.problem import PODS, Amounts, Problem, Resize
from podfit.rules.savings.packing.search import Search
from podfit.rules.savings.packing.shares import shares_of
from podfit.rules.savings.pools import NodeLoad, Nodes, Packing, Pool, WorkloadKey
from podfit.rules.savings.prices import Requests

# The steps that a pool may spend in vain. They are divided by the pools or by the tens of nodes, whichever are more,
# since one node more or less matters less the larger a cluster is.
_EFFORT, _LEAST_EFFORT = 8000, 200


def count_nodes(cluster: ClusterDetails, resizes: Iterable[Resize], prices: Mapping[str, float], now: float) -> Packing:
    """`prices` are by node, for a month."""
    problem = Problem(cluster, resizes, now)
    packer = _Packer(problem, prices)
    layout, names = packer.layout, packer.pools
    today = {name: packer.nodes(name) for name in names}

    packer.pack(problem.today, names)
    repacked, still_pending = {name: packer.nodes(name) for name in names}, packer.pending()

    changed = {
        problem.pools[layout.places[pod]] for pod in np.flatnonzero((problem.today != problem.after).any(axis=1))
    }
    homeless = packer.pack(problem.after, [name for name in names if name in changed])
    after = {name: packer.nodes(name, homeless.get(name, [])) for name in names}
    bounds = {name: bound_by(layout, name) for name in names}
    remarks = {name: remarks_on(layout, name, bounds[name], homeless.get(name, [])) for name in names}
    places = {
        (each.pod.namespace, each.pod.name): problem.nodes[node].name
        for each, node in zip(problem.pods[: problem.real_pods], layout.places, strict=False)
        if node != NOWHERE
    }
    notes = _notes(problem, len(packer.pending()))

    # The second packing went on from the first, and what it owes to the longer search is not podfit's. So today's
    # sizes get another turn.
    gained = [name for name in names if after[name].number < repacked[name].number and not homeless.get(name)]
    for pod in set(still_pending).difference(packer.pending()):
        layout.take(pod)
    for name, left_out in packer.pack(problem.today, gained).items():
        again, first = packer.nodes(name), repacked[name]
        if not left_out and again.number <= first.number and again.monthly_cost <= first.monthly_cost:
            repacked[name] = again

    pools, freed = [], dict[WorkloadKey, float]()
    for name in names:
        own = [each for each in problem.nodes if each.pool == name and not each.is_virtual]
        types, own_names = Counter(each.instance_type for each in own if each.instance_type), {e.name for e in own}
        pins = tuple(each for each in problem.pins if each.node in own_names)
        kinds = tuple(each for each, _ in types.most_common())
        pools.append(Pool(name, today[name], repacked[name], after[name], bounds[name], kinds, pins, remarks[name]))
        for workload, money in shares_of(problem, pools[-1]).items():
            freed[workload] = freed.get(workload, 0) + money
    return Packing(sorted(pools, key=lambda each: -each.now.monthly_cost), freed, places, notes)


class _Packer:
    def __init__(self, problem: Problem, prices: Mapping[str, float]) -> None:
        self._problem, self.layout = problem, Layout(problem)
        self._prices = [prices.get(problem.nodes[each].name, 0) for each in problem.like]
        self.pools = [name for name in self.layout.in_pool if name]

    def pending(self) -> list[int]:
        pods = np.flatnonzero(self._problem.homes == NOWHERE).tolist()
        return [pod for pod in pods if self.layout.places[pod] == NOWHERE]

    def pack(self, needs: Amounts, pools: list[str]) -> dict[str, list[int]]:
        """Gives, by pool, the pods that no node can take. A pending pod takes room where it fits, but adds no node."""
        self.layout.resize(needs)
        searches = {name: Search(self.layout, name, self._prices) for name in pools}
        homes = self._problem.homes
        homeless = {name: [pod for pod in each.settle() if homes[pod] != NOWHERE] for name, each in searches.items()}
        for search in searches.values():
            for pod in self.pending():
                search.place_if_it_fits(pod)
        for search in searches.values():
            search.drain(max(_EFFORT // max(len(self.pools), self._problem.real // 10), _LEAST_EFFORT))
        return homeless

    def nodes(self, pool: str, homeless: Iterable[int] = ()) -> Nodes:
        """A pod that no node can take counts as one more node like its own."""
        layout, problem = self.layout, self._problem

        def load(name: str, node: int, used: Amounts, pinned: bool, is_new: bool) -> NodeLoad:
            allocatable, requested = (Requests(*map(int, each[:PODS])) for each in (problem.allocatable[node], used))
            return NodeLoad(name, allocatable, requested, int(used[PODS]), self._prices[node], pinned, is_new)

        used = problem.allocatable - layout.free.T
        loads = [
            load(problem.nodes[node].name, node, used[node], bool(problem.pinned[node]), node >= problem.real)
            for node in np.flatnonzero(layout.in_pool[pool] & layout.existing).tolist()
        ]
        loads += [load("", problem.homes[pod], layout.needs[pod], False, True) for pod in homeless]
        return Nodes(tuple(sorted(loads, key=_fill, reverse=True)))


def _fill(node: NodeLoad) -> float:
    return max(used / max(has, 1) for used, has in zip(node.requested, node.allocatable, strict=True))


def _notes(problem: Problem, pending: int) -> tuple[str, ...]:
    virtual = sum(each.is_virtual for each in problem.nodes[: problem.real])
    notes = {
        f"no node is added for pending pods that fit nowhere, of which there are {pending}": pending,
        f"virtual nodes, such as Fargate's, are in no pool; there are {virtual}": virtual,
    }
    return tuple(note for note, applies in notes.items() if applies)
