"""Whatever podfit plans, the API server admits unchanged.

`PODFIT_TEST_SEEDS=0:2000` runs more seeds, and `17:18` repeats one. Each is a namespace with about a dozen cases.
"""

import asyncio
import copy
import json
import os
from collections import Counter
from itertools import permutations
from random import Random

import pytest

from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.pod import summarize_pod
from podfit.api.vpa import Flavor
from podfit.kube.errors import Refused
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options
from podfit.rules.model.plan import Action
from podfit.rules.planner import plan
from tests.limit_ranges import draw
from tests.limit_ranges.stage import set_up, take_down
from tests.unit.standard_cases import NAMESPACE, World, state_after

SEEDS = range(*map(int, os.environ.get("PODFIT_TEST_SEEDS", "0:16").split(":")))
SEEDS_AT_ONCE = 16
CASES_FOR_EACH_POD = 4
OPTIONS = Options(min_replicas=1)


@pytest.mark.timeout(300 + len(SEEDS))
async def test_whatever_podfit_plans_is_admitted_unchanged(sandbox):
    seen, faults = Counter(), []
    for start in range(0, len(SEEDS), SEEDS_AT_ONCE):
        rngs = {seed: Random(seed) for seed in SEEDS[start : start + SEEDS_AT_ONCE]}
        stages = await set_up(sandbox, [draw.scene(rng) for rng in rngs.values()])
        runs = (play(seed, rng, stage, seen) for (seed, rng), stage in zip(rngs.items(), stages, strict=True))
        faults += [fault for found in await asyncio.gather(*runs) for fault in found]
        await take_down(stages)
    print(dict(seen))
    assert not faults, f"{len(faults)} of {seen['cases']} cases failed:\n\n" + "\n\n".join(faults[:5])
    # One seed alone may have no pod at all.
    if len(SEEDS) >= SEEDS_AT_ONCE:
        assert seen["cases"] > 5 * len(SEEDS), seen
        for outcome, share in {"sized": 0.4, "resized": 0.2, "evicted": 0.1}.items():
            assert seen[outcome] > share * seen["cases"], seen
        assert seen["fitted"] > 0.95 * seen["plain"], seen


async def play(seed, rng, stage, seen):
    faults = []
    for template, pod in stage.pods:
        for case in (draw.case(rng, template) for _ in range(CASES_FOR_EACH_POD)):
            seen["cases"] += 1
            try:
                await check_new_pod(stage, world_of(stage, template, pod, case), case, seen)
                resize = await check_plan(stage, world_of(stage, template, pod, case), pod, seen)
                # The next cases then meet a pod that has left its template behind.
                if resize and rng.random() < 0.3:
                    pod = await stage.resize(pod, resize)
            except AssertionError as fault:
                facts = {
                    "limits": [each["spec"] for each in stage.limit_ranges],
                    "template": template,
                    "has": sizes_of(pod),
                    **case._asdict(),
                }
                faults.append(f"seed {seed}: {fault}\n{json.dumps(facts)}")
    return faults


async def check_new_pod(stage, world, case, seen):
    # The webhook is called once the API server has filled in the defaults.
    unsized = await stage.try_create(world.new_pod())
    if isinstance(unsized, Refused):
        return
    raw = world.new_pod() | {"spec": unsized["spec"]}
    admission = world.admission(raw)
    assert_stored(await stage.try_create(world.admit(raw)), sizes_of(raw) | admission.sizes, "the new pod")
    seen["sized"] += sizes_of(raw) | admission.sizes != sizes_of(raw)
    seen["plain"] += case.plain
    seen["fitted"] += case.plain and not admission.declined


async def check_plan(stage, world, pod, seen):
    """Returns the resize, if one is planned."""
    (vpa,) = (vpa for flavor in Flavor for vpa in world.state.vpas[flavor].in_namespace(NAMESPACE))
    decided = plan(*gather(vpa, world.state, OPTIONS, world.now), OPTIONS, world.now)
    for step in decided.steps:
        if step.action is Action.RESIZE:
            has = sizes_of(pod)
            planned = has | {each.name: has[each.name].overlaid(each.size) for each in step.containers}
            assert_stored(await stage.try_resize(pod, step), planned, "the resize")
            seen["resized"] += 1
            return step
        if step.action is Action.EVICT:
            world.annotate_vpa(state_after(decided, world.raw_vpa))
            for raw in with_defaults(world.new_pod(), stage.limit_ranges):
                answer = await stage.try_create(world.admit(raw))
                assert not isinstance(answer, Refused), f"the evicted pod's replacement is refused: {answer}"
            seen["evicted"] += 1
    return None


def assert_stored(answer, planned, what):
    assert not isinstance(answer, Refused), f"{what} is refused: {answer}"
    assert sizes_of(answer) == planned, f"{what} is changed"


def sizes_of(raw):
    return {each.name: each.spec for each in summarize_pod(raw).containers}


def world_of(stage, template, pod, case):
    """The pod runs in memory, with the spec that the API server gave it."""
    world = World(1, annotations={keys.VPA_ENABLE: "true"}, **template)
    world.put(kinds.REPLICA_SET, world.replica_set | {"spec": world.deployment["spec"]})
    world.pods["web-0"]["spec"] |= copy.deepcopy(pod["spec"])
    world.pods["web-0"]["metadata"]["annotations"] = dict(pod["metadata"].get("annotations", {}))
    world.apply("web-0")
    if case.killed:
        world.oom_kill("web-0")
    for each in stage.limit_ranges:
        world.put(kinds.LIMIT_RANGE, copy.deepcopy(each))
    kind = kinds.STANDARD_VPA if case.vpa["kind"] == kinds.STANDARD_VPA.name else kinds.KATALYST_VPA
    world.raw_vpa = world.put(kind, copy.deepcopy(case.vpa))
    return world


def with_defaults(raw, limit_ranges):
    """Each pod that the webhook may be shown, even if it would be refused unsized. LimitRanges apply in any order."""
    items = [item for each in limit_ranges for item in each["spec"]["limits"] if item["type"] == "Container"]
    pods = []
    for order in permutations(items):
        pod = copy.deepcopy(raw)
        for container in pod["spec"]["containers"] + pod["spec"]["initContainers"]:
            limits = container["resources"].get("limits", {})
            requests = limits | container["resources"].get("requests", {})
            for item in order:
                requests, limits = item.get("defaultRequest", {}) | requests, item.get("default", {}) | limits
            container["resources"] = {"requests": requests, "limits": limits}
        if pod not in pods:
            pods.append(pod)
    return pods
