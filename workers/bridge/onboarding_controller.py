"""Which workloads a change bears on, and whether one's label, annotations or policy call for a write."""

from collections.abc import Iterable
from functools import partial

from activities.key import WORKLOAD, Key, key_of, unwatched_target, workload_of
from activities.policy.watched import WatchedPolicies
from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.backup import COMPARED, summarize_backup
from podfit.api.policy import what_is_asked
from podfit.api.records.rollout import read_rollout
from podfit.api.vpa import Vpa, digest, generated_name
from podfit.api.workload import Workload
from podfit.cache.store import Store
from podfit.kube.informer import Change
from podfit.kube.informers import Informers
from podfit.rules.onboarding.generated import OnboardingOptions
from podfit.rules.onboarding.plan import Write, plan_backup, plan_inheritance, plan_onboarding
from podfit.rules.policy.settings import stands_alone
from workers.bridge.controller import Assessment, Controller, SyncRequest
from workers.bridge.dispatcher import Dispatcher


class OnboardingController(Controller):
    kind = WORKLOAD
    workflow = "SyncWorkload"

    def __init__(
        self, informers: Informers, options: OnboardingOptions, policies: WatchedPolicies, dispatcher: Dispatcher
    ) -> None:
        self._informers, self._state, self._options, self._dispatcher = informers, informers.state, options, dispatcher
        self._policies = policies
        self._reported: dict[Key, str] = {}
        """What calls for no write leaves no sign in the cluster of having been said."""
        self._backups = informers.state.register(kinds.BACKUP, Store(partial(summarize_backup, kept=COMPARED)))
        informers.watch_if_allowed(kinds.BACKUP, "a generated VPA that is deleted may lose its floors and its history")
        informers.on_change(self._on_change)

    def keys(self) -> Iterable[Key]:
        workloads = (each for store in self._state.workloads.values() for each in store.values())
        covered = {key_of(each.namespace, each.ref) for each in workloads if self._may_be_covered(each)}
        vpas = (vpa for store in self._state.vpas.values() for vpa in store.values())
        backups = ((name[0], self._backups.get(*name)) for name in self._backups.names())
        backed_up = {key_of(namespace, each.target) for namespace, each in backups if each and each.target.name}
        return covered | backed_up | {key_of(vpa.namespace, vpa.target) for vpa in vpas}

    def assess(self, key: Key, now: float) -> Assessment:
        serves, found = self._informers.serves, workload_of(key, self._state)
        ref = found[1] if found else unwatched_target(key, self._state)
        if ref is None or (found and not serves(found[0])) or not serves(kinds.STANDARD_VPA):
            return Assessment(exists=False)
        place, sees, policies = (key.namespace, ref, self._state), serves(kinds.NAMESPACE), self._policies.now()
        backup = self._backups.get(key.namespace, generated_name(ref))
        write = plan_onboarding(*place, self._options, sees_namespaces=sees, backup=backup, policies=policies)
        write = write or plan_inheritance(*place, self._options, policies)
        if write is None or not write.warning:
            self._reported.pop(key, None)
        if write and (write.verb or self._reported.get(key) != write.message):
            work, waits = frozenset[str]({write.verb}), write.verb == "restore"
            return Assessment(SyncRequest(cause=write.message, intent=_intent(write), work=work, run_retries=waits))
        if serves(kinds.BACKUP) and (due := plan_backup(*place, backup)):
            # Whoever has written the VPA is probably about to write the backup.
            work = frozenset({"backup"})
            return Assessment(
                SyncRequest(cause="its VPA's backup is behind", intent=digest(due), work=work, can_wait=True)
            )
        # Each input raises an event when it changes, so a key that has no work is not kept.
        return Assessment(exists=False)

    def accepted(self, key: Key, request: SyncRequest) -> None:
        if not any(request.work):
            self._reported[key] = request.cause

    def _on_change(self, change: Change) -> None:
        kind, namespace, name, old, new = change
        versions = [each for each in (old, new) if each is not None]
        if kind == kinds.NAMESPACE:
            self._dispatcher.sweep(self.kind, name)
        elif kind == kinds.BACKUP:
            self._dispatcher.touch_soon(key_of(namespace, versions[0].target))
        elif kind == kinds.SIZING_POLICY and what_is_asked(old) != what_is_asked(new):
            self._dispatcher.sweep(self.kind)
        elif kind == kinds.LEASE and new and new.rollout:
            for title in read_rollout(new.rollout).turn:
                home, _, workload = title.partition("/")
                self._dispatcher.touch(Key(self.kind, home, workload))
        elif kind in self._state.workloads:
            if any(map(self._may_be_covered, versions)) or self._state.vpas_targeting(namespace, versions[-1].ref):
                self._dispatcher.touch(key_of(namespace, versions[-1].ref))
        elif kind in (kinds.STANDARD_VPA, kinds.KATALYST_VPA) and _claim(old) != _claim(new):
            for vpa in versions:
                self._on_vpa(vpa)

    def _on_vpa(self, vpa: Vpa) -> None:
        namespace, stores = vpa.namespace, self._state.workloads.values()
        children = [each for store in stores for each in store.by("owner", namespace, vpa.target[1:])]
        for workload in filter(None, [self._state.workload(namespace, vpa.target), *children]):
            if self._may_be_covered(workload):
                self._dispatcher.touch(key_of(namespace, workload.ref))
        self._dispatcher.touch(key_of(namespace, vpa.target))

    def _may_be_covered(self, workload: Workload) -> bool:
        home = self._state.namespaces.get("", workload.namespace)
        labelled = keys.MODE in workload.labels or (home is not None and home.mode is not None)
        return (labelled or len(self._state.policies) > 0) and stands_alone(workload, self._state)


def _intent(write: Write) -> str:
    """Two revisions of a policy may be told in the same words."""
    return digest(write.message, write.body.get("metadata", {}).get("annotations", {}).get(keys.INHERITED))


def _claim(vpa: Vpa | None) -> tuple[object, ...] | None:
    if vpa is None:
        return None
    marks = COMPARED if vpa.generated else (keys.INHERITED, keys.RESTORING)
    return (vpa.uid, vpa.target, vpa.mode, vpa.states_mode, *map(vpa.annotations.get, marks))
