"""What recommenders and people do to the workloads meanwhile."""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

from cli.pause import set_cluster_paused
from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT, POD, SPD, STANDARD_VPA
from podfit.kube.errors import Forbidden, NotFound, NotServed
from tests.chaos import cast
from tests.chaos.diary import Pause, Span
from tests.chaos.reading import MEMORY, backs_off, limits, pair, running
from tests.chaos.stalls import patiently
from tests.harness import is_ready, name_of, objects, size
from tests.harness.runner import run_cli

_SHORTEST_PAUSE_SECONDS = 3


class Users:
    def __init__(self, ns, diary):
        self._ns = ns
        self._diary = diary
        self._paused_at = {}

    async def play(self, acts):
        """In order for each workload. What falls into an outage of the API server is done after it."""
        began, queues = time.time(), defaultdict(list)
        for act in acts:
            queues[act.workload].append(act)

        async def work_through(queue):
            for act in queue:
                await asyncio.sleep(began + act.at - time.time())
                await patiently(partial(self._attempt, act), 180, self._diary)

        await asyncio.gather(*map(work_through, queues.values()))

    async def _attempt(self, act):
        try:
            await self._act(act)
        except (Forbidden, NotServed) as error:
            raise AssertionError(f"the API server is still starting: {error}") from error

    async def _act(self, act):
        ns, diary, name = self._ns, self._diary, act.workload
        match act.kind:
            case "set-target":
                diary.targets[name].append((await cast.set_target(ns, cast.ROLES[name], act.value), act.value))
            case "need":
                cast.set_need(ns, cast.ROLES[name], act.value)
                diary.needs[name] = act.value
            case "scale":
                await ns.patch(DEPLOYMENT, name, {"spec": {"replicas": act.value}})
                diary.replicas[name] = act.value
            case "raise-pod":
                pod = (await self._pods_of(name))[0]
                diary.raised_pods[pod] = act.value
                await ns.resize(pod, **cast.resources(act.value))
            case "raise-template":
                diary.raised_templates[name] = act.value
                spec = objects.pod_spec(**cast.resources(act.value))
                template = {"metadata": {"labels": cast.RAISED_TEMPLATE}, "spec": spec}
                await ns.patch(DEPLOYMENT, name, {"spec": {"template": template}})
            case "pause":
                await self._set_paused(name, True)
                self._paused_at[name] = time.time()
            case "resume":
                # It ends with the first attempt, which may work although its reply is lost.
                if name in self._paused_at:
                    assert diary.elapsed(self._paused_at[name], time.time()) > _SHORTEST_PAUSE_SECONDS
                    diary.pauses.append(Pause(name, Span(self._paused_at.pop(name), time.time())))
                await self._set_paused(name, False)
            case "delete-spd":
                with suppress(NotFound):
                    await ns.delete(SPD, name)
            case "delete-pod" | "touch-pod":
                if pods := await self._pods_of(name):
                    pod = pods[act.value % len(pods)]
                    with suppress(NotFound):
                        await (ns.delete(POD, pod) if act.kind == "delete-pod" else ns.sandbox.node.churn(ns.name, pod))
            case _:
                await self._act_on_harm(act.kind, name)

    async def _act_on_harm(self, kind, name):
        """An act that asserts waits for its moment."""
        ns, diary = self._ns, self._diary
        pods = [pod for pod in await ns.pods() if cast.workload_of(pod) == name]
        match kind:
            case "delete-killed-pod":
                for pod in [*filter(backs_off, pods)][:1]:
                    with suppress(NotFound):
                        await ns.delete(POD, pod)
            case "kill-and-delete":
                cut = [pod for pod in pods if _limit_in_force(pod) < cast.TEMPLATE_LIMIT]
                assert cut, f"no pod of {name} has been cut"
                await ns.sandbox.node.oom_kill(ns.name, name_of(cut[0]))
                await ns.delete(POD, cut[0])
            case "leak":
                diary.leaks.add(name_of(pods[0]))
                ns.inject(pods[0], memory_need="1Ti")
            case "delete-vpa":
                assert all(limits(pod)[MEMORY] >= diary.needs[name] for pod in pods), f"{name} has not been raised"
                with suppress(NotFound):
                    await ns.delete(STANDARD_VPA, cast.ROLES[name].vpa_name)
            case "label-off" | "restore":
                cut = any(size(pod) != cast.resources(cast.FIRST_TARGET) for pod in pods)
                assert cut or name in diary.left, f"no pod of {name} has been cut"
                await self._leave(kind, name, pods)
            case _:
                raise ValueError(f"there is no act {kind}")

    async def _leave(self, kind, name, pods):
        ns = self._ns
        self._diary.note_leaving(name, max(int(pod["metadata"]["resourceVersion"]) for pod in pods))
        if kind == "label-off":
            await ns.patch(DEPLOYMENT, name, {"metadata": {"labels": {keys.MODE: None}}})
        else:
            done = await run_cli("restore", name, "-n", ns.name, env={"KUBECONFIG": ns.sandbox.kubeconfig})
            assert done.returncode == 0, f"podfit restore {name} failed: {done.stderr}"

    async def _set_paused(self, name, paused):
        if name:
            await self._ns.annotate(cast.ROLES[name].vpa_kind, name, {keys.PAUSED: "true" if paused else None})
        else:
            await set_cluster_paused(self._ns.kube, "kube-system", paused)

    async def _pods_of(self, name):
        return [name_of(pod) for pod in await self._ns.pods() if cast.workload_of(pod) == name]


def _limit_in_force(pod):
    return pair(running(pod)["limits"])[MEMORY] if is_ready(pod) else float("inf")
