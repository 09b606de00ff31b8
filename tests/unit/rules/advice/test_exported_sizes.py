"""What an export writes where a template is not all that a pod is made of, or shares its room with others."""

from cli.export.sizes import Advice, in_templates
from cli.scan.inventory import Inventory
from podfit.api import kinds
from podfit.api.size import Size
from podfit.api.vpa import Flavor
from podfit.rules.model.options import Options
from tests.harness import container, objects
from tests.unit.standard_cases import NAMESPACE, NOW, World, with_memory

MI = 2**20


def exported(world):
    """The sizes by workload, and the notes."""
    vpas, notes = world.state.vpas[Flavor.STANDARD].values(), []
    workloads = [world.state.workload(NAMESPACE, each.target) for each in vpas]
    advice = {workload.uid: Advice(vpa, vpa.title) for workload, vpa in zip(workloads, vpas, strict=True)}
    inventory = Inventory(world.state, workloads, objects={each.uid: {} for each in workloads})
    return {each.workload.name: each.sizes for each in in_templates(inventory, advice, Options(), NOW, notes)}, notes


def test_workloads_that_share_a_quota_do_not_all_grow_into_the_same_room():
    world = World(1, **with_memory("1Gi")).vpa("Off", {"memory": "2Gi"})
    world.put(kinds.DEPLOYMENT, objects.workload(name="next", **with_memory("1Gi")))
    world.vpa("Off", {"memory": "2Gi"}, name="next", of="next")
    world.quota({"requests.memory": "3584Mi"}, {"requests.memory": "1Gi"})
    sizes, (note,) = exported(world)
    assert {name: each["app"].memory_limit // MI for name, each in sizes.items()} == {"web": 2048, "next": 1024}
    assert note.startswith("shop/next: container app's memory request is 1Gi and not 2Gi: ResourceQuota q")


def test_an_injected_container_keeps_its_size_and_the_others_fit_beside_it():
    world = World(0, **with_memory("1Gi")).vpa("Off")
    world.run(world.new_pod(containers=[container(**with_memory("1Gi")), container("proxy", **with_memory("1Gi"))]))
    world.limit_range(type="Pod", max={"memory": "3Gi"})
    world.recommend(objects.recommendation({"memory": "2560Mi"}), objects.recommendation({"memory": "100Mi"}, "proxy"))
    assert exported(world)[0] == {"web": {"app": Size(100, None, 2048 * MI, 2048 * MI)}}


def test_a_default_limit_that_stays_is_left_to_its_limit_range():
    world = World(0, requests={"memory": "200Mi"}, limits={})
    world.limit_range(default={"cpu": "1", "memory": "1Gi"})
    world.vpa(
        "Off", {"memory": "300Mi"}, container_policies=[{"containerName": "*", "controlledValues": "RequestsOnly"}]
    )
    assert exported(world)[0] == {"web": {"app": Size(memory_request=300 * MI)}}


def test_a_daemon_set_has_to_fit_its_smallest_node():
    world = World(0)
    daemon_set = world.put(kinds.DAEMON_SET, objects.workload(kinds.DAEMON_SET, "agent", **with_memory("512Mi")))
    for node, memory in (("large", "64Gi"), ("small", "1Gi")):
        allocatable = {"allocatable": {"cpu": "4", "memory": memory}}
        world.put(kinds.NODE, {"metadata": {"name": node}, "status": allocatable}, namespace="")
        terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
        pod = world.run(world.new_pod(owner=daemon_set, pod_spec={"affinity": affinity}, **with_memory("512Mi")))
        world.edit(pod["metadata"]["name"], "spec", nodeName=node)
    sizes, (note,) = exported(world.vpa("Off", {"memory": "2Gi"}, of=daemon_set))
    assert sizes["agent"]["app"].memory_limit == 972 * MI and "its node small has 972Mi" in note


def test_a_job_is_named_and_not_patched():
    world = World(0)
    job = world.put(kinds.JOB, objects.workload(kinds.JOB, "once"))
    said = "no patch for 1 workload, since a Job's template cannot be changed: shop/once"
    assert exported(world.vpa("Off", of=job)) == ({}, [said])
