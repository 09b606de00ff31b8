"""The VPA steps that write to its neighbours: its HPAs, and the pods whose boost it has left behind."""

import time

from temporalio import activity

from activities.announcer import Announcer
from activities.key import Key
from activities.vpa_payloads import Event, HpaRequest, Tended, VpaHandle
from activities.vpa_pods import VpaPods
from podfit.api import annotations as keys
from podfit.api.base import Json
from podfit.api.hpa import source_of, summarize_hpa
from podfit.api.kinds import HPA, POD
from podfit.api.pod import Pod, summarize_pod
from podfit.kube.client import STRATEGIC, KubeClient
from podfit.kube.errors import Conflict, NotFound, Refused, TransientError
from podfit.kube.events import About
from podfit.kube.informers import Informers
from podfit.rules.model.context import PodSet
from podfit.rules.model.hpa_conversion import HpaWrite, plan_hpa
from podfit.rules.model.options import Options
from podfit.rules.pod.boost import is_left_behind, step_for_left_behind


class VpaNeighbours:
    def __init__(self, kube: KubeClient, informers: Informers, pods: VpaPods, options: Options) -> None:
        self._kube = kube
        self._informers = informers
        self._pods = pods
        self._options = options

    @activity.defn
    async def tend_hpas(self, request: HpaRequest) -> Tended:
        """A failure is reported, but is no reason to leave the other resource as it is."""
        key, context, announcer = request.key, request.subject, Announcer(self._kube)
        vpa, hpas, problem = VpaHandle.of(context.vpa).about if context else None, [], ""
        pods = (await self._pods.recall(context, request.listed)).pods if context else PodSet()
        for name in request.names:
            try:
                raw = await self._kube.get(HPA, key.namespace, name)
                hpa, about = summarize_hpa(raw), About(HPA, key.namespace, name, raw["metadata"]["uid"])
                if write := plan_hpa(hpa, f"{key.kind}/{key.name}", context, pods, self._options, time.time()):
                    hpa = summarize_hpa(await self._kube.patch(HPA, key.namespace, name, hpa_patch(raw, write)))
                    for each in filter(None, (about, vpa)):
                        announcer.announce(Event(each, write.reason, write.message, raw["metadata"]["resourceVersion"]))
                hpas.append(hpa)
            except NotFound:
                continue
            except (Conflict, TransientError) as error:
                problem = f"HorizontalPodAutoscaler {name} is still to be written: {error}"
            except Refused as error:
                if vpa is None:
                    raise
                message = f"HorizontalPodAutoscaler {name} cannot be written: {error}"
                announcer.announce(Event(vpa, "UpdateFailed", message, f"{name}{time.time() // 3600}", warning=True))
        return Tended(hpas=hpas, unsent=await announcer.finish(), problem=problem)

    @activity.defn
    async def end_boosts(self, key: Key) -> str:
        """Of a VPA that is gone. Returns why it has to be tried again, if so."""
        listed = await self._kube.list_all(POD, key.namespace, self._informers.scope.label_selector)
        pods, problem = map(summarize_pod, listed), ""
        for pod in (each for each in pods if is_left_behind(each, key.name, self._informers.state, self._options)):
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
            await self._kube.patch(POD, pod.namespace, pod.name, body, "resize", STRATEGIC)
        marks = {"metadata": {"uid": pod.uid, "annotations": step.annotations}}
        await self._kube.patch(POD, pod.namespace, pod.name, marks)


def hpa_patch(raw: Json, write: HpaWrite) -> Json:
    """One write, so the original cannot be lost."""
    metrics = raw["spec"]["metrics"]
    for position, target in write.targets.items():
        source_of(metrics[position])["target"] = target
    version = raw["metadata"]["resourceVersion"]
    metadata = {"resourceVersion": version, "annotations": {keys.HPA_ORIGINAL: write.record}}
    return {"metadata": metadata, "spec": {"metrics": metrics}}
