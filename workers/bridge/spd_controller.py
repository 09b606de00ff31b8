"""Which SPD names a change bears on, and whether a pass over one would write anything."""

import time
from collections.abc import Iterable, Iterator, Sequence

from activities.key import Key
from podfit.api import annotations as keys
from podfit.api.kinds import POD, SPD
from podfit.api.meta import Ref
from podfit.api.pod import Pod
from podfit.api.profile_summaries import StoredSpd
from podfit.api.spd import Declaration, PluginResult
from podfit.api.vpa import digest
from podfit.kube.informer import Change
from podfit.kube.informers import Informers
from podfit.rules.katalyst.spd.indicators import merge_results, plugins_that_wrote
from podfit.rules.katalyst.spd.lookup import is_enabled, is_managed, spds_targeting
from podfit.rules.katalyst.spd.options import SpdOptions
from podfit.rules.katalyst.spd.plan import SpdPlan, plan_spd
from workers.bridge.controller import Assessment, Controller, SyncRequest
from workers.bridge.dispatcher import Dispatcher
from workers.bridge.polling.indicators import IndicatorPoller


class SpdController(Controller):
    kind = "spd"
    workflow = "SyncSpd"

    def __init__(
        self, informers: Informers, options: SpdOptions, dispatcher: Dispatcher, plugins: Sequence[IndicatorPoller]
    ) -> None:
        self._informers = informers
        self._state = informers.state
        self._options = options
        self._dispatcher = dispatcher
        self._plugins = {plugin.name: plugin for plugin in plugins}
        self._started_at = time.time()
        self._reported: dict[Key, frozenset[str]] = {}
        informers.on_change(self._on_change)
        for plugin in plugins:
            plugin.on_reading(self._on_reading)

    def keys(self) -> Iterable[Key]:
        workloads = (each for store in self._state.workloads.values() for each in store.values())
        managed = ((each.namespace, each.name) for each in workloads if is_managed(each, self._state, self._options))
        return [Key(self.kind, *name) for name in {*self._state.spds.names(), *managed}]

    def assess(self, key: Key, now: float) -> Assessment:
        if not self._informers.serves(SPD):
            return Assessment(exists=False)
        spd = self._state.spds.get(key.namespace, key.name)
        results = self._unwritten(spd) if spd else []
        plan = plan_spd(key.namespace, key.name, self._state, self._options, results)
        # A problem is only an event, so it is due once an hour and not until it is mended.
        problems = frozenset(f"problem:{digest(each.message, now // 3600)}" for each in plan.problems)
        if not problems:
            self._reported.pop(key, None)
        if not plan.writes and problems <= self._reported.get(key, frozenset()):
            period = self._options.resync_period
            return Assessment(look_again_at=now + period if period else None, exists=bool(spd or problems))
        request = SyncRequest(
            cause=plan.describe(),
            intent=digest(spd and spd[1:], [(each.declaration, each.indicators) for each in results]),
            work=problems | _work(plan),
            pods=frozenset(mark.uid for mark in plan.marks),
            can_wait=not results,
            payload={"results": [result.to_json() for result in results]} if results else None,
        )
        return Assessment(request)

    def accepted(self, key: Key, request: SyncRequest) -> None:
        if problems := frozenset(each for each in request.work if each.startswith("problem:")):
            self._reported[key] = problems

    def _unwritten(self, spd: StoredSpd) -> list[PluginResult]:
        results = []
        for name in sorted({*self._plugins, *plugins_that_wrote(spd)}):
            plugin = self._plugins.get(name)
            reading = plugin.reading(spd) if plugin else None
            # With no values it only prunes. Dated from this bridge's start, it yields to a newer bridge.
            declaration = plugin.declaration if plugin else Declaration()
            bare = PluginResult(plugin=name, at=self._started_at, declaration=declaration)
            results.append(reading.material if reading and reading.material else bare)
        return [result for result in results if merge_results(spd, [result]) != spd]

    def _on_reading(self, spd: StoredSpd) -> None:
        if self._unwritten(spd):
            self._dispatcher.touch(Key(self.kind, spd.namespace, spd.name))

    def _on_change(self, change: Change) -> None:
        kind, namespace, name, old, new = change
        versions = [each for each in (old, new) if each is not None]
        names: Iterable[str] = ()
        if kind == POD and _what_counts(old) != _what_counts(new):
            names = [each for pod in versions for each in self._names_for_pod(pod)]
            if old and new and old.annotations.get(keys.SPD_NAME) != new.annotations.get(keys.SPD_NAME):
                for each in names:
                    self._dispatcher.progressed(Key(self.kind, namespace, each), new.uid)
        elif kind == SPD:
            names = [name, *self._names_around(namespace, [spd.target for spd in versions])]
            for plugin in self._plugins.values() if new else ():
                plugin.notice(new)
        elif kind in self._state.workloads:
            names = self._names_around(namespace, [workload.ref for workload in versions])
        for each in set(names):
            self._dispatcher.touch(Key(self.kind, namespace, each))

    def _names_for_pod(self, pod: Pod) -> Iterator[str]:
        if named := self._state.spds.get(pod.namespace, pod.annotations.get(keys.SPD_NAME, "")):
            yield named.name
        if pod.owner is None:
            yield from (spd.name for spd in self._state.spds.in_namespace(pod.namespace))
        elif keys.SPD_NAME in pod.annotations or self._is_profiled(pod):
            yield from self._names_around(pod.namespace, [pod.owner])

    def _is_profiled(self, pod: Pod) -> bool:
        """Most workloads have no SPD and want none, and a plan would go through all their pods to find that."""
        for ref in self._state.chain(pod.namespace, pod.owner):
            workload = self._state.workload(pod.namespace, ref)
            enabled = workload and is_enabled(workload, self._state, self._options)
            if enabled or spds_targeting(pod.namespace, ref, self._state):
                return True
        return False

    def _names_around(self, namespace: str, refs: list[Ref]) -> Iterator[str]:
        """Those of these workloads, of their controllers, and of the SPDs of either."""
        for ref in {each for start in refs for each in self._state.chain(namespace, start)}:
            yield ref.name
            yield from (spd.name for spd in spds_targeting(namespace, ref, self._state))


def _what_counts(pod: Pod | None) -> tuple[object, ...] | None:
    """Most status updates change none of this, and cost not even a plan."""
    if pod is None:
        return None
    return (pod.uid, pod.owner, pod.labels, pod.active, pod.terminating, pod.annotations.get(keys.SPD_NAME))


def _work(plan: SpdPlan) -> set[str]:
    due = {"create": plan.create, "patch": any(plan.patches), "delete": plan.delete}
    return {name for name, is_due in due.items() if is_due} | {f"pods:{mark.spd}" for mark in plan.marks}
