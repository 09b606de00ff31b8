"""Requests now, against the templates'."""

from podfit.api import kinds
from podfit.api.meta import Ref
from podfit.rules.savings.account import Account, account_of
from podfit.rules.savings.prices import Requests
from tests.harness import container
from tests.unit.standard_cases import World, with_memory

MI = 2**20


def account(world):
    return account_of(world.state.pods.values(), Ref("apps/v1", "Deployment", "web"), world.state)


def world_of(**template):
    world = World(**template)
    world.owned(kinds.REPLICA_SET, "web-a", world.deployment, replicas=2, **template)
    return world


def test_growth_counts_at_once_and_a_cut_once_the_kubelet_has_applied_it():
    world = world_of(**with_memory("100Mi", "1")).vpa("InPlace", {"cpu": "200m", "memory": "300Mi"})
    world.sync()
    assert account(world).saved == Requests(0, -400 * MI)
    world.answer_resize("web-0", "PodResizePending", "Infeasible")
    assert account(world).saved == Requests(0, -200 * MI)
    for name in world.pods:
        world.apply(name)
    assert account(world) == Account(2, Requests(2000, 200 * MI), Requests(400, 600 * MI), Requests(0, 400 * MI))


def test_what_others_have_added_is_neither_growth_nor_saving():
    world = world_of(requests={}, limits={"memory": "1Gi"})
    containers = [container(**with_memory("1Gi", "500m")), container("injected")]
    world.run(world.new_pod(containers=containers))
    assert account(world).added.cpu == account(world).saved.cpu == 0


def test_a_request_where_the_template_has_none_is_growth():
    world = world_of(requests={}, limits={}).vpa("Recreate", {"cpu": "200m"})
    world.run(world.admit())
    assert account(world).saved == Requests(-200, 0)


def test_a_release_that_changes_the_template_saves_nothing():
    world = world_of(**with_memory("100Mi"))
    world.deployment["spec"]["template"]["spec"]["containers"] = [container(**with_memory("1Gi"))]
    world.put(kinds.DEPLOYMENT, world.deployment)
    assert account(world).saved == Requests()
