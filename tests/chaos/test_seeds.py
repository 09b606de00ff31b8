"""A few seeds of `make chaos`."""

import pytest

from tests.chaos.cast import ROLES
from tests.chaos.evidence import load
from tests.chaos.rig import start_rig
from tests.chaos.schedule import FAULTS, schedule_for
from tests.chaos.seed import run_seed

SEEDS = (1, 2, 3)


@pytest.mark.timeout(1200)
@pytest.mark.long
async def test_the_promises_hold_under_every_kind_of_fault():
    async with start_rig() as rig:
        results = [await run_seed(rig, seed) for seed in SEEDS]
    assert not any(result.problems for result in results), "\n".join(map(str, results))
    assert {kind for result in results for kind in +result.hits} == set(FAULTS)
    assert all(result.counts.keys() >= {"resizes", "evictions", "OOM kills"} for result in results)


@pytest.mark.timeout(600)
async def test_the_promises_hold_for_one_seed(monkeypatch, tmp_path):
    monkeypatch.setattr("tests.chaos.seed.EVIDENCE_FOLDER", tmp_path)
    async with start_rig() as rig:
        result = await run_seed(rig, SEEDS[0], keep=True)
    assert not result.problems, str(result)
    assert result.counts.keys() >= {"resizes", "evictions", "OOM kills"}
    (saved,) = map(load, tmp_path.iterdir())
    assert saved.problems() == []
    saved.diary.targets["web"].pop()
    assert "web" in saved.report(saved.problems()).partition("--- schedule")[0]


def test_three_seeds_meet_every_workload():
    assert {role for seed in SEEDS for role in schedule_for(seed).roles} == set(ROLES.values())


def test_a_seed_always_has_the_same_schedule():
    assert schedule_for(7) == schedule_for(7)
    assert schedule_for(7).faults != schedule_for(10).faults
