"""`podfit pause`, `resume` and `sync`."""

from typing import Annotated

import typer

from cli.commands.flags import with_settings
from cli.commands.options import Name, Namespace, OptionalName, on_cluster
from cli.layout import say, some_of, warn
from podfit.api import annotations as keys
from podfit.api.constraints import says_paused
from podfit.api.vpa import Vpa
from podfit.errors import PodfitError
from podfit.kube.client import KubeClient
from workers.runtime.settings.cluster import ConnectionSettings

_All = Annotated[bool, typer.Option("--all", "-A", help="Every VPA of the cluster, by a Lease in --lease-namespace.")]


@with_settings("context")
def pause(
    settings: ConnectionSettings, name: OptionalName = "", every: _All = False, namespace: Namespace = ""
) -> None:
    """Stop changing the pods of one VPA, of a namespace's, or of all: running ones and new ones."""
    _switch(settings, name, every, namespace, paused=True)


@with_settings("context")
def resume(
    settings: ConnectionSettings, name: OptionalName = "", every: _All = False, namespace: Namespace = ""
) -> None:
    """Lift a pause or a restore: of one VPA, of a namespace's, or the cluster-wide one."""
    _switch(settings, name, every, namespace, paused=False)


@with_settings("context")
def sync(
    settings: ConnectionSettings,
    name: Name,
    force: Annotated[
        bool, typer.Option("--force", help="Also lift floors and holds, and retry what has failed.")
    ] = False,
    namespace: Namespace = "",
) -> None:
    """Ask the workers to look at a VPA now, without waiting for a retry."""
    from cli import controls
    from cli.answers.names import VpaName

    wanted = VpaName.parse(name)

    async def work(kube: KubeClient, settings: ConnectionSettings) -> None:
        vpa = await controls.find_vpa(kube, namespace or kube.default_namespace, wanted)
        forgotten = await controls.request_sync(kube, vpa, force=force)
        say(f"{_title(vpa)}: sync requested" + "".join(f"; forgot {each}" for each in forgotten))
        if says_paused(vpa.annotations):
            warn(f"it is paused; `podfit resume {name}` lifts that")
        for each in await controls.other_pauses(kube, settings, vpa):
            warn(each)

    on_cluster(settings, work)


def _switch(settings: ConnectionSettings, name: str, every: bool, namespace: str, *, paused: bool) -> None:
    from cli import controls
    from cli.answers.names import VpaName

    if bool(name) == every and (every or not namespace):
        raise PodfitError("give either the NAME of a VPA, or -n for a namespace's, or --all")
    if every and namespace:
        raise PodfitError("--all means the whole cluster, so it takes no -n; --lease-namespace says where its Lease is")
    wanted = VpaName.parse(name) if name else None

    async def of_the_cluster(kube: KubeClient, settings: ConnectionSettings) -> None:
        say(await controls.switch_all(kube, settings.lease_namespace, paused=paused))
        vpas = [] if paused else await controls.list_vpas(kube, "")
        if held := [_title(vpa) for vpa in vpas if says_paused(vpa.annotations)]:
            warn(f"these have a pause of their own, which `podfit resume -n NAMESPACE` lifts: {some_of(held)}")

    async def of_vpas(kube: KubeClient, settings: ConnectionSettings) -> None:
        where = namespace or kube.default_namespace
        vpas = [await controls.find_vpa(kube, where, wanted)] if wanted else await controls.list_vpas(kube, where)
        if not vpas:
            raise PodfitError(f"no VPA that you may list is in namespace {where}")
        warnings: list[str] = []
        for vpa in vpas:
            await controls.set_paused(kube, vpa, paused)
            warnings += (others := [] if paused else await controls.other_pauses(kube, settings, vpa))
            lifted = "still paused" if others else "resumed" if keys.PAUSED in vpa.annotations else "not paused"
            say(f"{_title(vpa)}: {'paused' if paused else lifted}")
        for each in dict.fromkeys(warnings):
            warn(each)

    on_cluster(settings, of_the_cluster if every else of_vpas)


def _title(vpa: Vpa) -> str:
    return f"{vpa.key} in {vpa.namespace}"
