"""Deletes an SPD that is no longer wanted."""

from contextlib import suppress
from dataclasses import dataclass

from temporalio import activity

from activities.katalyst.sync_spd import read_profile
from activities.key import Key
from podfit.api.kinds import SPD
from podfit.kube.client import KubeClient
from podfit.kube.errors import NotFound
from podfit.kube.informers import Informers
from podfit.rules.katalyst.spd.options import SpdOptions
from podfit.rules.katalyst.spd.plan import plan_spd


@activity.defn(name="delete_spd")
@dataclass
class DeleteSpd:
    kube: KubeClient
    informers: Informers
    options: SpdOptions

    async def __call__(self, key: Key) -> None:
        """Decides again from a fresh read, and deletes only the very object that it has read."""
        state = (await read_profile(self.kube, self.informers, key)).state
        spd = state.spds.get(key.namespace, key.name)
        if spd and plan_spd(key.namespace, key.name, state, self.options).delete:
            with suppress(NotFound):
                preconditions = {"uid": spd.uid, "resourceVersion": spd.version}
                await self.kube.delete(SPD, key.namespace, key.name, {"preconditions": preconditions})
