"""The one vocabulary for why a pod is as it is. Conditions, events, metrics and `explain` all use it."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    """`make docs` copies the comments below into the manual. "It" is the pod."""

    # Nothing to do
    ON_TARGET = "OnTarget"  # It runs with the target.
    WITHIN_TOLERANCE = "WithinTolerance"  # It is too close to the target, or too young, to be changed.
    NO_RECOMMENDATION = "NoRecommendation"  # The VPA has no target for its containers.
    NOT_SELECTED = "NotSelected"  # `podMatchingStrategy` leaves it out.
    TERMINATED = "Terminated"  # It has finished.
    TERMINATING = "Terminating"  # It is being deleted.
    OTHER_VPA = "OtherVPA"  # Another VPA selects it too, and wins.
    OFF = "Off"  # The mode is `Off`, or the VPA is being deleted.
    INITIAL = "Initial"  # The mode sizes only new pods.

    # About to happen
    RESIZE = "Resize"  # It will be resized in place.
    EVICT = "Evict"  # It will be evicted, so that its replacement gets the size.
    RESTORE = "Restore"  # It will go back to an earlier size.
    RAISE = "Raise"  # It will get more memory, after an OOM kill.
    WITHDRAW = "Withdraw"  # Its stuck resize will be taken back.
    END_BOOST = "EndBoost"  # Its start-up boost will end.

    # Up to the node
    PENDING = "Pending"  # It is not scheduled, or has not started.
    REQUESTED = "Requested"  # Katalyst's annotation asks for a resize, and nothing has acted on it.
    IN_PROGRESS = "InProgress"  # The kubelet has yet to apply the resize.
    DEFERRED = "Deferred"  # The node has no room for now.
    INFEASIBLE = "Infeasible"  # The node can never hold it.
    ERROR = "Error"  # The kubelet could not apply the resize.

    # Held back on purpose
    PAUSED = "Paused"  # This VPA, or every VPA, is paused.
    OUTSIDE_WINDOW = "OutsideWindow"  # The change waits for `podfit.dev/window`.
    WAITING_FOR_STAGE = "WaitingForStage"  # An earlier stage has to pass first.
    WAITING_FOR_REPLACEMENT = "WaitingForReplacement"  # The last evicted pods have to come back first.
    DISRUPTION_BUDGET = "DisruptionBudget"  # As many pods are down as `--eviction-tolerance` allows.
    POD_DISRUPTION_BUDGET = "PodDisruptionBudget"  # That budget allows no further eviction or restart.
    RATE_LIMITED = "RateLimited"  # The cluster's limit on evictions or resizes is used up.
    TOO_FEW_REPLICAS = "TooFewReplicas"  # Its controller has fewer pods than `minReplicas`.
    EVICTION_REQUIREMENTS = "EvictionRequirements"  # The change does not meet `evictionRequirements`.
    ROLLED_BACK = "RolledBack"  # A size like the target did harm, so it keeps one that worked.
    RAISED_AFTER_OOM = "RaisedAfterOOM"  # It has more memory than its target, because of an OOM kill.
    UNDONE = "Undone"  # `podfit undo` holds it at the earlier size.
    MANUAL_HOLD = "ManualHold"  # A person raised it or its template.
    MAX_STEP = "MaxStep"  # It has moved as far as `podfit.dev/max-step` allows at once.
    HELD_FOR_HPA = "HeldForHPA"  # An HPA scales on one of its resources.
    HELD_FOR_HEAP = "HeldForHeap"  # Its runtime's heap needs more memory than the target.
    BOOSTED = "Boosted"  # It still has its start-up boost.
    SLOW_START = "SlowStart"  # It once failed to start with less CPU, so it keeps the template's until it is ready.
    OVERRULED = "Overruled"  # A later admission controller gave it another size.
    COOLDOWN = "Cooldown"  # It started too recently to be evicted or restarted again.
    DO_NOT_DISRUPT = "DoNotDisrupt"  # It is marked for a node autoscaler as not to be evicted.
    JOB_RUNNING = "JobRunning"  # It is a Job's pod, and would lose its work.
    WORKLOAD_ROLLING_OUT = "WorkloadRollingOut"  # Its workload is replacing its own pods.

    # Needs attention
    OOM_KILLED = "OOMKilled"  # It runs out of memory, and podfit may not or cannot give it more.
    LEAKING = "Leaking"  # Its memory has grown as far as `--max-growth` allows.
    HELD_BY_GATE = "HeldByGate"  # A gate or the throttling cannot be read, or a gate fails without the change too.
    UNHEALTHY = "Unhealthy"  # It keeps restarting or is not ready. It has its target, or a cut waits.
    LEFT_OUT = "LeftOut"  # This mode cannot size one of its containers, such as an injected one.
    INVALID_VPA = "InvalidVPA"  # A field of the VPA is wrong, or it has too many pods or containers.
    INVALID_ANNOTATION = "InvalidAnnotation"  # A `podfit.dev/` annotation is malformed, or from a newer podfit.
    INVALID_TARGET = "InvalidTarget"  # A value is negative or too large, or a request is above its limit.
    IN_PLACE_RESIZE_UNSUPPORTED = "InPlaceResizeUnsupported"  # The API server does not serve `pods/resize`.
    NODE_RESIZE_UNSUPPORTED = "NodeResizeUnsupported"  # Its kubelet cannot resize.
    POD_RESIZE_UNSUPPORTED = "PodResizeUnsupported"  # Kubernetes cannot make this change to this pod in place.
    UNSUPPORTED_RESOURCE = "UnsupportedResource"  # The target names a resource other than CPU and memory.
    QOS_CLASS_CHANGE = "QoSClassChange"  # The resize would change its QoS class.
    MEMORY_LIMIT_DECREASE = "MemoryLimitDecrease"  # Before 1.34, a memory limit is lowered only with a restart.
    LIMIT_RANGE = "LimitRange"  # The size is outside the namespace's LimitRange.
    QUOTA = "ResourceQuota"  # The quota has no room for its replacement.
    NODE_TOO_SMALL = "NodeTooSmall"  # Its target fits no node, so it gets what does fit.
    POD_RESOURCES = "PodResources"  # The pod's own `spec.resources` leave no more room.
    SEVERAL_BUDGETS = "SeveralPodDisruptionBudgets"  # Kubernetes evicts no pod that has two budgets.
    WEBHOOK_UNAVAILABLE = "WebhookUnavailable"  # No webhook would size its replacement.
    REPLACEMENT_UNSIZED = "ReplacementUnsized"  # An evicted pod came back unsized, so evictions have stopped.
    RESTORE_REFUSED = "RestoreRefused"  # The former size cannot be put back in place. Delete the pod.
    FORBIDDEN = "Forbidden"  # RBAC or an admission plugin refused the write.
    REFUSED = "Refused"  # The write was invalid, or the kubelet gave a reason that podfit does not know.
    CONFLICT = "Conflict"  # The pod changed meanwhile, and is planned again.
    SERVER_ERROR = "ServerError"  # The API server failed, or did not answer.


class Obstacle(NamedTuple):
    reason: Reason
    detail: str


# Each pod with one of these has a step in the plan.
STEPS = (Reason.RESIZE, Reason.EVICT, Reason.RESTORE, Reason.RAISE, Reason.WITHDRAW, Reason.END_BOOST)
ANSWERS_TO_HARM = (Reason.RESTORE, Reason.RAISE)

OUT_OF_MEMORY = (Reason.LEAKING, Reason.OOM_KILLED)
SATISFIED = frozenset({Reason.ON_TARGET, Reason.WITHIN_TOLERANCE})

# These pods are not expected to reach any target.
EXEMPT = frozenset({Reason.NO_RECOMMENDATION, Reason.NOT_SELECTED, Reason.TERMINATED})

# podfit cannot ask for the target, and waiting will not change that.
OBSTACLES = frozenset(
    {
        Reason.OTHER_VPA,
        Reason.INVALID_TARGET,
        Reason.NODE_RESIZE_UNSUPPORTED,
        Reason.POD_RESIZE_UNSUPPORTED,
        Reason.UNSUPPORTED_RESOURCE,
        Reason.QOS_CLASS_CHANGE,
        Reason.MEMORY_LIMIT_DECREASE,
        Reason.LIMIT_RANGE,
        Reason.QUOTA,
        Reason.NODE_TOO_SMALL,
        Reason.POD_RESOURCES,
        Reason.SEVERAL_BUDGETS,
        Reason.TOO_FEW_REPLICAS,
        Reason.WEBHOOK_UNAVAILABLE,
        Reason.REPLACEMENT_UNSIZED,
        Reason.RESTORE_REFUSED,
        Reason.LEFT_OUT,
    }
)

# The API server did not take a write.
FAILURES = frozenset({Reason.FORBIDDEN, Reason.REFUSED, Reason.SERVER_ERROR})
