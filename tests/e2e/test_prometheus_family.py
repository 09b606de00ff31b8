"""Each reader of usage on a real Prometheus, and on a real VictoriaMetrics if one is on PATH."""

import asyncio
import time
from datetime import timedelta
from functools import partial

import numpy as np
import pytest

from cli.doctor.recommender import examine_prometheus
from podfit.api.meta import Ref
from podfit.rules.model.gates import Probe, Reading
from podfit.usage.gates import read_gate, throttling_query
from podfit.usage.options import PrometheusOptions
from podfit.usage.pod_names import Owner
from podfit.usage.prometheus import PrometheusClient
from podfit.usage.series import SeriesReader
from sandbox.prometheus import HOUR, MIB, Series, backfilled_prometheus, steady
from tests.harness.prometheus import backfilled_victoria_metrics, passing_on
from tests.harness.readers import READERS, plugin, recommender, scan
from tests.harness.workloads import state_with

NAMES = ("web", "slow", "twin", "db", "db-1")
STATE = state_with(
    *(("StatefulSet", name, [f"{name}-0"]) for name in NAMES),
    ("StatefulSet", "fresh", ["fresh-0"]),
    ("DaemonSet", "log", ["log-x2x4z"]),
    ("Job", "log", ["log-q7q7q"]),
    requests={"cpu": "4", "memory": "8Gi"},
    limits={},
)
HERE = 'cluster="here"'


def used(pod, cores=0.18, mebibytes=300, **fields):
    return Series("shop", pod, steady(cores), steady(mebibytes), **{"begins": 8 * HOUR, "scrape": 60} | fields)


def at_first(first, then):
    return lambda times: np.where(times < times[0] + 480, first, then)


SERIES = [
    *(used(f"{name}-0", throttled=0.01) for name in ("web", "slow", "twin", "db")),
    used("db-1-0", 2, 2000),
    used("log-x2x4z"),
    used("log-q7q7q", 2, 2000),
    used("twin-0", 3, 3000, cluster="there", throttled=0.9),
    # Two servers scrape these, and one of them came late.
    *(
        used(
            f"pair-{n}", 0.18 if n else 5, scraper=scraper, begins=begins, throttled=0.5, killed=None if n else 4 * HOUR
        )
        for n in range(6)
        for scraper, begins in (("a", 8 * HOUR), ("b", HOUR))
    ),
    Series("shop", "fresh-0", at_first(2, 0.18), at_first(1000, 300), begins=2 * HOUR, scrape=60),
]


@pytest.fixture(scope="module", params=[backfilled_prometheus, backfilled_victoria_metrics])
async def server(request):
    async with request.param(SERIES) as found:
        yield found


@pytest.fixture
async def front(server):
    async with passing_on(server) as found:
        yield found


def options_for(front, **options):
    return PrometheusOptions(url=front.url, history=timedelta(hours=6), **options)


@READERS
async def test_neither_a_look_alike_nor_another_cluster_counts(front, reader):
    found = await reader(STATE, options_for(front), NAMES)()
    assert 'set --prometheus-selector, such as to cluster="here" or cluster="there"' in found.pop("twin")
    assert found == {"web": 300, "slow": 300, "db": 300, "db-1": 2000}
    assert await reader(STATE, options_for(front, selector=HERE), ["twin"])() == {"twin": 300}


@READERS
async def test_a_namesake_s_pods_do_not_count(front, reader):
    assert await reader(STATE, options_for(front), ["log"])() == {"log": 300}


@READERS
@pytest.mark.parametrize(
    ("fields", "query", "said"),
    [({"warnings": ["a store is down"]}, "rate(", "a store is down"), ({"isPartial": True}, "timestamp(", "isPartial")],
)
async def test_one_partial_answer_cuts_nothing_until_it_is_whole(front, reader, fields, query, said):
    one_round = reader(STATE, options_for(front), ["web"])
    front.fields, front.partial = fields, query
    assert said in (await one_round())["web"]
    front.fields = {}
    assert await one_round(300) == {"web": 300}


async def test_a_scan_that_may_have_missed_an_oom_kill_recommends_nothing(front):
    front.warnings, front.partial = ["a store is down"], "OOMKilled"
    assert "a store is down" in (await scan(STATE, options_for(front), ["web"])())["web"]


async def test_the_plugin_keeps_a_peak_that_a_later_reading_of_the_past_lacks(front, monkeypatch):
    one_round = plugin(STATE, options_for(front), ["fresh"])
    assert await one_round() == {"fresh": 1000}
    monkeypatch.setattr("podfit.plugins.prometheus._REREAD_SECONDS", 0)
    front.fields = {"data": {"result": []}}
    assert await one_round() == {"fresh": 1000}


@READERS
async def test_a_workload_whose_query_times_out_fails_alone(front, reader):
    front.failing = "slow-"
    found = await reader(STATE, options_for(front), ["slow", "web"])()
    assert "query timed out" in found["slow"] and found["web"] == 300


async def test_so_does_one_whose_query_gets_no_answer(front, monkeypatch):
    monkeypatch.setattr("podfit.usage.prometheus.TIMEOUT_SECONDS", 1.5)
    front.hanging = "slow-"
    found = await recommender(STATE, options_for(front), ["slow", "web"])()
    assert "gave no answer" in found["slow"] and found["web"] == 300


@pytest.mark.parametrize("reader", [recommender, plugin])
async def test_one_that_has_failed_is_then_asked_about_last_and_alone(front, reader):
    front.failing, one_round = "slow-", reader(STATE, options_for(front), ["slow", "web", "db"])
    await one_round()
    front.queries.clear()
    await one_round(300)
    *others, its_own = ("slow-" in each for each in front.queries if "shop" in each)
    assert its_own and len(others) >= 5 and not any(others)


@READERS
async def test_an_outage_is_not_searched_for_a_workload_at_fault(front, reader):
    front.failing = "container_"
    found = await reader(STATE, options_for(front), NAMES)()
    assert all("answered 503" in each for each in found.values()) and len(front.queries) <= 6


@READERS
async def test_a_range_that_is_too_long_is_read_in_parts(front, reader):
    front.longest = 2 * HOUR
    assert await reader(STATE, options_for(front), ["web"])() == {"web": 300}


@pytest.mark.parametrize("by_pod", [False, True])
async def test_a_pair_of_servers_counts_once_and_a_start_up_is_seen(server, by_pod):
    last, reader = int(time.time()) // 300 * 300, SeriesReader(PrometheusClient(options_for(server)))
    owners = [Owner("shop", "StatefulSet", name, [f"{name}-{n}" for n in range(11)]) for name in ("pair", "fresh")]
    first = last - 5 * HOUR
    read = partial(reader.read, by_pod=by_pod, kills_since=first, peaks_since=first)
    reading = await asyncio.to_thread(read, owners, first, last)
    pair, fresh = (each["app"] for each in reading.containers)
    assert len(pair.pods) == 6
    np.testing.assert_allclose(pair.table[1:4].T, np.tile([5, 300 * MIB, 0.5], (61, 1)))
    assert fresh.table[1, fresh.table[4] == 0] == pytest.approx(0.18) and fresh.table[5].max() == 1000 * MIB
    pasts = reading.pasts
    assert [each["app"].killed_at for each in pasts] == [pytest.approx(last - 4 * HOUR, abs=300), 0]
    assert np.max(pasts[0]["app"].days, axis=0)[1:] == pytest.approx([5, 300 * MIB])


async def test_throttling_is_of_one_cluster_and_a_whole_answer(front):
    async def read(name, selector=""):
        probe = Probe("shop", Ref("apps/v1", "StatefulSet", name), (), ("app",), (f"{name}-0",), (), now - HOUR, 300)
        client = PrometheusClient(options_for(front))
        return await asyncio.to_thread(read_gate, client, probe, Reading("", "app"), throttling_query(selector), now)

    now = int(time.time())
    assert (await read("pair"))[2:] == (pytest.approx(0.5), pytest.approx(0.5), "")
    assert (await read("twin", HERE)).changed == pytest.approx(0.01)
    assert "several clusters" in (await read("twin")).problem
    front.fields = {"isPartial": True}
    assert (await read("pair"))[2:] == (
        None,
        None,
        "the answer may be partial: some storage nodes did not answer (isPartial)",
    )


@pytest.mark.parametrize("server", [backfilled_prometheus], indirect=True)
async def test_doctor_names_a_step_that_is_too_short_for_a_rate(server):
    """VictoriaMetrics would take the sample before the step."""
    client = PrometheusClient(options_for(server, selector=HERE, step=timedelta(seconds=30)))
    (finding,) = await asyncio.to_thread(examine_prometheus, client, HOUR, needed=True)
    assert finding.fix == "raise --prometheus-step"


@pytest.mark.parametrize(
    ("options", "warnings", "hours", "level", "said"),
    [
        ({"selector": HERE}, [], 1, "ok", "has the CPU and memory usage"),
        ({}, [], 1, "fail", 'cluster="here" or cluster="there"'),
        ({"selector": HERE}, ["a store is down"], 1, "fail", "nothing is cut: a store is down"),
        ({"selector": 'cluster="x"'}, [], 1, "fail", "is --prometheus-selector right?"),
        ({"selector": HERE}, [], 24, "warn", "no usage from 24h ago"),
        ({"selector": 'pod="db-1-0"'}, [], 1, "warn", "throttling would not show"),
    ],
)
async def test_doctor_names_the_problem(front, options, warnings, hours, level, said):
    front.warnings, client = warnings, PrometheusClient(options_for(front, **options))
    finding = (await asyncio.to_thread(examine_prometheus, client, hours * HOUR, needed=True))[-1]
    assert finding.level == level and said in finding.message
