"""What recommenders and people do to the workloads meanwhile."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from podfit.api.kinds import DEPLOYMENT, POD, SPD
from podfit.kube.errors import Forbidden, NotFound, NotServed
from tests.chaos import cast
from tests.harness import eventually, name_of


class Users:
    def __init__(self, ns):
        self._ns = ns
        self.targets = {role.name: [(0, cast.FIRST_TARGET)] for role in cast.ROLES}
        """By workload, each target with the revision at which it was set."""
        self.replicas = {role.name: role.replicas for role in cast.ROLES} | dict.fromkeys(cast.BYSTANDERS, 1)

    async def play(self, acts):
        """In order. What falls into an outage of the API server is done after it."""
        began = time.monotonic()
        for act in acts:
            await asyncio.sleep(began + act.at - time.monotonic())
            await eventually(partial(self._attempt, act), timeout=180)

    async def _attempt(self, act):
        try:
            await self._act(act)
        except (Forbidden, NotServed) as error:
            raise AssertionError(f"the API server is still starting: {error}") from error

    async def _act(self, act):
        ns = self._ns
        if act.kind == "set-target":
            role = next(role for role in cast.ROLES if role.name == act.workload)
            self.targets[role.name].append((await cast.set_target(ns, role, act.value), act.value))
        elif act.kind == "scale":
            await ns.patch(DEPLOYMENT, act.workload, {"spec": {"replicas": act.value}})
            self.replicas[act.workload] = act.value
        elif act.kind == "delete-spd":
            with suppress(NotFound):
                await ns.delete(SPD, act.workload)
        elif pods := [pod for pod in await ns.pods() if cast.workload_of(pod) == act.workload]:
            name = name_of(pods[act.value % len(pods)])
            with suppress(NotFound):
                await (ns.delete(POD, name) if act.kind == "delete-pod" else ns.sandbox.node.churn(ns.name, name))
