"""A batch that is under way stops at a pause on its workload or its namespace."""

from types import SimpleNamespace

import pytest

from activities.vpa.payloads import Batch, VpaHandle
from activities.vpa.plan_guard import PlanGuard
from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.vpa import Flavor
from podfit.kube.informers import Scope
from tests.unit.standard_cases import NAMESPACE, World


@pytest.mark.parametrize("kind", [kinds.DEPLOYMENT, kinds.NAMESPACE], ids=lambda kind: kind.name)
def test_a_pause_outdates_it(kind):
    world = World().vpa("InPlace")
    vpa = world.state.vpas[Flavor.STANDARD].get(NAMESPACE, "web")
    batch = Batch(vpa=VpaHandle.of(vpa), intent=vpa.intent(), planned_at=world.now, steps=[])
    guard = PlanGuard(None, SimpleNamespace(state=world.state, scope=Scope()), batch)
    assert not guard.finds_it_outdated()

    raw = world.deployment if kind.namespaced else {"metadata": {"name": NAMESPACE}}
    raw["metadata"]["annotations"] = {keys.PAUSED: "true"}
    world.put(kind, raw, namespace=NAMESPACE if kind.namespaced else "")
    assert guard.finds_it_outdated()
