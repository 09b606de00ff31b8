"""The one vocabulary for why a pod is as it is. Conditions, events, metrics and `explain` all use it."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    # Nothing to do
    ON_TARGET = "OnTarget"
    WITHIN_TOLERANCE = "WithinTolerance"
    NO_RECOMMENDATION = "NoRecommendation"
    NOT_SELECTED = "NotSelected"
    TERMINATED = "Terminated"
    TERMINATING = "Terminating"
    OTHER_VPA = "OtherVPA"
    OFF = "Off"
    INITIAL = "Initial"

    # About to happen
    RESIZE = "Resize"
    EVICT = "Evict"
    RESTORE = "Restore"
    RAISE = "Raise"
    WITHDRAW = "Withdraw"
    END_BOOST = "EndBoost"

    # Up to the node
    PENDING = "Pending"
    REQUESTED = "Requested"
    IN_PROGRESS = "InProgress"
    DEFERRED = "Deferred"
    INFEASIBLE = "Infeasible"
    ERROR = "Error"

    # Held back on purpose
    PAUSED = "Paused"
    OUTSIDE_WINDOW = "OutsideWindow"
    WAITING_FOR_STAGE = "WaitingForStage"
    WAITING_FOR_REPLACEMENT = "WaitingForReplacement"
    DISRUPTION_BUDGET = "DisruptionBudget"
    POD_DISRUPTION_BUDGET = "PodDisruptionBudget"
    RATE_LIMITED = "RateLimited"
    TOO_FEW_REPLICAS = "TooFewReplicas"
    EVICTION_REQUIREMENTS = "EvictionRequirements"
    ROLLED_BACK = "RolledBack"
    RAISED_AFTER_OOM = "RaisedAfterOOM"
    UNDONE = "Undone"
    MANUAL_HOLD = "ManualHold"
    MAX_STEP = "MaxStep"
    HELD_FOR_HPA = "HeldForHPA"
    HELD_FOR_HEAP = "HeldForHeap"
    BOOSTED = "Boosted"
    SLOW_START = "SlowStart"
    OVERRULED = "Overruled"
    COOLDOWN = "Cooldown"
    DO_NOT_DISRUPT = "DoNotDisrupt"
    JOB_RUNNING = "JobRunning"
    WORKLOAD_ROLLING_OUT = "WorkloadRollingOut"

    # Needs attention
    OOM_KILLED = "OOMKilled"
    LEAKING = "Leaking"
    HELD_BY_GATE = "HeldByGate"
    UNHEALTHY = "Unhealthy"
    LEFT_OUT = "LeftOut"
    INVALID_VPA = "InvalidVPA"
    INVALID_ANNOTATION = "InvalidAnnotation"
    INVALID_TARGET = "InvalidTarget"
    IN_PLACE_RESIZE_UNSUPPORTED = "InPlaceResizeUnsupported"
    NODE_RESIZE_UNSUPPORTED = "NodeResizeUnsupported"
    POD_RESIZE_UNSUPPORTED = "PodResizeUnsupported"
    UNSUPPORTED_RESOURCE = "UnsupportedResource"
    QOS_CLASS_CHANGE = "QoSClassChange"
    MEMORY_LIMIT_DECREASE = "MemoryLimitDecrease"
    LIMIT_RANGE = "LimitRange"
    QUOTA = "ResourceQuota"
    NODE_TOO_SMALL = "NodeTooSmall"
    POD_RESOURCES = "PodResources"
    SEVERAL_BUDGETS = "SeveralPodDisruptionBudgets"
    WEBHOOK_UNAVAILABLE = "WebhookUnavailable"
    REPLACEMENT_UNSIZED = "ReplacementUnsized"
    RESTORE_REFUSED = "RestoreRefused"
    FORBIDDEN = "Forbidden"
    REFUSED = "Refused"
    CONFLICT = "Conflict"
    SERVER_ERROR = "ServerError"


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
