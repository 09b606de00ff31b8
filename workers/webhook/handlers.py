"""Answers reviews by the rules, from the informers' cache."""

import asyncio
import contextlib
import logging
import time
from functools import partial

import orjson

from podfit.api.base import Json
from podfit.api.pod import Pod, Resizers, summarize_pod
from podfit.api.selector import selects
from podfit.api.vpa import Flavor
from podfit.kube.client import KubeClient
from podfit.kube.informer import Change
from podfit.kube.informers import Informers
from podfit.rules.admission.new_pod import Admission, admit_pod
from podfit.rules.admission.patch import note_patch, noted_sizes, pod_patch
from podfit.rules.admission.second_call import admit_again
from podfit.rules.admission.validation import default_vpa, validate_vpa
from workers.runtime.connection import served_flavors
from workers.runtime.settings import WebhookSettings
from workers.webhook.lease import SharedReplacements
from workers.webhook.server import Answer, Handler

_log = logging.getLogger(__name__)
# Controllers hear of a change about when this process does, so the cache is behind by milliseconds if at all.
_CACHE_WAIT_SECONDS = 1


class Handlers:
    def __init__(self, kube: KubeClient, informers: Informers, settings: WebhookSettings) -> None:
        self._informers = informers
        self._options = settings.options()
        self._spd_options = settings.spd_options() if settings.runs("spd") else None
        self._flavors = {(each.kind.group, each.kind.name): each for each in served_flavors(settings)}
        self._dry_run = settings.dry_run
        self._replacements = SharedReplacements(kube, settings.lease_namespace)
        self._changed: dict[str, asyncio.Event] = {}
        informers.on_change(self._wake)

    def by_route(self) -> dict[str, Handler]:
        handlers: dict[str, Handler] = {"pod": self._pod, "vpa": self._vpa, "vpa-defaults": self._vpa_defaults}
        return {name: partial(_only_log, each) for name, each in handlers.items()} if self._dry_run else handlers

    async def _pod(self, request: Json) -> Answer:
        creates_pod = request.get("operation") == "CREATE" and _kind_of(request) == ("", "Pod")
        raw = self._object_in_scope(request) if creates_pod else None
        if raw is None:
            return Answer()
        # A restored pod brings its old age and status along, and the API server discards both later.
        pod = summarize_pod({"metadata": raw["metadata"], "spec": raw["spec"]})._replace(created=0, resizers=Resizers())
        if (own := noted_sizes(raw)) is not None:
            admission = admit_again(pod, own, self._informers.state, self._options, time.time())
        else:
            admission = await self._admit_first(pod, for_real=not (request.get("dryRun") or self._dry_run))
        patch = [*pod_patch(raw, pod, admission), *note_patch(raw, pod, admission)]
        if admission.declined:
            outcome = "is sized only in part" if admission.sizes else "keeps its own sizes"
            _log.warning("pod %s %s under %s", _name_of(request), outcome, admission.declined)
            return Answer("declined", patch)
        return Answer("patched" if patch else "allowed", patch)

    async def _vpa(self, request: Json) -> Answer:
        flavor = self._flavors.get(_kind_of(request))
        raw = self._object_in_scope(request) if flavor else None
        if flavor is None or raw is None:
            return Answer()
        refusal, warnings = validate_vpa(flavor, raw, request.get("oldObject"), self._informers.state, self._options)
        if refusal:
            return Answer("refused", refusal=f"{flavor.kind.name} {_name_of(request)}: {refusal}")
        return Answer(warnings=warnings)

    async def _vpa_defaults(self, request: Json) -> Answer:
        standard = self._flavors.get(_kind_of(request)) is Flavor.STANDARD
        raw = self._object_in_scope(request) if standard else None
        patch = default_vpa(raw) if raw else []
        return Answer("patched" if patch else "allowed", patch)

    def _object_in_scope(self, request: Json) -> Json | None:
        raw: Json | None = request.get("object")
        if not raw or request.get("subResource"):
            return None
        metadata, scope = raw["metadata"], self._informers.scope
        metadata["namespace"] = request.get("namespace") or metadata.get("namespace", "")
        covered = scope.covers(metadata["namespace"]) and selects(scope.label_selector, metadata.get("labels") or {})
        return raw if covered else None

    async def _admit_first(self, pod: Pod, *, for_real: bool) -> Admission:
        admission = self._admit(pod)
        if admission.unsure or self._lacks_scales():
            admission = await self._admit_after_waiting(pod)
        return await self._replacements.take(partial(self._admit, pod)) if admission.place and for_real else admission

    def _admit(self, pod: Pod) -> Admission:
        return admit_pod(
            pod, self._informers.state, self._options, self._spd_options, self._replacements.known, time.time()
        )

    def _lacks_scales(self) -> bool:
        return len(self._informers.state.scales_asked_for) > len(self._informers.state.scales)

    async def _admit_after_waiting(self, pod: Pod) -> Admission:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CACHE_WAIT_SECONDS):
                while True:
                    changed = self._changed.setdefault(pod.namespace, asyncio.Event())
                    if not (await self._informers.with_scales(partial(self._admit, pod))).unsure:
                        break
                    await changed.wait()
        return self._admit(pod)

    def _wake(self, change: Change) -> None:
        if changed := self._changed.pop(change.namespace, None):
            changed.set()


async def _only_log(handler: Handler, request: Json) -> Answer:
    answer = await handler(request)
    if answer.refusal:
        _log.info("dry run: would refuse %s", answer.refusal)
    if answer.patch:
        patch = orjson.dumps(answer.patch).decode()
        _log.info("dry run: would patch %s %s with %s", _kind_of(request)[1], _name_of(request), patch)
    return Answer("dry_run" if answer.refusal or answer.patch else answer.outcome)


def _kind_of(request: Json) -> tuple[str, str]:
    kind = request.get("kind") or {}
    return kind.get("group", ""), kind.get("kind", "")


def _name_of(request: Json) -> str:
    metadata = request["object"]["metadata"]
    return f"{metadata['namespace']}/{metadata.get('name') or metadata.get('generateName', '')}"
