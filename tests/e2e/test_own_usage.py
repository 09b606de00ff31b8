"""Only a workload's own series count, and each once, on a real Prometheus."""

import asyncio
import json
import time
from datetime import timedelta

import numpy as np
import pytest

from podfit.api.kinds import CRON_JOB
from podfit.api.quantity import Quantity
from podfit.usage.options import PrometheusOptions
from podfit.usage.pod_names import Owner
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.series import SeriesReader
from sandbox.prometheus import DAY, HOUR, MIB, Series, backfilled_prometheus, steady, with_peak
from tests.harness import name_of, objects
from tests.harness.kustomize import kustomized
from tests.harness.readers import READERS, recommender, scan
from tests.harness.workloads import state_with, uid_of

OURS, GONE, THEIRS = "7d9f8c6b5-x2x4z", "5c4b7f9d8-q7q7q", "6f7c8d9b4-k8k8k"
CORES = tuple(f"cpu{each:02}" for each in range(8))
STRANGERS = "of pods that do not run here"


def used(pod, mebibytes=300, cores=0.18, **fields):
    shapes = (each if callable(each) else steady(each) for each in (cores, mebibytes))
    return Series("shop", pod, *shapes, **{"begins": 8 * HOUR, "scrape": 60} | fields)


def staging(pod, **fields):
    return used(pod, 150, cluster="staging", **fields)


def runs(name, hours, **fields):
    """Of six minutes, on each hour."""
    return [used(f"{name}-{29012345 + n}-x2x4z", 400, begins=n * HOUR, ends=n * HOUR - 360, **fields) for n in hours]


SERIES = [
    used(f"web-{OURS}"),
    used(f"web-canary-{OURS}", 2000),
    # By core.
    used("cores-0", cores=2.4, cpus=CORES),
    used("both-0", cores=2.4, cpus=("total", *CORES)),
    used("total-0", cores=2.4, cpus=("total",)),
    *(used("pair-0", cores=2.4, cpus=CORES, scraper=each) for each in "ab"),
    used("upgraded-0", cores=2.4, cpus=CORES, ends=2 * HOUR),
    used("upgraded-0", cores=2.4, begins=2 * HOUR + 600),
    used("once-0"),
    used("once-0", cores=2.4, cpus=CORES, begins=20 * DAY, ends=20 * DAY - 3 * HOUR),
    # Of another cluster.
    *(staging(f"unseen-{each}") for each in (THEIRS, GONE)),
    staging("db-0"),
    staging("uid-0", uid=uid_of("another")),
    used(f"plain-{OURS}", cluster=""),
    staging(f"plain-{THEIRS}"),
    used(f"among-{OURS}", cluster="", begins=HOUR // 2),
    used(f"among-{THEIRS}", 150, cluster=""),
    used(f"moved-{OURS}", begins=HOUR // 2),
    staging(f"moved-{THEIRS}", ends=HOUR // 2),
    used(f"peak-{OURS}"),
    used(f"peak-{THEIRS}", 3000, cluster="staging", begins=20 * DAY, ends=20 * DAY - HOUR),
    *runs("nightly", range(1, 7), cluster="staging"),
    # Of this one.
    used("own-0", uid=uid_of("own-0"), begins=HOUR),
    used("own-0", uid=uid_of("its forerunner"), ends=HOUR - 600),
    used(f"twice-{OURS}"),
    used(f"twice-{OURS}", cluster=""),
    used(f"replaced-{GONE}", ends=0),
    used(f"replaced-{OURS}", begins=120),
    used(f"swapped-{GONE}", cluster=""),
    used(f"half-{OURS}"),
    used(f"half-{GONE}"),
    *(used(f"two-{n}", each) for n, each in enumerate([3000, 200])),
    *(used(f"three-{n}", each, scraper=by) for n, each in enumerate([3000, 400, 200]) for by in "ab"),
    used("busy-0"),
    used("busy-1", cores=3, begins=2 * HOUR, ends=2 * HOUR - 480),
    used("spike-0", with_peak(steady(300), 900, 2 * HOUR, 60), with_peak(steady(0.2), 2, 3 * HOUR, 1800)),
    *runs("report", (each for each in range(1, 168) if each != 48)),
    *runs("report", [48], killed=48 * HOUR - 300, restarts=False, limit=2048),
    *runs("older", [20 * 24], killed=20 * DAY - 300, restarts=False, limit=2048),
]


@pytest.fixture(scope="module")
async def server():
    async with backfilled_prometheus(SERIES) as found:
        feeding = asyncio.create_task(found.keep_fresh())
        yield found
        feeding.cancel()


def options_for(server, hours=6, selector=""):
    return PrometheusOptions(url=server.url, history=timedelta(hours=hours), selector=selector)


def cluster_with(deployments=(), stateful_sets=(), *others):
    return state_with(
        *(("Deployment", name, [f"{name}-{OURS}"]) for name in deployments),
        *(("StatefulSet", name, [f"{name}-0"]) for name in stateful_sets),
        *others,
        requests={"cpu": "4", "memory": "8Gi"},
        limits={},
    )


@READERS
async def test_the_cores_of_one_run_are_added_up_and_nothing_else(server, reader):
    names = ("cores", "both", "total", "pair", "upgraded")
    found = await reader(cluster_with((), names), options_for(server), names, cpu=True)()
    assert found == dict.fromkeys(names, pytest.approx(2400, abs=2))


@READERS
@pytest.mark.parametrize(
    ("name", "neighbours", "said"),
    [
        ("unseen", [], f'with cluster="staging" {STRANGERS}'),
        ("plain", [], f'with cluster="staging" {STRANGERS}'),
        ("among", [], STRANGERS),
        ("moved", [], 'cluster="here" or cluster="staging"'),
        ("uid", [], STRANGERS),
        ("db", ["unseen"], STRANGERS),
        ("db", ["web"], '''with cluster="staging", and this cluster's pods have cluster="here"'''),
    ],
)
async def test_another_cluster_s_series_give_no_advice(server, reader, name, neighbours, said):
    state = cluster_with(neighbours, [name]) if name in ("db", "uid") else cluster_with([name])
    assert said in (await reader(state, options_for(server), [name, *neighbours])())[name]


@READERS
async def test_a_workload_s_own_series_count_after_a_release_and_from_two_scrapers(server, reader):
    deployments = ("web", "web-canary", "twice", "replaced")
    found = await reader(cluster_with(deployments, ["own"]), options_for(server), [*deployments, "own"])()
    assert found == {"web": 300, "web-canary": 2000, "twice": 300, "replaced": 300, "own": 300}


@pytest.mark.parametrize("reader", [recommender, scan])
async def test_neither_a_peak_nor_a_replica_nor_a_run_is_borrowed(server, reader):
    state = cluster_with(
        ["web", "peak"], (), ("Deployment", "half", [f"half-{OURS}", f"half-{THEIRS}"]), ("CronJob", "nightly", [])
    )
    found = await reader(state, options_for(server), ["peak", "half", "nightly"])()
    assert "several clusters" in found["peak"] and "lacks some replicas" in found["half"]
    assert 'cluster="staging"' in found["nightly"]
    for selector in ('cluster="here"', 'cluster=~"here|staging"'):
        assert await reader(state, options_for(server, selector=selector), ["peak"])() == {"peak": 300}


async def test_a_past_that_was_refused_is_not_read_again_at_each_step(server):
    one_round = recommender(cluster_with(["peak"]), options_for(server), ["peak"])
    await one_round()
    asked = await server.query_count()
    assert "several clusters" in (await one_round(300))["peak"]
    # The step's check of origins, and that of a glance in each of three rounds.
    assert await server.query_count() <= asked + 4


async def test_the_recommender_knows_a_pod_that_has_just_gone(server):
    last = int(time.time()) // 300 * 300

    async def refusal(reader, pod):
        owners = [Owner("shop", "Deployment", "swapped", [f"swapped-{pod}"])]
        return (await asyncio.to_thread(reader.read, owners, last, last)).refusals[0]

    running, new = (SeriesReader(PrometheusClient(options_for(server))) for _ in range(2))
    assert [await refusal(running, GONE), await refusal(running, OURS)] == [None, None]
    assert STRANGERS in (await refusal(new, OURS)).message


@pytest.mark.parametrize("hours", [1, 6])
async def test_a_peak_is_the_same_from_the_steps_and_from_before_them(server, hours):
    last, reader = int(time.time()) // 300 * 300, SeriesReader(PrometheusClient(options_for(server, hours)))
    owners = [Owner("shop", "StatefulSet", name, [f"{name}-0"]) for name in ("spike", "busy", "once")]
    owners += [Owner("shop", "CronJob", "older", [])]
    reading = await asyncio.to_thread(reader.read, owners, last - hours * HOUR + 300, last, peaks_since=0)
    peaks = [np.max(each["app"].days, axis=0)[1:] / [1, MIB] for each in reading.pasts]
    assert peaks[0] == pytest.approx([1.1, 900], rel=0.03) and peaks[2] == pytest.approx([2.4, 300])
    assert peaks[1][0] == pytest.approx(0.4, abs=0.05) and peaks[3][1] == 2048


@pytest.mark.parametrize("replicas", [3, 11])
async def test_it_takes_three_replicas_to_tell_a_leak_however_many_servers_scrape_them(server, replicas):
    last, reader = int(time.time()) // 300 * 300, SeriesReader(PrometheusClient(options_for(server)))
    leaks_from = (("app", 512 * MIB),)
    owners = [
        Owner("shop", "StatefulSet", name, [f"{name}-0"] * replicas, leaks_from=leaks_from) for name in ("two", "three")
    ]
    reading = await asyncio.to_thread(reader.read, owners, last - HOUR, last)
    assert [each["app"].table[2].max() / MIB for each in reading.containers] == [3000, 800]


async def test_a_cron_job_s_runs_are_timed_by_their_scrapes(server):
    last, reader = int(time.time()) // 300 * 300, SeriesReader(PrometheusClient(options_for(server)))
    owners = [Owner("shop", "CronJob", "report", [])]
    reading = await asyncio.to_thread(reader.read, owners, last - DAY + 300, last, hours=True)
    assert reading.containers[0]["app"].pod_seconds == pytest.approx(24 * 360, abs=360)


async def test_a_scan_and_an_export_of_a_real_cluster(ns, cli, tmp_path):
    def equal(**amounts):
        return {"requests": amounts, "limits": amounts}

    shapes = {"cores": equal(cpu="4", memory="1Gi"), "shop": equal(cpu="1", memory="4Gi") | {"replicas": 2}}
    await asyncio.gather(*(ns.deployment(name, **shape) for name, shape in shapes.items()))
    report = objects.workload(CRON_JOB, "report", **equal(cpu="1", memory="2Gi"))
    template = {"spec": report["spec"]["template"]["spec"] | {"restartPolicy": "Never"}}
    report["spec"] = {"schedule": "0 * * * *", "suspend": True, "jobTemplate": {"spec": {"template": template}}}
    await ns.create(CRON_JOB, report)
    series = [
        used(name_of((await ns.pods("cores"))[0]), cores=2.4, cpus=CORES, begins=2 * DAY),
        *(staging(f"shop-{each}", begins=2 * DAY) for each in (THEIRS, GONE)),
        *(each for each in SERIES if each.pod.startswith("report-")),
    ]
    async with backfilled_prometheus([each._replace(namespace=ns.name) for each in series]) as server:
        flags = ("-n", ns.name, "--prometheus-url", server.url, "--recommender-min-history=12h")
        scanned, exported = await cli("scan", "-o", "json", *flags), await cli("export", "-d", tmp_path, *flags)
    cores, report, shop = json.loads(scanned.stdout)["workloads"]
    sizes = [each["containers"][0]["recommended"] for each in (cores, report, shop)]
    assert 2400 <= Quantity.parse(sizes[0]["requests"]["cpu"]).millis < 4000
    assert [each["reason"] for each in report["risks"]] == ["OOMKilled"]
    assert Quantity.parse(sizes[1]["limits"]["memory"]).units >= 2048 * MIB
    # It runs for a tenth of the time.
    assert report["monthlySaving"] == pytest.approx(1.6, abs=0.1)
    assert sizes[2] is None and 'cluster="staging"' in shop["notes"][0]["message"]
    assert f"{ns.name}/shop" in exported.stderr
    base = [objects.workload(name=name, **shape) for name, shape in shapes.items()]
    built = await kustomized(tmp_path, base, ns.name)
    resources = {name: each["spec"]["template"]["spec"]["containers"][0]["resources"] for name, each in built.items()}
    assert resources == {"cores": sizes[0], "shop": equal(cpu="1", memory="4Gi")}
