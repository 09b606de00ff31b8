"""What is to be done with one pod, or why nothing is."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from podfit.api.pod import Pod
from podfit.api.records.last_change import Refusal
from podfit.api.size import Sizes
from podfit.rules.model.compare import restarted_by
from podfit.rules.model.plan import Action, Notice
from podfit.rules.model.plan_input import PlanInput
from podfit.rules.model.reasons import ANSWERS_TO_HARM, Reason
from podfit.rules.rollout.assignment import Assignment
from podfit.rules.rollout.replica_groups import for_each


class Decision(NamedTuple):
    assignment: Assignment
    reason: Reason
    detail: str = ""
    action: Action | None = None
    size: Sizes | None = None
    """What the action gives."""
    restarting: frozenset[str] = frozenset()
    """The containers that it restarts."""
    refusal: Refusal | None = None
    """Of a withdrawal: what must not be asked for again."""
    request: dict[str, str | None] | None = None
    """Katalyst's annotations, with the annotation method. Of a note, a boost's annotations to remove."""
    resized: Sizes | None = None
    """At the end of a boost, what the pod really gets. Its other containers may keep theirs for longer."""
    notices: tuple[Notice, ...] = ()
    """Without the pod's name, as a decision is made for a whole replica group."""
    look_again_at: float | None = None
    stay_open: bool = False
    if_held: "Decision | None" = None
    """What to do instead if its action has to wait for its turn."""

    @property
    def pod(self) -> Pod:
        return self.assignment.pod

    @property
    def inputs(self) -> PlanInput:
        return self.assignment.given.inputs

    @property
    def group(self) -> Hashable:
        """Its replica group, split by what is done to its pods: the budget lets only some of them go."""
        size = tuple(self.size.items()) if self.size else ()
        return self.assignment.group, self.action, self.reason, self.detail, self.restarting, size

    @property
    def disruptive(self) -> bool:
        """A restart that is on its way already is not one more, whatever size it ends with."""
        return self.action is Action.EVICT or (bool(self.restarting) and not is_restart_due(self.pod))

    @property
    def moves(self) -> bool:
        """Whether it takes the pod towards its assigned size."""
        return self.action is not None and self.reason not in (Reason.WITHDRAW, Reason.END_BOOST)

    @property
    def answers_harm(self) -> bool:
        return self.reason in ANSWERS_TO_HARM

    def held(self, reason: Reason, detail: str) -> "Decision":
        return self._replace(reason=reason, detail=detail, action=None, restarting=frozenset())


def decide_all(assignments: list[Assignment], decide: Callable[[Assignment], Decision]) -> list[Decision]:
    decided = zip(assignments, for_each(decide, assignments), strict=True)
    return [decision._replace(assignment=each) for each, decision in decided]


def is_restart_due(pod: Pod) -> bool:
    """Whether the node is about to restart a container. It is not while it has no room for the resize."""
    waits_for_room = pod.resize is not None and pod.resize.pending and not pod.resize.stale
    return not pod.applied and not waits_for_room and bool(restarted_by(pod, pod.sizes))
