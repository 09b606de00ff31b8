"""Ends the start-up boosts that a deleted VPA has left on its pods."""

from dataclasses import dataclass

from temporalio import activity

from activities.key import Key
from podfit.api.kinds import POD
from podfit.api.pod import Pod, summarize_pod
from podfit.kube.client import STRATEGIC, KubeClient
from podfit.kube.errors import Conflict, NotFound, TransientError
from podfit.kube.informers import Informers
from podfit.rules.model.options import Options
from podfit.rules.pod.boost import is_left_behind, step_for_left_behind


@activity.defn(name="end_boosts")
@dataclass
class EndBoosts:
    kube: KubeClient
    informers: Informers
    options: Options

    async def __call__(self, key: Key) -> str:
        """Returns why it has to be tried again, if so."""
        listed = await self.kube.list_all(POD, key.namespace, self.informers.scope.label_selector)
        pods, problem = map(summarize_pod, listed), ""
        for pod in (each for each in pods if is_left_behind(each, key.name, self.informers.state, self.options)):
            try:
                await self._end_boost(pod)
            except NotFound:
                continue
            except (Conflict, TransientError) as error:
                problem = f"the boost of pod {pod.name} is still to be ended: {error}"
        return problem

    async def _end_boost(self, pod: Pod) -> None:
        step = step_for_left_behind(pod)
        if step.containers:
            body = {"metadata": {"resourceVersion": pod.version}, "spec": step.resize_patch()}
            await self.kube.patch(POD, pod.namespace, pod.name, body, "resize", STRATEGIC)
        marks = {"metadata": {"uid": pod.uid, "annotations": step.annotations}}
        await self.kube.patch(POD, pod.namespace, pod.name, marks)
