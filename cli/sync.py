"""`podfit sync`. It asks by an annotation, so it needs no Temporal."""

import time
from collections.abc import Callable
from typing import Annotated

import typer

from cli.pause import other_pauses
from cli.shared.flags import with_settings
from cli.shared.names import VpaName, find_vpa, title_of
from cli.shared.options import Name, Namespace, on_cluster
from cli.shared.output import say, warn
from podfit.api import annotations as keys
from podfit.api.constraints import says_paused
from podfit.api.records.reading import read_state
from podfit.api.records.state import VpaState
from podfit.api.times import format_micro_time
from podfit.api.translate import translate
from podfit.api.vpa import Vpa
from podfit.kube.backup import back_up
from podfit.kube.client import KubeClient
from podfit.kube.errors import retry_on_conflict
from workers.runtime.settings.cluster import ConnectionSettings


@with_settings("context")
def sync(
    settings: ConnectionSettings,
    name: Name,
    force: Annotated[
        bool, typer.Option("--force", help="Also lift floors and holds, and retry what has failed.")
    ] = False,
    namespace: Namespace = "",
) -> None:
    wanted = VpaName.parse(name)

    async def work(kube: KubeClient, settings: ConnectionSettings) -> None:
        vpa = await find_vpa(kube, namespace or kube.default_namespace, wanted)
        forgotten = await request_sync(kube, vpa, force=force)
        say(f"{title_of(vpa)}: sync requested" + "".join(f"; forgot {each}" for each in forgotten))
        if says_paused(vpa.annotations):
            warn(f"it is paused; `podfit resume {name}` lifts that")
        for each in await other_pauses(kube, settings, vpa):
            warn(each)

    on_cluster(settings, work)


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

    return await retry_on_conflict(write)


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
