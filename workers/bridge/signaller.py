"""What the bridge asks of Temporal."""

import logging
from datetime import timedelta
from functools import partial

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import UpdateWorkflowExecutionOptionsRequest
from temporalio.client import Client
from temporalio.common import Priority, TypedSearchAttributes
from temporalio.service import RPCError, RPCStatusCode

from activities.key import Key
from workers.bridge.controller import Need
from workers.bridge.search import SearchAttributes
from workflows.sync import SIGNAL, SyncInput, SyncPriority, Trigger, one_line

_log = logging.getLogger(__name__)
_TIMEOUT = timedelta(seconds=10)


class Signaller:
    def __init__(self, client: Client, cluster: str, linger: float, *, search: bool = False) -> None:
        self._client = client
        self.cluster = cluster
        self._linger = linger
        self._search = SearchAttributes(client) if search else None

    async def signal(self, workflow: str, key: Key, need: Need, observed_at: float, turn: SyncPriority) -> None:
        trigger = Trigger(
            cause=need.cause,
            observed_at=observed_at,
            payload=need.payload,
            urgent=need.urgent,
            left_boosts=need.left_boosts,
            seen=need.seen,
            restless=need.restless,
        )
        start = partial(self._start, workflow, key, trigger, turn)
        attributes = await self._search.of(key) if self._search else None
        try:
            await start(attributes)
        except RPCError as error:
            if not (self._search and attributes) or error.status is not RPCStatusCode.INVALID_ARGUMENT:
                raise
            self._search.refused()
            await start(None)
        if turn is SyncPriority.FIRST:
            await self._move_up(key)

    async def _start(
        self, workflow: str, key: Key, trigger: Trigger, turn: SyncPriority, attributes: TypedSearchAttributes | None
    ) -> None:
        await self._client.start_workflow(
            workflow,
            SyncInput(key=key, linger=self._linger),
            id=key.workflow_id(self.cluster),
            task_queue=self.cluster,
            start_signal=SIGNAL,
            start_signal_args=[trigger],
            static_summary=one_line(f"{key}: {trigger.cause}"),
            search_attributes=attributes,
            priority=Priority(priority_key=turn, fairness_key=key.namespace or None),
            rpc_timeout=_TIMEOUT,
        )

    async def _move_up(self, key: Key) -> None:
        """A run that was open already has the priority that it began with. An older server cannot change that."""
        request = UpdateWorkflowExecutionOptionsRequest(
            namespace=self._client.namespace,
            workflow_execution=WorkflowExecution(workflow_id=key.workflow_id(self.cluster)),
        )
        request.workflow_execution_options.priority.priority_key = SyncPriority.FIRST
        request.update_mask.paths.append("priority.priority_key")
        try:
            await self._client.workflow_service.update_workflow_execution_options(request, timeout=_TIMEOUT)
        except RPCError as error:
            _log.debug("cannot move %s up in Temporal's queue: %s", key, error)

    async def is_busy(self, key: Key, *, or_waiting: bool) -> bool:
        """Whether a pass is queued or running. Asking adds no event and costs no action."""
        try:
            run = await self._client.get_workflow_handle(key.workflow_id(self.cluster)).describe(rpc_timeout=_TIMEOUT)
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return False
            raise
        described = run.raw_description
        return run.close_time is None and bool(
            or_waiting or described.pending_activities or described.HasField("pending_workflow_task")
        )
