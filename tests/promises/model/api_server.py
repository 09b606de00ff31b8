"""Stands in for `KubeClient`, so that podfit's own code makes the writes. It can lose them."""

import json

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.kube.errors import Conflict, Refused, TransientError
from tests.promises.model.ledger import Change
from tests.promises.model.sizes import Field, read_size, show_size
from tests.promises.model.stored import describe_change


class ApiServer:
    def __init__(self, cluster):
        self._cluster = cluster
        self.losses = {}
        """How many of the next `state`, `record`, `resize` or `eviction` writes are lost."""
        self.answers_lost = False
        """Whether those writes are made all the same."""
        self.events_down_until = 0
        self.replacements = {}
        """By pod, the size that the plan in hand wants for it."""
        self.agent_delay = 2
        """How long the cluster takes to act on Katalyst's annotation."""
        self.writes = 0
        self._event_names = set()

    async def patch(self, kind, namespace, name, body, subresource="", patch_type=""):
        cluster, metadata = self._cluster, body["metadata"]
        if kind == kinds.BACKUP:
            return cluster.back_up(metadata["annotations"])
        pod = cluster.pods[name] if kind == kinds.POD else None

        def version():
            return str(pod.version) if pod else cluster.vpa["metadata"]["resourceVersion"]

        if metadata.get("resourceVersion", version()) != version():
            raise Conflict("the object has been modified", code=409)
        if subresource == "resize":
            self._write("resize", self._resize, pod, body["spec"])
        elif subresource == "status":
            self._report()
        elif pod:
            self._write("record", self._annotate, pod, metadata["annotations"])
        else:
            self._write("state", self._store, metadata["annotations"])
        return {"metadata": {"resourceVersion": version()}} if pod else cluster.vpa

    async def write(self, method, path, body):
        self._write("eviction", self._evict, self._cluster.pods[body["metadata"]["name"]])

    async def create(self, kind, namespace, event):
        cluster = self._cluster
        self._report()
        if event["metadata"]["name"] in self._event_names:
            raise Conflict("it exists already", code=409)
        self._event_names.add(event["metadata"]["name"])
        self.writes += 1
        cluster.tell(f"event {event['reason']}: {event['message'][:110]}")
        if event["type"] == "Warning":
            cluster.ledger.events.append((cluster.now, event["reason"]))

    def _report(self):
        if self._cluster.now < self.events_down_until:
            raise TransientError("HTTP 500", code=500)

    def _write(self, what, write, *arguments):
        self.writes += 1
        lost = self.losses.get(what, 0)
        if not lost or self.answers_lost:
            write(*arguments)
        if lost:
            self.losses[what] -= 1
            self._cluster.tell(f"the {what} write {'gets no answer' if self.answers_lost else 'is lost'}")
            raise TransientError("HTTP 500", code=500)

    def _store(self, annotations):
        cluster, before = self._cluster, self._cluster.state
        cluster.annotate_vpa(annotations)
        if text := describe_change(before, cluster.state):
            cluster.tell(f"podfit stores: {text}")
        for check in cluster.ledger.checks:
            check.on_state(before)

    def _resize(self, pod, spec):
        size = pod.spec | read_size({each["name"]: each["resources"] for each in spec["containers"]})
        if any(value > size.get(Field(*field[:2], "limits"), value) for field, value in size.items()):
            raise Refused(f"a request is above its limit in {show_size(size)}", code=422)
        self._announce(pod, size)
        self._cluster.resize(pod, size, "podfit")

    def _annotate(self, pod, annotations):
        cluster, earlier = self._cluster, pod.annotations
        pod.annotations = {key: value for key, value in (earlier | annotations).items() if value is not None}
        text = pod.annotations.get(keys.RESIZE_RESOURCES)
        if text != earlier.get(keys.RESIZE_RESOURCES):
            request = read_size(json.loads(text or "{}"))
            self._announce(pod, pod.spec | request)
            pod.request, pod.request_at = request, cluster.now + self.agent_delay
            cluster.kubelet.shorten_back_offs(pod)
        cluster.touch(pod)

    def _announce(self, pod, size):
        cluster = self._cluster
        if size != pod.asked:
            restarts = bool(cluster.kubelet.restarted_by(pod, size))
            cluster.ledger.changing(Change(cluster.now, pod, "resizes", pod.asked, size, restarts))

    def _evict(self, pod):
        cluster = self._cluster
        cluster.ledger.changing(Change(cluster.now, pod, "evicts", pod.running, self.replacements[pod.name], True))
        cluster.controller.delete(pod)


def finish(coroutine):
    """This API server never waits, so most of podfit's steps need no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise RuntimeError("podfit waits for something that the model does not have")
