"""From days of usage in a real Prometheus to resized pods, with no step but an annotation and a VPA."""

from pathlib import Path

import yaml

from podfit.api.kinds import KATALYST_VPA
from podfit.api.quantity import Quantity
from sandbox.prometheus import HOUR, Series, backfilled_prometheus, daily_cycle, spiky, steady
from tests.harness import eventually, name_of
from tests.harness.profile_checks import SHORT_LINGER, settled_spd, stays_quiet
from tests.harness.profiles import ENABLED

EXAMPLES = Path(__file__).parents[2] / "examples"
USES_USAGE = {"resourcePolicy": {"algorithmPolicy": {"recommender": "Usage"}}}
FAST = [*SHORT_LINGER, "--prometheus-interval", "300ms", "--resource-recommend-resync-vpa-period", "300ms"]


async def test_steady_cycling_and_spiky_workloads_are_sized_and_then_left_alone(ns, podfit, temporal):
    for example in ("service-profile.yaml", "usage.yaml"):
        await ns.apply(*yaml.safe_load_all((EXAMPLES / example).read_text()))
    for name in ("cycle", "spiky", "young"):
        await ns.deployment(name, annotations=ENABLED)
        await ns.katalyst_vpa(name, spec=USES_USAGE)
    await ns.wait_for_size("shop", requests={"cpu": "500m"})
    pod = {name: name_of((await ns.pods(name))[0]) for name in ("shop", "cycle", "spiky", "young")}
    series = [
        Series(ns.name, pod["shop"], steady(0.2), steady(100)),
        Series(ns.name, pod["cycle"], daily_cycle(0.05, 0.4), daily_cycle(80, 200)),
        Series(ns.name, pod["spiky"], spiky(0.04, 3), spiky(50, 250)),
        Series(ns.name, pod["young"], steady(0.5), steady(100), begins=3 * HOUR),
    ]

    async with backfilled_prometheus(series) as prometheus:
        process = await podfit("run", "--prometheus-url", prometheus.url, *FAST)
        guaranteed = {"cpu": "230m", "memory": "120Mi"}
        await ns.wait_for_size("shop", requests=guaranteed, limits=guaranteed)
        # Spikes set the memory but not the CPU.
        await ns.wait_for_size(
            "spiky", requests={"cpu": "46m", "memory": "300Mi"}, limits={"cpu": "92m", "memory": "600Mi"}
        )
        await ns.wait_for_size("cycle", requests={"memory": "240Mi"}, limits={"memory": "480Mi"})
        assert 450 <= Quantity.parse((await ns.sizes("cycle"))[0]["requests"]["cpu"]).millis <= 460
        await ns.wait_for_condition("young", "RecommendationProvided", "False", reason="HistoryTooShort")
        metrics = (await eventually(lambda: settled_spd(ns, "shop")))["status"]["aggMetrics"]
        assert [(each["scope"], each["aggregator"]) for each in metrics] == [
            ("prometheus", "avg"),
            ("prometheus", "max"),
        ]

        async def polled_again(since):
            return await prometheus.query_count() > since + 10

        async with stays_quiet(ns, temporal):
            await process.terminate()
            await process.start()
            queries = await prometheus.query_count()
            await eventually(lambda: polled_again(queries))
        assert await ns.sizes("young") == [
            {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "128Mi"}}
        ]


async def test_old_timestamps_of_steady_usage_are_not_stale_but_an_outage_is(ns, podfit, temporal):
    await ns.deployment(annotations=ENABLED)
    await ns.katalyst_vpa(spec=USES_USAGE)
    series = [Series(ns.name, name_of((await ns.pods())[0]), steady(0.2), steady(100), begins=HOUR, scrape=1)]
    flags = ["--prometheus-step", "2s", "--prometheus-history", "10m", "--usage-min-history", "5m"]

    async with backfilled_prometheus(series) as prometheus:
        await prometheus.stop()
        await podfit("run", "--prometheus-url", prometheus.url, *FAST, *flags, "--usage-max-age", "6s")
        down = await ns.wait_for_condition("web", "RecommendationProvided", "False", reason="UsageUnavailable")
        assert f"cannot reach Prometheus at {prometheus.url}" in down["message"]
        assert ns.writes(subresource="resize") == []

        await prometheus.start()
        await ns.wait_for_size(requests={"cpu": "230m", "memory": "120Mi"})
        async with stays_quiet(ns, temporal, duration=5):
            await ns.wait_for_condition("web", "RecommendationProvided")

        await prometheus.stop()
        await ns.wait_for_condition("web", "RecommendationProvided", "False", reason="UsageUnavailable")
        (entry,) = (await ns.get(KATALYST_VPA, "web"))["status"]["containerResources"]
        assert entry["requests"]["target"] == {"cpu": "230m", "memory": "120Mi"}
        assert len(ns.writes(subresource="resize", code=200)) == 1
