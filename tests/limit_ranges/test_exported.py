"""The API server takes every exported pod, and a scan gives the size that a VPA gives for the same usage."""

import asyncio
import copy
import json
from collections import Counter
from random import Random

import pytest

from cli.export.kustomize import component
from cli.export.sizes import Advice, in_templates
from cli.scan.inventory import Inventory
from podfit.api import annotations as keys
from podfit.api import kinds
from podfit.api.advised import summarize_advised
from podfit.api.records.known_peaks import peak_json
from podfit.api.vpa import Flavor
from podfit.kube.errors import Refused
from podfit.rules.advice.advisor import Advisor
from podfit.rules.advice.containers import containers_of
from podfit.rules.advice.options import AdviceOptions
from podfit.rules.advice.survey import Evidence, Survey
from podfit.rules.model.options import Options
from podfit.rules.onboarding.generated import Choice, OnboardingOptions, new_vpa
from tests.harness.kustomize import kustomized
from tests.limit_ranges import draw
from tests.limit_ranges.stage import set_up, take_down
from tests.limit_ranges.test_admitted import SEEDS, SEEDS_AT_ONCE, sizes_of, world_of
from tests.unit.rules.advice.test_survey import MI, usage
from tests.unit.standard_cases import HOUR, NAMESPACE, NOW

CASES_FOR_EACH_POD = 3


@pytest.mark.timeout(300 + len(SEEDS))
async def test_an_exported_pod_is_admitted_and_has_the_size_that_a_vpa_gives(sandbox, tmp_path):
    seen, faults = Counter(), []
    for start in range(0, len(SEEDS), SEEDS_AT_ONCE):
        rngs = {seed: Random(seed) for seed in SEEDS[start : start + SEEDS_AT_ONCE]}
        stages = await set_up(sandbox, [draw.scene(rng) for rng in rngs.values()])
        runs = (play(seed, rng, stage, tmp_path, seen) for (seed, rng), stage in zip(rngs.items(), stages, strict=True))
        faults += [fault for found in await asyncio.gather(*runs) for fault in found]
        await take_down(stages)
    print(dict(seen))
    assert not faults, f"{len(faults)} faults in {seen['cases']} cases:\n\n" + "\n\n".join(faults[:5])
    if len(SEEDS) >= SEEDS_AT_ONCE:
        assert seen["cases"] > 3 * len(SEEDS), seen
        assert seen["changed"] > 0.7 * seen["cases"] and seen["held"] > 0.1 * seen["cases"], seen


async def play(seed, rng, stage, directory, seen):
    faults, exported, facts = [], [], {}
    for template, pod in stage.pods * CASES_FOR_EACH_POD:
        world = world_of(stage, template, pod, case := draw.case(rng, template)._replace(killed=False))
        unsized = await stage.try_create(world.new_pod())
        if isinstance(unsized, Refused):
            continue
        seen["cases"] += 1
        used = {name: draw_usage(rng) for name in world.state.pods.get(NAMESPACE, "web-0").sizes}
        own = case.vpa["kind"] == kinds.STANDARD_VPA.name
        found, sized = scan_and_export(world, used, own)
        name, limits = f"case-{len(facts)}", [each["spec"] for each in stage.limit_ranges]
        facts[name] = json.dumps({"limits": limits, "template": template, "used": used, "vpa": own and case.vpa})
        seen["held"] += any(each.reason == "LimitRange" for each in found.remarks)

        # Which of several LimitRanges gives a default is left to chance.
        if len({json.dumps(each) for each in defaults_in(limits)}) <= 1:
            raw = world.new_pod() | {"spec": unsized["spec"]}
            live = sizes_of(raw) | under_a_vpa(world, used, own).admission(raw).sizes
            seen["compared"] += 1
            if not all(agree(size, live[each]) for each, size in found.recommended.items()):
                faults.append(f"seed {seed}: a scan gives {found.recommended}, and a VPA {live}\n{facts[name]}")
        for each in sized:
            raw = copy.deepcopy(each.raw)
            raw["metadata"]["name"] = name
            exported.append(
                each._replace(workload=each.workload._replace(ref=each.workload.ref._replace(name=name)), raw=raw)
            )

    for before, after in await built(exported, directory / str(seed)):
        answer = await stage.try_create(after["spec"]["template"])
        seen["changed"] += before["spec"] != after["spec"]
        if isinstance(answer, Refused):
            faults.append(f"seed {seed}: the exported pod is refused: {answer}\n{facts[after['metadata']['name']]}")
    return faults


def draw_usage(rng):
    """Cores, mebibytes, and how many times as much it once took."""
    return rng.randint(5, 1500) / 1000, rng.randint(20, 1500), rng.choice((1, 1, 1.5, 4))


def evidence_of(cores, mebibytes, times):
    days = [(NOW - 96 * HOUR, cores * times, mebibytes * times * MI)]
    return Evidence(usage(cores=cores, mebibytes=mebibytes), days=days)


def scan_and_export(world, used, own):
    state, workload = world.state, world.state.workloads[kinds.DEPLOYMENT].get(NAMESPACE, "web")
    state.vpas[Flavor.KATALYST].put((NAMESPACE, "web"), None)
    survey = Survey(
        workload, state, AdviceOptions(), Options(), summarize_advised(Flavor.STANDARD, world.raw_vpa) if own else None
    )
    found = survey.finding({each.name: evidence_of(*used[each.name]) for each in survey.containers}, NOW)
    inventory = Inventory(state, [workload], objects={workload.uid: world.deployment})
    return found, in_templates(inventory, {workload.uid: Advice(found.vpa, "a scan")}, Options(), NOW, [])


def under_a_vpa(world, used, own):
    """Its own or the label's, without steps and stages, as the recommender would write it."""
    workload = world.state.workloads[kinds.DEPLOYMENT].get(NAMESPACE, "web")
    world.raw_vpa = world.raw_vpa if own else new_vpa(workload, Choice.APPLY, OnboardingOptions())
    world.annotate_vpa({keys.MAX_STEP: "none", keys.STAGES: "none"})
    advisor = Advisor(summarize_advised(Flavor.STANDARD, world.raw_vpa), AdviceOptions())
    advisor.workload = containers_of(advisor.advised.vpa, world.state)
    for member in advisor.containers:
        evidence = evidence_of(*used[member.name])
        advisor.histories[member.name] = evidence.history
        advisor.recall(member.name, evidence.days, 0)
    world.annotate_vpa({keys.KNOWN_PEAKS: json.dumps({n: peak_json(p) for n, p in advisor.known_peaks().items()})})
    return world.recommend(*(entry.to_json(name) for name, entry in advisor.entries({}).items()))


def defaults_in(limits):
    items = (item for each in limits for item in each["limits"])
    return [defaults for item in items if any(defaults := [item.get("default"), item.get("defaultRequest")])]


def agree(scanned, live):
    """A scan gives whole mebibytes."""
    return scanned[:2] == live[:2] and all(
        abs((a or 0) - (b or 0)) < MI for a, b in zip(scanned[2:], live[2:], strict=True)
    )


async def built(exported, directory):
    if not exported:
        return []
    (directory / "sizes").mkdir(parents=True)
    (directory / "sizes/kustomization.yaml").write_text(component(exported, with_namespaces=False))
    after = await kustomized(directory, [each.raw for each in exported], "sizes")
    return [(each.raw, after[each.workload.name]) for each in exported]
