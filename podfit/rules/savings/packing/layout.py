"""Which nodes exist and where each pod is, with the moves that change it. Pods and nodes go by their positions."""

from collections.abc import Iterator, Sequence

import numpy as np

from podfit.rules.savings.packing.node_filters import Mask, NodeFilters
from podfit.rules.savings.packing.pod_filters import NOWHERE, PodFilters, Rule
from podfit.rules.savings.packing.problem import Amounts, Problem


class Layout:
    """It starts as the cluster is. A pod stays in its pool, whose machines it is known to run on."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._nodes = problem, NodeFilters(problem.nodes)
        self.filters = PodFilters(problem.pods, problem.index, self._nodes)
        self.in_pool: dict[str, Mask] = {name: problem.pools == name for name in sorted(set(problem.pools))}
        self.existing: Mask = np.arange(len(problem.nodes)) < problem.real
        self.places = [NOWHERE] * len(problem.pods)
        self.movable: list[set[int]] = [set() for _ in problem.nodes]
        """By node, the pods on it that may go elsewhere."""
        self.came_from: dict[int, int] = {}
        """Of each pod that was taken off a node since `forget`."""
        self._fixed: list[list[int]] = [[] for _ in problem.nodes]
        self._pool_of: dict[int, str] = {}
        self._candidates: dict[int, Mask] = {}
        for pod, node in enumerate(problem.homes.tolist()):
            if node == NOWHERE:
                continue
            if problem.pods[pod].belongs_to_node or pod in problem.pod_pins or not problem.pools[node]:
                self._fixed[node].append(pod)
            else:
                self.movable[node].add(pod)
            if node < problem.real:
                self.places[pod] = node
                self.filters.count(pod, node, 1)
        self.resize(problem.today)
        self._unmet_today = {rule: rule.unmet(self.places, self.existing).by for rule in self.filters.rules}
        self.unchecked: dict[Rule, None] = {}

    def resize(self, needs: Amounts) -> None:
        problem = self.problem
        places = np.array(self.places, np.intp)
        for node, pods in enumerate(self._fixed):
            places[pods] = node
        self.needs = needs
        self.free: Amounts = np.ascontiguousarray((problem.allocatable - problem.load(needs, places)).T)
        """A row for each resource. A node that does not exist has what it would have if it came."""

    def put(self, pod: int, node: int) -> None:
        self.movable[node].add(pod)
        self.free[:, node] -= self.needs[pod]
        self._note(pod, node, 1)

    def take(self, pod: int) -> None:
        node = self.places[pod]
        self.came_from.setdefault(pod, node)
        self._pool_of.setdefault(pod, self.problem.pools[node])
        self.movable[node].remove(pod)
        self.free[:, node] += self.needs[pod]
        self._note(pod, node, -1)

    def set_existing(self, node: int, exists: bool) -> None:
        """For one without movable pods."""
        self.existing[node] = exists
        for pod in self._fixed[node]:
            self._note(pod, node, 1 if exists else -1)
        self.unchecked |= dict.fromkeys(self.filters.counting_domains)

    def undo(self) -> None:
        moved = {pod: node for pod, node in self.came_from.items() if self.places[pod] != node}
        for pod, node in moved.items():
            if self.places[pod] != NOWHERE:
                self.take(pod)
            self.put(pod, node)
        self.forget()

    def forget(self) -> None:
        self.came_from, self.unchecked = {}, {}

    def candidates(self, pod: int) -> Mask:
        """The nodes that it may have, other pods aside."""
        if (mask := self._candidates.get(pod)) is None:
            mask = self._nodes.every(each for _, each in self._node_rules(pod))
            if pod in self._pool_of:
                mask = self._candidates[pod] = mask & self.in_pool[self._pool_of[pod]]
        return mask

    def allowed(self, pod: int, *, pushing: bool = False) -> Mask:
        """For a pod that has no node, those that it may have, whether or not they exist and have room.

        With `pushing`, also those that it may have once the pods that it cannot be with have left.
        """
        mask = self.candidates(pod)
        for _, each in self.filters.allowed(pod, self.existing, pushing=pushing):
            mask = mask & each
        return mask

    def obstacle(self, pod: int) -> str:
        """The rule that leaves a movable pod no other node, however much room there is."""
        node = self.places[pod]
        others = self.existing & (np.arange(len(self.existing)) != node)
        self.take(pod)
        rules = [*self._node_rules(pod), *self.filters.allowed(pod, others)]
        self.put(pod, node)
        left = others & self.in_pool[self._pool_of[pod]] & self.problem.takes_pods
        return next((name for name, mask in rules if not (left := left & mask).any()), "")

    def out_of_line(self) -> Sequence[int] | None:
        """The movable pods that might mend a rule which the moves have broken. None if all rules hold."""
        for rule in list(self.unchecked):
            by, pods = rule.unmet(self.places, self.existing)
            if by > self._unmet_today[rule]:
                return [pod for pod in pods if pod in self.movable[self.places[pod]]]
            del self.unchecked[rule]
        return None

    def _node_rules(self, pod: int) -> Iterator[tuple[str, Mask]]:
        details, nodes = self.problem.pods[pod], self._nodes
        placement = details.pod.placement
        yield "selectors", nodes.selected(placement.terms) & nodes.tolerated(placement.tolerations)
        for claim in details.claims:
            volume = self.problem.cluster.volumes.get((details.pod.namespace, claim))
            yield "volumes", nodes.every(map(nodes.selected, volume.needs if volume else ()))
        yield "pins", self.problem.takes_pods

    def _note(self, pod: int, node: int, number: int) -> None:
        self.places[pod] = node if number > 0 else NOWHERE
        self.filters.count(pod, node, number)
        for rule in self.filters.moved_by(pod):
            self.unchecked[rule] = None
