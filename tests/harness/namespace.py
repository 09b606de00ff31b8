"""One test's namespace, with builders and readers. Where a name is asked for, the object does too."""

import secrets
from contextlib import suppress

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.kinds import DEPLOYMENT, EVENT, KATALYST_VPA, NAMESPACE, POD, STANDARD_VPA, STATEFUL_SET, Kind
from podfit.kube.client import STRATEGIC
from podfit.kube.errors import Conflict, NotFound, NotServed
from sandbox.control_plane import SERVICE_ACCOUNT
from tests.harness import objects
from tests.harness.pods import is_ready, name_of, running_size, size
from tests.harness.waiting import eventually

BUDGET = Kind("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")

# Owners come before what they own, so that nothing is made again.
_CLEANED_UP = (
    kinds.RECOMMENDATION,
    KATALYST_VPA,
    STANDARD_VPA,
    kinds.CHECKPOINT,
    kinds.CRON_JOB,
    *(kind for kind in kinds.BUILT_IN_WORKLOADS if kind != kinds.CRON_JOB),
    kinds.SPD,
    POD,
)


class Namespace:
    def __init__(self, sandbox, name):
        self.sandbox = sandbox
        self.kube = sandbox.kube
        self.name = name

    @classmethod
    async def fresh(cls, sandbox, name=None, labels=None):
        namespace = cls(sandbox, name or f"test-{secrets.token_hex(4)}")
        await sandbox.kube.create(NAMESPACE, "", {"metadata": {"name": namespace.name, "labels": labels}})
        # Pods are refused until this account exists, and the controller manager may be slow or absent.
        with suppress(Conflict):
            await namespace.create(SERVICE_ACCOUNT, {"metadata": {"name": "default"}})
        return namespace

    async def clean_up(self):
        """Empties it but keeps it: deleting a namespace costs a request for every kind there is."""
        with suppress(NotFound):
            await self.patch(NAMESPACE, self.name, {"metadata": {"labels": {keys.MODE: None}}})
        for kind in _CLEANED_UP:
            with suppress(NotFound, NotServed):
                options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
                await self.kube.write("DELETE", kind.path(self.name), options)
        if hasattr(self.sandbox, "node"):
            self.clear_faults()

    async def create(self, kind, body):
        return await self.kube.create(kind, self.name, body)

    async def apply(self, *bodies):
        return await self.sandbox.apply(bodies, self.name)

    async def get(self, kind, name):
        return await self.kube.get(kind, self.name, name_of(name))

    async def find(self, kind, name):
        return await self.kube.find(kind, self.name, name_of(name))

    async def list(self, kind, selector=None):
        return await self.kube.list_all(kind, self.name, selector)

    async def patch(self, kind, name, body, subresource=""):
        return await self.kube.patch(kind, self.name, name_of(name), body, subresource)

    async def annotate(self, kind, name, annotations):
        return await self.patch(kind, name, {"metadata": {"annotations": annotations}})

    async def delete(self, kind, name):
        await self.kube.delete(kind, self.name, name_of(name))

    async def workload(self, kind, name, *, wait=True, **options):
        """Takes the options of `objects.workload`, and waits until the pods are Ready."""
        created = await self.create(kind, objects.workload(kind, name, **options))
        replicas = created["spec"].get("replicas", 1)

        async def all_replicas_ready():
            status = (await self.get(kind, name))["status"]
            assert status.get("readyReplicas", status.get("numberReady", 0)) == replicas, status

        if wait:
            await eventually(all_replicas_ready, timeout=60 + replicas / 10)
        return created

    async def deployment(self, name="web", **options):
        return await self.workload(DEPLOYMENT, name, **options)

    async def stateful_set(self, name="web", **options):
        return await self.workload(STATEFUL_SET, name, **options)

    async def pod(self, name="solo", *, wait=True, **options):
        """Creates a bare pod with the options of `objects.pod`."""
        created = await self.create(POD, objects.pod(name, **options))

        async def ready_pod():
            pod = await self.get(POD, name)
            assert is_ready(pod), pod["status"]
            return pod

        return await eventually(ready_pod) if wait else created

    async def resize(self, pod, *, requests=None, limits=None, container="app", sidecar=False, by="kubectl-patch"):
        """`by` is the field manager, by which podfit tells a person's resize from its own."""
        change = [{"name": container, "resources": objects.resources(requests, limits)}]
        body = {"spec": {"initContainers" if sidecar else "containers": change}}
        path = POD.path(self.name, name_of(pod), "resize")
        return await self.kube.request("PATCH", path, query={"fieldManager": by}, body=body, content_type=STRATEGIC)

    async def disruption_budget(self, app="web", **spec):
        """Returns once the controller has counted its pods."""
        await self.create(
            BUDGET, {"metadata": {"name": app}, "spec": {"selector": {"matchLabels": {"app": app}}, **spec}}
        )

        async def counted():
            assert (await self.get(BUDGET, app))["status"]["expectedPods"]

        await eventually(counted)

    async def katalyst_vpa(self, name="web", target=None, *, requests=None, limits=None, **options):
        """Takes the options of `objects.katalyst_vpa`. `requests` and `limits` set a first target."""
        created = await self.create(KATALYST_VPA, objects.katalyst_vpa(name, target, **options))
        return await self.set_target(name, requests=requests, limits=limits) if requests or limits else created

    async def set_target(self, vpa="web", *, requests=None, limits=None, container="app", pod=None):
        """Sets one container's target, for one pod or for all, and keeps the other targets."""
        target = objects.katalyst_target(container, requests=requests, limits=limits)
        while True:
            current = await self.get(KATALYST_VPA, vpa)
            status = current.get("status", {})
            if pod:
                entries = status.get("podResources", [])
                former = next((entry for entry in entries if entry["podName"] == name_of(pod)), {})
                targets = _replace(former.get("containerRecommendations", []), "containerName", target)
                entry = {"podName": name_of(pod), "containerRecommendations": targets}
                change = {"podResources": _replace(entries, "podName", entry)}
            else:
                entries = status.get("containerResources", [])
                change = {"containerResources": _replace(entries, "containerName", target)}
            guard = {"resourceVersion": current["metadata"]["resourceVersion"]}
            with suppress(Conflict):
                return await self.patch(KATALYST_VPA, vpa, {"metadata": guard, "status": change}, "status")

    async def standard_vpa(self, name="web", target=None, **options):
        return await self.create(STANDARD_VPA, objects.standard_vpa(name, target, **options))

    async def recommend(self, vpa, target, *, lower=None, upper=None, container="app"):
        """Sets one container's recommendation, as the standard recommender would, and keeps the others."""
        status = (await self.get(STANDARD_VPA, vpa)).get("status", {})
        entries = status.get("recommendation", {}).get("containerRecommendations", [])
        entry = objects.recommendation(target, container, lower=lower, upper=upper)
        change = {
            "recommendation": {"containerRecommendations": _replace(entries, "containerName", entry)},
            "conditions": [{"type": "RecommendationProvided", "status": "True"}],
        }
        return await self.patch(STANDARD_VPA, vpa, {"status": change}, "status")

    async def pods(self, app=None, *, selector=None):
        """The pods that are not terminating, in order of name; with `app`, those labelled `app=<app>`."""
        pods = await self.list(POD, f"app={name_of(app)}" if app else selector)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    async def sizes(self, app=None, container=None):
        return [size(pod, container) for pod in await self.pods(app)]

    async def running_sizes(self, app=None, container=None):
        return [running_size(pod, container) or {} for pod in await self.pods(app)]

    async def wait_for_size(self, app=None, *, requests=None, limits=None, container=None, timeout=60):
        """Waits until every pod has these values in both spec and status. Other values are not compared."""

        async def resized():
            pods = await self.pods(app)
            assert pods, "there are no pods"
            for pod in pods:
                for actual in (size(pod, container), running_size(pod, container) or {}):
                    for side, wanted in objects.resources(requests, limits).items():
                        assert wanted.items() <= actual.get(side, {}).items(), (name_of(pod), actual)
            return pods

        return await eventually(resized, timeout)

    async def conditions(self, name="web", kind=KATALYST_VPA):
        """By type."""
        status = (await self.get(kind, name)).get("status", {})
        return {condition["type"]: condition for condition in status.get("conditions") or ()}

    async def wait_for_condition(self, name, type, status="True", *, reason=None, kind=KATALYST_VPA, timeout=60):
        async def reached():
            condition = (await self.conditions(name, kind))[type]
            assert condition["status"] == status and reason in (None, condition.get("reason")), condition
            return condition

        return await eventually(reached, timeout)

    async def events(self, reason=None, about=None):
        return [
            event
            for event in await self.list(EVENT)
            if reason in (None, event.get("reason"))
            and (not about or event["involvedObject"].get("name") == name_of(about))
        ]

    def writes(self, *, user="podfit", **fields):
        """What a user has written here, from the audit log. Takes `since` and the fields of `Request`."""
        return self.sandbox.audit.writes(user=user, namespace=self.name, **fields)

    def inject(self, pod=None, **faults):
        self.sandbox.node.inject(self.name, pod and name_of(pod), **faults)

    def clear_faults(self, pod=None):
        self.sandbox.node.clear(self.name, pod and name_of(pod))


def _replace(entries, key, new):
    return sorted([*(entry for entry in entries if entry[key] != new[key]), new], key=lambda entry: entry[key])
