"""The prometheus plugin by itself, against a real Prometheus."""

import asyncio
import dataclasses
import ssl
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from podfit.api.spd import Spd, SpdStatus
from podfit.api.times import duration_nanos
from podfit.errors import PodfitError
from podfit.local.process import LOOPBACK, free_port
from podfit.plugins import Indicators, Profile
from podfit.plugins.prometheus import PrometheusPlugin
from podfit.usage.options import PrometheusOptions
from sandbox.credentials import Credentials
from sandbox.prometheus import DAY, HOUR, Series, backfilled_prometheus, spiky, steady
from tests.harness.profiles import metrics_item, spd

SERIES = [
    Series("shop", "web-7d9f8c6b5-x2x2x", steady(0.2), steady(100), ends=DAY),
    Series("shop", "web-5c4b7f9d8-q7q7q", steady(0.1), spiky(50, 300), begins=DAY + HOUR),
    Series("shop", "web-5c4b7f9d8-q7q7q", steady(0.01), steady(20), "proxy", begins=2 * HOUR),
    # None of these is a container of that Deployment.
    Series("shop", "web-5c4b7f9d8-q7q7q", steady(9), steady(999), "POD", begins=HOUR),
    Series("shop", "web-5c4b7f9d8-q7q7q", steady(9), steady(999), "", begins=HOUR),
    Series("shop", "web-canary-5c4b7f9d8-q7q7q", steady(9), steady(999), begins=HOUR),
    Series("shop", "web-canary-q7q7q", steady(9), steady(999), begins=HOUR),
    Series("other", "web-5c4b7f9d8-q7q7q", steady(9), steady(999), begins=HOUR),
    Series("shop", "db.v2-0", steady(1), steady(64), begins=HOUR),
    Series("shop", "dbxv2-0", steady(9), steady(999), begins=HOUR),
    Series("shop", "db.v2-0", steady(2), steady(64), begins=HOUR, cluster="there"),
]


@pytest.fixture(scope="module")
async def prometheus():
    async with backfilled_prometheus(SERIES) as server:
        yield server


def profile(name="web", kind="Deployment", pods=(), namespace="shop"):
    pods = pods or ["web-5c4b7f9d8-q7q7q" if kind == "Deployment" else f"{name}-0"]
    target = {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}}
    return Profile(namespace=namespace, name=name, spd=Spd.model_validate(spd(name, target)), pod_names=pods)


def plugin_for(url, **options):
    return PrometheusPlugin(PrometheusOptions(url=url, **options))


async def poll(plugin, *profiles):
    return {each.name: found for each, found in await asyncio.to_thread(list, plugin.poll(profiles))}


def peaks(indicators):
    (entry,) = (entry for entry in indicators.agg_metrics if entry.aggregator == "max")
    return {item.containers[0].name: item.containers[0].to_json()["usage"] for item in entry.items}


async def test_usage_spans_the_workload_s_past_pods_and_no_look_alike(prometheus):
    found = (await poll(plugin_for(prometheus.url), profile()))["web"]
    assert peaks(found) == {
        "app": {"cpu": "200m", "cpu_p95": "200m", "memory": "300Mi"},
        "proxy": {"cpu": "10m", "cpu_p95": "10m", "memory": "20Mi"},
    }
    hours = [duration_nanos(item.window) / 1e9 / HOUR for item in found.agg_metrics[0].items]
    assert hours == pytest.approx([72, 2], abs=0.2)


async def test_names_are_escaped_and_the_selector_picks_the_cluster(prometheus):
    odd = profile('a"} or vector(1) #\\(', "Fleet", pods=["(.*)"])
    found = await poll(plugin_for(prometheus.url, selector='cluster="here"'), profile("db.v2", "StatefulSet"), odd)
    assert peaks(found["db.v2"])["app"]["cpu"] == "1"
    assert found[odd.name] == Indicators()


async def test_one_poll_serves_many_workloads_and_the_next_asks_only_for_what_is_new(prometheus):
    plugin = plugin_for(prometheus.url)
    many = [profile(), *(profile(f"w{n}", pods=[f"w{n}-{pod}" for pod in range(50)]) for n in range(19))]
    start = await prometheus.query_count()
    first = await poll(plugin, *many)
    assert len(first) == 20 and await prometheus.query_count() == start + 8
    second = await poll(plugin, profile())
    assert peaks(second["web"]) == peaks(first["web"]) and await prometheus.query_count() == start + 13


async def test_a_workload_too_large_for_prometheus_fails_alone(prometheus):
    await prometheus.stop()
    await prometheus.start("--query.max-samples=1500")
    polled, plugin = [], plugin_for(prometheus.url, selector='cluster="here"')
    try:
        with pytest.raises(PodfitError, match=r"answered 422.*too many samples"):
            results = plugin.poll([profile(), profile("db.v2", "StatefulSet")])
            await asyncio.to_thread(polled.extend, (each.name for each, _ in results))
    finally:
        await prometheus.stop()
        await prometheus.start()
    assert polled == ["db.v2"]


@asynccontextmanager
async def guarded(prometheus, credentials, token):
    """Prometheus checks no bearer token itself, so clusters put a proxy like this before it."""

    async def forward(request):
        if request.headers.get("Authorization") != f"Bearer {token}":
            return web.Response(status=401)
        async with aiohttp.request("POST", prometheus.url + request.path, data=await request.post()) as reply:
            return web.Response(body=await reply.read())

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(credentials.cert_file, credentials.key_file)
    runner, port = web.ServerRunner(web.Server(forward)), free_port()
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port, ssl_context=context).start()
    try:
        yield f"https://{LOOPBACK}:{port}"
    finally:
        await runner.cleanup()


async def test_it_trusts_the_given_ca_and_rereads_a_rotated_token(prometheus, tmp_path):
    credentials, token_file = Credentials(tmp_path), tmp_path / "prometheus-token"
    token_file.write_text("expired\n")
    async with guarded(prometheus, credentials, "current") as url:
        with pytest.raises(PodfitError, match="certificate verify failed"):
            await poll(plugin_for(url, bearer_token="current"), profile())
        plugin = plugin_for(url, bearer_token_file=token_file, ca_file=credentials.ca_file)
        with pytest.raises(PodfitError, match="answered 401"):
            await poll(plugin, profile())
        token_file.write_text("current\n")
        assert "app" in peaks((await poll(plugin, profile()))["web"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"url": "prometheus:9090"}, "--prometheus-url must look like"),
        ({"url": "http://me:secret@127.0.0.1"}, "must hold no credentials"),
        ({"ca_file": "/nonexistent"}, "--prometheus-ca-file: cannot load"),
        ({"cert_file": __file__}, "--prometheus-cert-file: cannot load"),
        ({"key_file": __file__}, "needs --prometheus-cert-file"),
        ({"username": "me"}, "need each other"),
        ({"bearer_token": "secret", "sigv4_region": "eu-west-1"}, "only one of"),
        ({"tenant": "a\nb"}, "--prometheus-tenant must be one line"),
        ({"bearer_token": "secret\nsecond line"}, "one line of ASCII"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_shown(options, message):
    with pytest.raises(PodfitError, match=message) as failure:
        plugin_for(**{"url": "http://127.0.0.1"} | options)
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize(
    ("window", "usage", "material"),
    [
        ("3h", {"app": {"cpu": "109m", "memory": "13Mi"}}, False),
        ("3h", {"app": {"cpu": "111m", "memory": "10Mi"}}, True),
        ("3h", {"app": {"cpu": "100m", "memory": "15Mi"}}, True),
        ("24h", {"app": {"cpu": "100m", "memory": "10Mi"}}, True),
        ("2h", {"renamed": {"cpu": "100m", "memory": "10Mi"}}, True),
    ],
)
def test_only_a_material_change_is_worth_a_write(window, usage, material):
    def entries(item):
        return {"aggMetrics": [{"aggregator": "max", "scope": "prometheus", "items": [item]}]}

    status = SpdStatus.model_validate(entries(metrics_item(0, "2h", app={"cpu": "100m", "memory": "10Mi"})))
    stored = dataclasses.replace(profile(), spd=profile().spd.model_copy(update={"status": status}))
    fresh = Indicators.model_validate(entries(metrics_item(DAY, window, **usage)))
    assert plugin_for("http://127.0.0.1").is_material(stored, fresh) == material
