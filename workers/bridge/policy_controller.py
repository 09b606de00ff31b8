"""Which policies a change bears on, and whether one's rollout or status calls for a write."""

from collections.abc import Iterable, Mapping

from activities.key import POLICY, Key
from activities.policy.watched import WatchedPolicies
from podfit.api import kinds
from podfit.api.constraints import PAUSE_LEASE
from podfit.api.policy import what_is_asked
from podfit.api.records.rollout import read_rollout
from podfit.api.vpa import Flavor, Vpa, digest
from podfit.api.workload import Workload
from podfit.kube.informer import Change
from podfit.kube.informers import Informers
from podfit.rules.policy.census import Report, take_census
from podfit.rules.policy.plan import plan_policy
from podfit.rules.policy.settings import target_of
from workers.bridge.controller import Assessment, Controller, SyncRequest
from workers.bridge.dispatcher import Dispatcher
from workers.bridge.vpa_controller import VpaController

_POLICIES_AT_FULL_PACE = 4


class PolicyController(Controller):
    kind = POLICY
    workflow = "SyncPolicy"

    def __init__(
        self,
        informers: Informers,
        policies: WatchedPolicies,
        vpas: Mapping[Flavor, VpaController],
        dispatcher: Dispatcher,
    ) -> None:
        self._informers, self._state, self._policies = informers, informers.state, policies
        self._vpas, self._dispatcher = vpas, dispatcher
        informers.on_change(self._on_change)
        for each in vpas.values():
            each.on_progress = self._on_vpa

    def keys(self) -> Iterable[Key]:
        """Also those that are gone, while a VPA or a Lease remembers them."""
        inherited = {vpa.policy for store in self._state.vpas.values() for vpa in store.values()}
        return [Key(self.kind, "", name) for name in self._known() | inherited if name]

    def assess(self, key: Key, now: float) -> Assessment:
        if not self._informers.serves(kinds.SIZING_POLICY):
            return Assessment(exists=False)
        policies = self._policies.now()
        census = take_census(key.name, self._state, policies, self._report, now)
        plan = plan_policy(key.name, policies, census, now)
        policy = policies.named(key.name)
        exists = policy is not None or policies.has_rollout(key.name) or not census.complete
        if not plan.writes:
            return Assessment(None, plan.look_again_at, exists)
        # Without the counts, so that a write which is refused is not asked for again each time that they move.
        intent = digest(census.basis, plan.verdict.reason, plan.rollout.group, policy and policy.status)
        cause = f"{plan.verdict.reason}: {plan.verdict.message}"
        return Assessment(SyncRequest(cause=cause, intent=intent, payload=census.model_dump()), plan.look_again_at)

    def rests_longer_by(self) -> float:
        """Each census goes through the fleet. Many of them would leave no time to plan the VPAs that they wait for."""
        return max(len(self._state.policies) / _POLICIES_AT_FULL_PACE, 1)

    def _report(self, vpa: Vpa) -> Report | None:
        return self._vpas[vpa.flavor].report_on(vpa)

    def _on_change(self, change: Change) -> None:
        kind, _, name, old, new = change
        versions = [each for each in (old, new) if each is not None]
        if kind == kinds.SIZING_POLICY:
            self._touch([name])
            if what_is_asked(old) != what_is_asked(new):
                self._dispatcher.sweep(self.kind)
        elif kind == kinds.LEASE and versions[-1].rollout:
            self._touch([read_rollout(versions[-1].rollout).policy])
        elif kind == kinds.NAMESPACE or (kind == kinds.LEASE and name == PAUSE_LEASE):
            self._touch(self._known())
        elif kind in self._state.workloads and _selection(old) != _selection(new):
            for workload in versions:
                self._on_workload(workload)
        elif kind in (kinds.STANDARD_VPA, kinds.KATALYST_VPA) and old and (new is None or old.policy != new.policy):
            self._touch(self._known() | {old.policy})

    def _on_vpa(self, vpa: Vpa) -> None:
        self._touch([vpa.policy])
        self._on_workload(target_of(vpa, self._state))

    def _on_workload(self, workload: Workload) -> None:
        if home := self._state.namespaces.get("", workload.namespace):
            self._touch(each.name for each in self._policies.now().selecting(workload, home))

    def _known(self) -> set[str]:
        leased = (read_rollout(each.rollout).policy for each in self._state.leases.values() if each.rollout)
        return {*leased, *(each.name for each in self._state.policies.values())}

    def _touch(self, names: Iterable[str]) -> None:
        for name in filter(None, names):
            self._dispatcher.touch_soon(Key(self.kind, "", name))


def _selection(workload: Workload | None) -> tuple[object, ...] | None:
    return workload and (workload.labels, workload.owner, workload.deleting)
