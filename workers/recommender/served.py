"""The VPAs that ask for this recommender, and which of them have changed."""

import asyncio
from collections.abc import Iterable
from functools import partial

from podfit.api import kinds
from podfit.api.advised import AdvisedVpa, asks_for, summarize_advised
from podfit.api.base import Json
from podfit.api.meta import Ref
from podfit.api.vpa import Flavor
from podfit.cache.store import Name
from podfit.kube.informer import Change
from podfit.kube.informers import Informers

Key = tuple[Flavor, str, str]


class ServedVpas:
    def __init__(self, informers: Informers, flavors: list[Flavor], recommender: str) -> None:
        self._state, self._recommender = informers.state, recommender
        self.vpas: dict[Key, AdvisedVpa] = {}
        self.any = asyncio.Event()
        self._changed: set[Key] = set()
        for flavor in flavors:
            informers.tap(flavor.kind, partial(self.put, flavor))
        if Flavor.KATALYST in flavors:
            informers.watch(kinds.RECOMMENDATION)
        informers.on_change(self._on_change)
        informers.on_sweep(self._sweep)

    def put(self, flavor: Flavor, name: Name, raw: Json | None) -> None:
        key = (flavor, *name)
        if raw and asks_for(flavor, raw, self._recommender) and not raw["metadata"].get("deletionTimestamp"):
            self.vpas[key] = summarize_advised(flavor, raw)
            self._changed.add(key)
            self.any.set()
        elif self.vpas.pop(key, None):
            self._changed.add(key)

    def take_changed(self) -> set[Key]:
        """Those whose object, workload or pods have changed, or that have gone, since this was last asked."""
        changed, self._changed = self._changed, set()
        return changed

    def _on_change(self, change: Change) -> None:
        kind, namespace = change.kind, change.namespace
        for each in filter(None, (change.old, change.new)) if self.vpas else ():
            if kind == kinds.RECOMMENDATION:
                self._mark((Flavor.KATALYST, namespace, name) for name in (each.name, each.owner_name))
            elif kind in self._state.workloads:
                self._mark_owners(namespace, [each.ref, *self._state.chain(namespace, each.owner)])
            elif kind == kinds.POD and each.owner:
                self._mark_owners(namespace, self._state.chain(namespace, each.owner))
            elif kind == kinds.POD:
                vpas = self._state.vpas[Flavor.KATALYST].in_namespace(namespace)
                self._mark((vpa.flavor, namespace, vpa.name) for vpa in vpas)

    def _mark_owners(self, namespace: str, refs: list[Ref]) -> None:
        vpas = (vpa for ref in refs for vpa in self._state.vpas_targeting(namespace, ref))
        self._mark((vpa.flavor, namespace, vpa.name) for vpa in vpas)

    def _sweep(self, namespace: str | None) -> None:
        self._mark(key for key in self.vpas if namespace in (None, key[1]))

    def _mark(self, keys: Iterable[Key]) -> None:
        self._changed.update(key for key in keys if key in self.vpas)
