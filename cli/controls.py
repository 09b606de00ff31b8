"""The writes behind `pause`, `resume`, `sync` and `undo`. They are annotations, so they need no Temporal."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from cli.answers.names import VpaName
from cli.installation import find_components
from cli.layout import warn
from cli.listing import add_dynamic_kinds, together, try_list
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.constraints import (
    EVICTION_LEASE,
    PAUSE_LEASE,
    RESIZE_LEASE,
    WEBHOOK_HOLDER_PREFIX,
    WEBHOOK_LEASE,
    summarize_lease,
)
from podfit.api.kinds import LEASE, NAMESPACE
from podfit.api.meta import is_object_name
from podfit.api.records.reading import read_state
from podfit.api.records.state import VpaState
from podfit.api.times import format_micro_time
from podfit.api.translate import translate
from podfit.api.vpa import Flavor, Vpa
from podfit.cache.cluster import ClusterState
from podfit.errors import PodfitError
from podfit.kube.backup import back_up
from podfit.kube.client import KubeClient
from podfit.kube.errors import Conflict, Forbidden, NotFound, NotServed
from podfit.rules.model.pauses import pauses_around
from workers.runtime.settings.cluster import ConnectionSettings

T = TypeVar("T")

_ATTEMPTS = 8


async def find_vpa(kube: KubeClient, namespace: str, wanted: VpaName) -> Vpa:
    vpas, refusals = [], []
    for flavor in wanted.flavors:
        try:
            vpas.append(translate(flavor, await kube.get(flavor.kind, namespace, wanted.name)))
        except Forbidden as error:
            refusals.append(error)
        except (NotFound, NotServed):
            continue
    if refusals and not vpas:
        raise refusals[0]
    if not vpas and wanted.kind is not None:
        vpas = await list_vpas(kube, namespace)
    return wanted.pick(vpas, f"namespace {namespace}")


async def list_vpas(kube: KubeClient, namespace: str) -> list[Vpa]:
    return [translate(flavor, raw) for flavor in Flavor for raw in await try_list(kube, flavor.kind, namespace) or ()]


async def set_paused(kube: KubeClient, vpa: Vpa, paused: bool) -> None:
    await kube.patch(vpa.flavor.kind, vpa.namespace, vpa.name, {"metadata": _pause_annotation(paused)})
    await back_up(kube, vpa, _pause_annotation(paused)["annotations"])


async def other_pauses(kube: KubeClient, settings: ConnectionSettings, vpa: Vpa) -> list[str]:
    """What holds the VPA beside its own annotation, as far as the caller may see."""
    state = ClusterState()
    await add_dynamic_kinds(kube, state, settings.dynamic_resources)
    for kind, name in ((state.workload_kind(vpa.target), vpa.target.name), (NAMESPACE, vpa.namespace)):
        with suppress(Forbidden, NotFound):
            if kind and is_object_name(name):
                state.store(kind).add(await kube.get(kind, vpa.namespace, name))
    found = [f"{keys.PAUSED} is set on {each}; take it off there" for each in pauses_around(vpa, state)]
    everywhere = await is_cluster_paused(kube, settings.lease_namespace)
    return found + ["all VPAs are paused; `podfit resume --all` lifts that"] * bool(everywhere)


async def switch_all(kube: KubeClient, namespace: str, *, paused: bool) -> str:
    """Returns what to say."""
    was_paused = await is_cluster_paused(kube, namespace)
    await set_cluster_paused(kube, namespace, paused)
    outcome = "all VPAs are paused" if paused else "the cluster-wide pause is lifted"
    if not paused and was_paused is False:
        outcome = "there was no cluster-wide pause"
    for other, sign in (await signs_of_other_lease_namespaces(kube, namespace)).items():
        warn(
            f"{sign} shows a podfit that keeps its Leases in {other}, and that one is not affected; "
            f"run `podfit {'pause' if paused else 'resume'} --all --lease-namespace {other}`"
        )
    return f"{outcome} (Lease {PAUSE_LEASE} in namespace {namespace})"


async def is_cluster_paused(kube: KubeClient, namespace: str) -> bool | None:
    """None if the caller may not know."""
    try:
        lease = await kube.find(LEASE, namespace, PAUSE_LEASE)
    except Forbidden:
        return None
    return lease is not None and summarize_lease(lease).paused


async def set_cluster_paused(kube: KubeClient, namespace: str, paused: bool) -> None:
    async def write() -> None:
        try:
            await kube.patch(LEASE, namespace, PAUSE_LEASE, {"metadata": _pause_annotation(paused)})
        except NotFound:
            if paused:
                await kube.create(LEASE, namespace, {"metadata": {"name": PAUSE_LEASE, **_pause_annotation(paused)}})

    try:
        await _despite_conflicts(write)
    except NotFound as error:
        raise PodfitError(f"--lease-namespace: {error}") from error


async def signs_of_other_lease_namespaces(kube: KubeClient, namespace: str) -> dict[str, str]:
    """By namespace, what shows that podfit keeps its Leases there. Deployments outrank Leases, which may be old."""
    components = await find_components(kube, namespace, kube.default_namespace)
    signs = {each.lease_namespace: each.title for each in components}
    if namespace not in signs:
        queries = ({"fieldSelector": f"metadata.name={name}"} for name in (EVICTION_LEASE, RESIZE_LEASE, WEBHOOK_LEASE))
        listed = await together(try_list(kube, LEASE, "", query) for query in queries)
        ours = (lease["metadata"] for leases in listed for lease in leases or () if _is_ours(lease))
        signs = {metadata["namespace"]: f"Lease {metadata['name']}" for metadata in ours} | signs
    return {name: sign for name, sign in sorted(signs.items()) if name != namespace}


async def request_sync(kube: KubeClient, vpa: Vpa, *, force: bool) -> list[str]:
    """Returns what `force` made podfit forget."""
    if not force:
        annotations = {keys.SYNC_REQUESTED: format_micro_time(time.time())}
        await kube.patch(vpa.flavor.kind, vpa.namespace, vpa.name, {"metadata": {"annotations": annotations}})
        return []
    forgotten: list[str] = []

    def forced(fresh: Vpa) -> VpaState:
        state, forgotten[:] = _state_of(fresh)
        return state.forced(time.time())

    await change_state(kube, vpa, forced)
    return forgotten


async def change_state(kube: KubeClient, vpa: Vpa, changed: Callable[[Vpa], VpaState]) -> VpaState:
    """It asks for a sync too, which stops a batch that was planned from the former state."""

    async def write() -> VpaState:
        fresh = translate(vpa.flavor, await kube.get(vpa.flavor.kind, vpa.namespace, vpa.name))
        state = changed(fresh)
        annotations = {keys.SYNC_REQUESTED: format_micro_time(time.time()), keys.STATE: state.encode()}
        metadata = {"resourceVersion": fresh.version, "annotations": annotations}
        await kube.patch(vpa.flavor.kind, vpa.namespace, vpa.name, {"metadata": metadata})
        await back_up(kube, vpa, {keys.STATE: state.encode()})
        return state

    return await _despite_conflicts(write)


def _state_of(vpa: Vpa) -> tuple[VpaState, list[str]]:
    try:
        state = read_state(vpa.annotations.get(keys.STATE, "{}"))
    except ValueError:
        return VpaState(), [f"the unreadable annotation {keys.STATE}"]
    forgotten = [f"the {each.resource} floor of container {each.container} ({each.cause})" for each in state.floors]
    if state.hold:
        forgotten.append("the undo" if state.hold.undone else f"the rejection of its target ({state.hold.cause})")
    forgotten += (f"that container {name} failed to start with less CPU" for name in state.slow_starts)
    if state.template_raised:
        forgotten.append("that its template was raised")
    return state, forgotten + ([f"that pod {state.unsized.pod} came back unsized"] if state.unsized else [])


def _pause_annotation(paused: bool) -> Json:
    return {"annotations": {keys.PAUSED: "true" if paused else None}}


def _is_ours(lease: Json) -> bool:
    return lease["metadata"]["name"] != WEBHOOK_LEASE or summarize_lease(lease).holder.startswith(WEBHOOK_HOLDER_PREFIX)


async def _despite_conflicts(write: Callable[[], Awaitable[T]]) -> T:
    for attempt in range(_ATTEMPTS - 1):
        try:
            return await write()
        except Conflict:
            await asyncio.sleep(random.uniform(0, 0.02 * 2**attempt))
    return await write()
