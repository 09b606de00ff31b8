"""Builds and starts the Temporal worker, and drains its work on the way out."""

import asyncio
import contextlib
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import FixedSizeSlotSupplier, UnsandboxedWorkflowRunner, Worker, WorkerTuner

from activities.announcer import Postponed
from activities.budget_claims import BudgetClaims
from activities.interceptor import StepInterceptor
from activities.node_cache import NodeCacheSteps
from activities.onboarding import OnboardingSteps
from activities.recommendation import RecommendationSteps
from activities.spd import SpdSteps
from activities.vpa_gates import VpaGates
from activities.vpa_neighbours import VpaNeighbours
from activities.vpa_pods import VpaPods
from activities.vpa_read import VpaReading
from activities.vpa_report import VpaReporting
from activities.vpa_resize import VpaResizing
from activities.vpa_write import VpaWriting
from podfit.api.constraints import EVICTION_LEASE, RESIZE_LEASE
from podfit.kube.cluster_rate_limit import ClusterRateLimit
from podfit.rules.model.options import Options
from podfit.rules.pod.rate_limit import Rate
from workers.runtime.connection import Runtime
from workers.runtime.service import Role
from workers.runtime.settings import Settings
from workers.worker.slots import ActivitySlots
from workflows.node_cache import NodeCacheWorkflow
from workflows.onboarding import OnboardingWorkflow
from workflows.spd import SpdWorkflow
from workflows.vpa import VpaWorkflow

WORKFLOWS = [VpaWorkflow, OnboardingWorkflow, SpdWorkflow, NodeCacheWorkflow]

# The SDK's sandbox would import the workflows again for each run, at about the cost of a whole pass.
# The replay tests run them in it instead, which catches the same mistakes before a release.
WORKFLOW_RUNNER = UnsandboxedWorkflowRunner()

# One Python process does one thing at a time. With the SDK's 100 slots a burst makes every task
# slow enough to time out and be done again; what waits in Temporal's queue costs nothing.
_SLOTS = 12
_MOST_ACTIVITIES = 256
_DRAIN_SECONDS = 20


class WorkerRole(Role):
    def start(self, client: Client, cluster: str) -> None:
        process, runtime, settings, options = self.service
        postponed = Postponed(runtime.kube)
        worker = build_worker(client, cluster, runtime, settings, options, postponed)

        async def drain() -> None:
            # With Temporal down there is nobody to hand the work back to.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(worker.shutdown(), _DRAIN_SECONDS)
            await postponed.drain()

        process.spawn(worker.run())
        process.draining.push_async_callback(drain)


def build_worker(
    client: Client, cluster: str, runtime: Runtime, settings: Settings, options: Options, postponed: Postponed
) -> Worker:
    kube, leases = runtime.kube, settings.lease_namespace
    pods, slots = VpaPods(kube, runtime.informers, options), ActivitySlots(working=_SLOTS, in_all=_MOST_ACTIVITIES)
    reading = VpaReading(kube, runtime.informers, pods, options)
    writing = VpaWriting(kube, runtime.state, options)
    neighbours = VpaNeighbours(kube, runtime.informers, pods, options)
    resizing = VpaResizing(
        kube,
        runtime.informers,
        postponed,
        evictions=ClusterRateLimit(
            kube, leases, EVICTION_LEASE, Rate(settings.eviction_rate_limit, settings.eviction_rate_burst)
        ),
        resizes=ClusterRateLimit(
            kube, leases, RESIZE_LEASE, Rate(settings.resize_rate_limit, settings.resize_rate_burst)
        ),
        claims=BudgetClaims(kube, leases),
        lend_slot=slots.lend,
    )
    onboarding = OnboardingSteps(kube, runtime.informers, settings.onboarding_options(), options)
    spd = SpdSteps(kube, runtime.informers, settings.spd_options())
    return Worker(
        client,
        task_queue=cluster,
        workflows=WORKFLOWS,
        activities=[
            reading.fetch_workload,
            writing.patch_owner_refs,
            reading.list_pods,
            neighbours.tend_hpas,
            neighbours.end_boosts,
            reading.filter_by_policy,
            VpaGates(options.gates or (), settings.prometheus_options(), slots.free).read_gates,
            writing.record_state,
            resizing.resize_pods,
            VpaReporting(kube, postponed, options).update_conditions,
            onboarding.keep_vpa,
            onboarding.announce,
            spd.sync_spd,
            spd.annotate_pods,
            spd.delete_spd,
            NodeCacheSteps(kube, runtime.informers, settings.spd_options()).sync_node_cache,
            RecommendationSteps(kube, runtime.informers).sync_recommendation,
        ],
        interceptors=[StepInterceptor(cluster)],
        workflow_runner=WORKFLOW_RUNNER,
        tuner=WorkerTuner.create_composite(
            workflow_supplier=FixedSizeSlotSupplier(_SLOTS),
            activity_supplier=slots,
            local_activity_supplier=FixedSizeSlotSupplier(100),
            nexus_supplier=FixedSizeSlotSupplier(1),
        ),
        # How long a run waits for a worker that has died before another takes it.
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=10),
        max_heartbeat_throttle_interval=timedelta(seconds=4),
        graceful_shutdown_timeout=timedelta(seconds=15),
    )
