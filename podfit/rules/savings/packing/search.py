"""Empties one node after another, as an autoscaler would, and moves other pods aside where that makes room.

A pod that keeps finding no room becomes dearer to move aside, so the search does not go round in circles. Its effort
is counted in steps and not in time, so the same cluster always gives the same answer.
"""

import heapq
from collections.abc import Iterable, Sequence
from itertools import takewhile
from random import Random

import numpy as np

from podfit.rules.savings.packing.layout import Layout
from podfit.rules.savings.packing.node_filters import Mask
from podfit.rules.savings.packing.pod_filters import NOWHERE
from podfit.rules.savings.packing.problem import Amounts

# A step moves pods aside once. The nodes of a pool are tried with each of these numbers of steps in turn.
_STEPS = (10, 100, 2000)
_STEPS_BEFORE_A_NEW_NODE = 5
_MORE_TRIES = 3
_STEPS_EARNED = 10
_MOST_STEPS_FOR_A_POD = 150
_NODES_LOOKED_AT = 8
# No pod is moved aside to fill the last gaps of a large pool. That would be most of the search.
_NODES_FOR_ONE_LEFT_FREE = 50


class Search:
    """For one pool, at the layout's sizes."""

    def __init__(self, layout: Layout, pool: str, prices: Sequence[float]) -> None:
        self._layout, self._in_pool, self._prices = layout, layout.in_pool[pool], prices
        self._random, self._noise, self._steps = Random(0), np.random.default_rng(0), 0
        allocatable = layout.problem.allocatable[self._in_pool]
        load = allocatable.sum(axis=0) - layout.free[:, self._in_pool].sum(axis=1)
        total = np.maximum(allocatable.sum(axis=0), 1)
        # A resource weighs by its share of a node, and by how scarce it is.
        self._scale: Amounts = (load / total) / total * len(allocatable)
        self._scale /= max((load / total).sum(), 1e-9)
        self._mean_node: Amounts = total / len(allocatable)
        self._slack = len(allocatable) // _NODES_FOR_ONE_LEFT_FREE
        self._sizes: list[float] = (layout.needs @ self._scale).tolist()
        self._first_costs: Amounts = layout.needs @ self._scale + 0.01
        self._costs = self._first_costs.copy()
        """Of moving each pod aside."""

    def settle(self) -> list[int]:
        """Moves pods off the nodes that they have outgrown, and adds nodes as needed. Gives those left without one."""
        layout, homeless = self._layout, self._try_to_settle()
        for _ in range(_MORE_TRIES):
            if not homeless:
                break
            # Other moves may do, or one more node for the pods that are in the way.
            layout.undo()
            for node in np.flatnonzero(self._in_pool & ~layout.existing)[:1].tolist():
                self._add_node(node)
            homeless = self._try_to_settle()
        layout.forget()
        return homeless

    def drain(self, effort: int) -> None:
        """`effort` is the most steps to spend in vain. Each node that goes earns some more."""
        layout = self._layout
        movable = sum(len(layout.movable[node]) for node in np.flatnonzero(self._in_pool))
        effort = min(effort, _MOST_STEPS_FOR_A_POD * movable + 1)
        for steps in _STEPS:
            for node in self._by_promise():
                if effort <= 0:
                    return
                others = layout.existing.copy()
                others[node] = False
                pods = layout.movable[node]
                room = self._room_left(layout.needs[list(pods)].sum(axis=0), others)
                if room < 0 or layout.filters.is_last_of_its_zone(node, layout.existing):
                    continue
                self._steps = steps if room >= self._slack else 0
                self._costs, waiting = self._first_costs.copy(), self._taken(pods)
                layout.set_existing(node, False)
                if self._place(waiting):
                    layout.forget()
                    effort += _STEPS_EARNED
                else:
                    layout.set_existing(node, True)
                    layout.undo()
                    effort -= steps - self._steps

    def place_if_it_fits(self, pod: int) -> None:
        layout = self._layout
        if (node := self._best_fit(pod, layout.allowed(pod) & layout.existing & self._in_pool)) != NOWHERE:
            layout.put(pod, node)
            layout.forget()

    def _try_to_settle(self) -> list[int]:
        layout, waiting, homeless = self._layout, list[int](), []
        for node in np.flatnonzero(self._in_pool & (layout.free < 0).any(axis=0)).tolist():
            _, aside = self._to_move_aside(layout.movable[node], -layout.free[:, node])
            waiting += self._taken(aside or layout.movable[node])
        needs = layout.needs[waiting].sum(axis=0)
        for pod in takewhile(lambda _: self._room_left(needs, layout.existing) < self._slack, waiting):
            self._add_node_for(pod)
        # A rule that no move can mend must not add nodes for ever.
        for _ in range(20 * len(waiting) + 20 if waiting else 0):
            self._steps = _STEPS_BEFORE_A_NEW_NODE
            if self._place(waiting) or not waiting:
                break
            if not self._add_node_for(waiting[0]):
                homeless.append(waiting.pop(0))
        return homeless + waiting

    def _by_promise(self) -> list[int]:
        """Small nodes first, since more of those can go; then the dear ones, and then the empty ones."""
        layout, problem = self._layout, self._layout.problem
        # Machines of one type differ by a few kilobytes.
        sizes = (problem.allocatable @ self._scale).round(1).tolist()
        loads = ((problem.allocatable - layout.free.T) @ self._scale).tolist()
        nodes: list[int] = np.flatnonzero(self._in_pool & layout.existing & ~problem.pinned).tolist()
        return sorted(nodes, key=lambda at: (at < problem.real, sizes[at], -self._prices[at], loads[at]))

    def _room_left(self, needs: Amounts, nodes: Mask) -> float:
        """In nodes, what these would have left of the scarcest resource that is needed, if it were all in one place."""
        layout = self._layout
        free = np.maximum(layout.free[:, nodes & self._in_pool & layout.problem.takes_pods], 0).sum(axis=1)
        return float(((free - needs) / self._mean_node).min(where=needs > 0, initial=np.inf))

    def _taken(self, pods: Iterable[int]) -> list[int]:
        taken = sorted(pods)
        for pod in taken:
            self._layout.take(pod)
        return taken

    def _place(self, waiting: list[int]) -> bool:
        """The largest first. It leaves in `waiting` those that it has not placed, the one that it failed on first."""
        layout, sizes, put_off = self._layout, self._sizes, list[int]()
        queue = sorted((-sizes[pod], pod) for pod in waiting)
        progress = False
        while True:
            if not queue and put_off and progress:
                # The pods that they must be near, or in balance with, may have a node by now.
                queue, put_off, progress = sorted((-sizes[pod], pod) for pod in put_off), [], False
            if not queue and put_off and self._steps > 0 and (aside := self._bring_a_partner(put_off[0])) is not None:
                queue, put_off = sorted((-sizes[pod], pod) for pod in (*put_off, *aside)), []
            if not queue:
                if put_off or (pods := layout.out_of_line()) == [] or (pods and self._steps <= 0):
                    waiting[:] = put_off
                    return False
                if pods is None:
                    waiting.clear()
                    return True
                self._steps -= 1
                queue = [(0, pod) for pod in self._taken([self._random.choice(pods)])]
            _, pod = heapq.heappop(queue)
            if (node := self._best_fit(pod, layout.allowed(pod) & layout.existing)) == NOWHERE:
                allowed = layout.allowed(pod, pushing=True) & layout.existing
                if self._steps <= 0 and allowed.any():
                    waiting[:] = [pod, *put_off, *(each for _, each in queue)]
                    return False
                node, aside = self._make_room(pod, allowed)
                for each in self._taken(aside):
                    heapq.heappush(queue, (-sizes[each], each))
            if node == NOWHERE:
                put_off.append(pod)
            else:
                layout.put(pod, node)
                progress = True

    def _bring_a_partner(self, pod: int) -> list[int] | None:
        """Moves a pod that its affinity or spread counts to where it may run. Gives those left without a node."""
        layout = self._layout
        partners = [each for each in layout.filters.partners(pod) if each in layout.movable[layout.places[each]]]
        if not partners:
            return None
        partner, nodes = self._random.choice(partners), layout.candidates(pod) & layout.existing
        nodes[layout.places[partner]] = False
        layout.take(partner)
        node, aside = self._make_room(partner, nodes & layout.allowed(partner, pushing=True))
        if node == NOWHERE:
            self._steps -= 1
            return [partner]
        self._taken(aside)
        layout.put(partner, node)
        return aside

    def _best_fit(self, pod: int, allowed: Mask) -> int:
        """The node with the least left over, and that most evenly."""
        need = self._layout.needs[pod][:, None]
        nodes = (allowed & (self._layout.free >= need).all(axis=0)).nonzero()[0]
        if not nodes.size:
            return NOWHERE
        left = (self._layout.free.take(nodes, axis=1) - need) * self._scale[:, None]
        return int(nodes[(left * left).sum(axis=0).argmin()])

    def _make_room(self, pod: int, allowed: Mask) -> tuple[int, list[int]]:
        nodes = np.flatnonzero(allowed)
        if not nodes.size:
            return NOWHERE, []
        self._steps -= 1
        self._costs[pod] += self._first_costs[pod]
        lacking = (self._layout.needs[pod, :, None] - self._layout.free.take(nodes, axis=1)).T
        nearest = (np.maximum(lacking, 0) @ self._scale).argsort(kind="stable").tolist()
        half = _NODES_LOOKED_AT // 2
        chosen = nearest[:half] + self._random.sample(nearest[half:], min(half, len(nearest[half:])))
        best = np.inf, NOWHERE, list[int]()
        for node, short in zip(nodes[chosen].tolist(), lacking[chosen], strict=True):
            movable = self._layout.movable[node]
            if (must := self._layout.filters.in_the_way(pod, node, movable)) is not None:
                cost, aside = self._to_move_aside(movable - must, short - self._layout.needs[list(must)].sum(axis=0))
                best = min(best, (cost + self._costs[list(must)].sum(), node, [*must, *aside]))
        return best[1:]

    def _to_move_aside(self, movable: set[int], lacking: Amounts) -> tuple[float, list[int]]:
        """The cost and the pods of a cheap way to free these amounts. The cost is infinite if there is none."""
        if not (short := (lacking > 0).nonzero()[0]).size:
            return 0, []
        pods = np.array(sorted(movable), np.intp)
        needs, left = self._layout.needs.take(pods, axis=0).T[short], lacking[short, None]
        costs = self._costs[pods] * (1 + self._noise.random(len(pods)) / 5)
        best, aside, spent = (np.inf, list[int]()), list[int](), 0.0
        while spent < best[0] and pods.size:
            # Either one more pod frees the rest, or the one that frees most for its cost is added.
            parts = np.minimum(needs / left, 1).sum(axis=0)
            enough = parts == len(left)
            if enough[last := np.where(enough, costs, np.inf).argmin()]:
                best = min(best, (spent + costs[last], [*aside, int(pods[last])]))
            worth = np.where(enough, 0, parts / costs)
            if not worth[chosen := worth.argmax()]:
                break
            aside.append(int(pods[chosen]))
            spent, left = spent + costs[chosen], left - needs[:, chosen, None]
            needs[:, chosen] = 0
            still = left[:, 0] > 0
            needs, left = needs[still], left[still]
        return best

    def _add_node_for(self, pod: int) -> bool:
        """One that has gone comes back before a new one is added."""
        layout = self._layout
        fitting = layout.allowed(pod) & ~layout.existing & (layout.free >= layout.needs[pod][:, None]).all(axis=0)
        if fitting.any():
            self._add_node(int(fitting.argmax()))
        return bool(fitting.any())

    def _add_node(self, node: int) -> None:
        self._layout.set_existing(node, True)
        self._layout.unchecked |= dict.fromkeys(self._layout.filters.rules)
