"""What every activity gets: the cluster check, API errors in Temporal's terms, and a duration metric."""

import asyncio
import time
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from podfit import metrics
from podfit.kube.errors import KubeError, Refused, TransientError

# The types of the failures that a workflow tells apart.
TRANSIENT = "Transient"
"""Retried a few times with the same input."""
OUTDATED = "Outdated"
"""Something changed since it was read: start again from a fresh read."""
REFUSED = "Refused"
"""A verdict. Trying again cannot help."""


class StepInterceptor(Interceptor):
    def __init__(self, cluster: str) -> None:
        self._cluster = cluster

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Inbound(next, self._cluster)


class _Inbound(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, cluster: str) -> None:
        super().__init__(next)
        self._cluster = cluster

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        info = activity.info()
        if not (info.workflow_id or "").startswith(f"{self._cluster}/"):
            message = f"workflow {info.workflow_id} is not for this worker's cluster, {self._cluster}"
            raise ApplicationError(message, type=REFUSED, non_retryable=True)
        began, outcome = time.monotonic(), "error"
        try:
            result = await super().execute_activity(input)
            outcome = "ok"
        except KubeError as error:
            failure = _as_failure(error)
            outcome = (failure.type or outcome).lower()
            raise failure from None
        except asyncio.CancelledError:
            why = activity.cancellation_details()
            if why and (why.timed_out or why.not_found):
                # Routine in an outage, and the SDK would log it with a traceback.
                raise _as_failure(TransientError("Temporal has given up on this attempt")) from None
            raise
        finally:
            metrics.step_duration.record(time.monotonic() - began, {"step": info.activity_type, "outcome": outcome})
        return result


def _as_failure(error: KubeError) -> ApplicationError:
    # Benign keeps the SDK from logging a traceback; the workflow logs one line instead.
    category = ApplicationErrorCategory.BENIGN
    if isinstance(error, TransientError):
        delay = timedelta(seconds=min(error.retry_after, 10)) if error.retry_after else None
        return ApplicationError(str(error), type=TRANSIENT, next_retry_delay=delay, category=category)
    kind = REFUSED if isinstance(error, Refused) else OUTDATED
    return ApplicationError(str(error), type=kind, non_retryable=True, category=category)
