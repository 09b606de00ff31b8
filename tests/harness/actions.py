"""Counts the actions that Temporal Cloud would charge for a history."""

from temporalio.api.enums.v1 import EventType

_ONE_EACH = (
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED,
    EventType.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW,
    EventType.EVENT_TYPE_TIMER_STARTED,
)


def cloud_actions(history):
    """A signal-with-start is one action whether or not it starts the run. Heartbeats leave no event."""
    events = history.events
    attempts = sum(event.activity_task_started_event_attributes.attempt for event in events)
    # All local activities of one workflow task are one action.
    tasks = {event.marker_recorded_event_attributes.workflow_task_completed_event_id for event in events} - {0}
    return sum(event.event_type in _ONE_EACH for event in events) + attempts + len(tasks)
