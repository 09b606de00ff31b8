"""What `plan` says new pods would get, and what `export` writes."""

import pytest

from podfit.api import annotations as keys
from podfit.api.vpa import Flavor
from podfit.rules.admission.end_size import end_size
from podfit.rules.admission.preview import pod_from_template, preview_new_pod
from podfit.rules.model.options import Options
from tests.unit.standard_cases import NAMESPACE, World, resources_of, with_memory


def ask(rule, world):
    return rule(world.state.vpas[Flavor.STANDARD].get(NAMESPACE, "web"), world.state, Options(), world.now)


def sizes_for_template(vpa, state, *rest):
    return end_size(
        vpa, pod_from_template(state.workload(NAMESPACE, vpa.target), state), state, *rest, proven=True
    ).sizes


@pytest.mark.parametrize("replicas", [0, 2])
@pytest.mark.parametrize(
    ("mode", "annotations", "why_not"),
    [
        ("InPlace", {}, ""),
        ("Initial", {keys.MAX_STEP: "10%"}, ""),
        ("InPlace", {keys.STAGES: "1,100%"}, ""),
        ("InPlace", {keys.PAUSED: "true"}, "podfit is paused"),
        ("Off", {}, "the mode is Off"),
    ],
)
def test_a_preview_is_what_the_webhook_gives(replicas, mode, annotations, why_not):
    world = World(replicas).vpa(mode, annotations=annotations)
    preview = ask(preview_new_pod, world)
    assert (preview.sizes["app"].to_resources(), preview.why_not) == (resources_of(world.admit()), why_not)


def test_a_template_gets_the_target_even_in_mode_off():
    world = World(**with_memory("1Gi")).vpa("Off", {"memory": "300Mi"})
    assert ask(sizes_for_template, world)["app"].to_resources() == with_memory("300Mi")


def test_a_template_gets_neither_a_size_on_trial_nor_one_that_has_killed():
    world = World(**with_memory("1Gi")).vpa("InPlace", {"memory": "300Mi"}, annotations={keys.STAGES: "1,100%"})
    world.settle()
    assert ask(sizes_for_template, world)["app"].to_resources() == with_memory("1Gi")
    world.wait(30)
    world.oom_kill(f"web-{world.values().index('300Mi')}")
    world.settle()
    world.vpa("Off", {"memory": "300Mi"}, annotations=world.raw_vpa["metadata"]["annotations"])
    assert ask(sizes_for_template, world)["app"].memory_request > 300 * 2**20
