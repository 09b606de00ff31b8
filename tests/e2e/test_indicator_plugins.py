"""Plugins and recommenders from installed packages: the documented example, and some that misbehave."""

import asyncio
import json
import shutil
import threading
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry

from podfit.api import annotations as keys
from podfit.api.kinds import SPD
from podfit.local.process import LOOPBACK, free_port
from tests.harness import eventually
from tests.harness.profile_checks import settled_spd
from tests.harness.profiles import ENABLED, spd
from workers.bridge.polling.threads import Threads
from workers.runtime.process import Process

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "plugin"

UNRULY = """
import json, os, sys, threading
from datetime import timedelta
from pathlib import Path
from podfit import plugins

class Once(plugins.IndicatorPlugin):
    '''Says what is in a file, once.'''
    declaration = plugins.Declaration(
        business_indicator=["b"], system_indicator=["s"], extended_indicator=["e"],
        business_status=["b"], agg_metrics=["once"],
    )
    interval = timedelta(milliseconds=100)

    def poll(self, profiles):
        inbox = Path(__file__).with_name("inbox.json")
        if inbox.exists():
            said = plugins.Indicators(**json.loads(inbox.read_text()))
            inbox.unlink()
            yield from ((profile, said) for profile in profiles)

class Hangs(plugins.IndicatorPlugin, plugins.Recommender):
    declaration = plugins.Declaration()
    interval = timeout = timedelta(milliseconds=200)

    def poll(self, _):
        threading.Event().wait()

    recommend = poll

class Throws(Hangs):
    timeout = timedelta(minutes=1)

    def poll(self, _):
        sys.exit("out of order")

    recommend = poll

class Garbles(Throws):
    def poll(self, profiles):
        return [(profile, "nonsense") for profile in profiles]

    def recommend(self, _):
        return "nonsense"

class Unbuildable(Hangs):
    def __init__(self):
        raise RuntimeError("no licence")
"""


def install(site, name, entry_points):
    """Writes the metadata that an installer would, so that the test needs no package index."""
    info = site / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = [line for group, names in entry_points.items() for line in (f"[{group}]", *map("=".join, names.items()))]
    (info / "entry_points.txt").write_text("\n".join(lines))


@pytest.fixture
def site(tmp_path):
    shutil.copy(EXAMPLE / "podfit_example.py", tmp_path)
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    install(tmp_path, "podfit_example", project["entry-points"])
    (tmp_path / "unruly.py").write_text(UNRULY)
    classes = {name: f"unruly:{name}" for name in ("Hangs", "Throws", "Garbles", "Unbuildable")}
    once = {"once": "unruly:Once", "twice": "unruly:Once"}
    install(tmp_path, "unruly", {"podfit.indicator_plugins": classes | once, "podfit.recommenders": classes})
    return tmp_path


def say(site, **indicators):
    (site / "draft").write_text(json.dumps(indicators))
    (site / "draft").rename(site / "inbox.json")


def naming(recommender):
    return {"resourcePolicy": {"algorithmPolicy": {"recommender": recommender}}}


def test_the_docs_show_the_example_that_is_tested():
    page = (ROOT / "docs" / "katalyst.md").read_text()
    assert all((EXAMPLE / name).read_text() in page for name in ("podfit_example.py", "pyproject.toml"))


async def test_the_example_sizes_pods_beside_plugins_that_throw_hang_and_garble(ns, podfit, site):
    await ns.deployment(annotations=ENABLED, labels={"tier": "gold"})
    await ns.katalyst_vpa(spec=naming("ByLatency"))
    failures = {
        "Hangs": "no answer within 200ms",
        "Throws": "out of order",
        "Garbles": "RecommendationSpec is needed",
        "Unbuildable": "no licence",
    }
    for name in failures:
        await ns.deployment(name.lower(), annotations=ENABLED, replicas=0)
        await ns.katalyst_vpa(name.lower(), spec=naming(name))
    process = await podfit("run", "--spd-indicator-plugins", "Hangs,Throws,Garbles,latency", env={"PYTHONPATH": site})

    await ns.wait_for_size("web", requests={"cpu": "150m"})
    assert (await eventually(lambda: settled_spd(ns)))["spec"]["businessIndicator"] == [
        {"name": "RPCLatency", "indicators": [{"indicatorLevel": "UpperBound", "value": 50}]}
    ]
    for name, cause in failures.items():
        failed = await ns.wait_for_condition(
            name.lower(), "RecommendationProvided", "False", reason="RecommenderFailed"
        )
        assert cause in failed["message"]
    assert process.log.count("indicator plugin Throws failed: SystemExit: out of order") == 1
    assert "indicator plugin Hangs failed" in process.log and "Indicators is needed" in process.log
    _, metrics = await process.get("/metrics")
    assert "podfit_plugin_poll_duration_seconds" in metrics and "podfit_recommender_duration_seconds" in metrics
    assert await process.terminate() == 0


@pytest.mark.parametrize("turns", range(4))
async def test_a_poll_is_cancelled_even_as_its_answer_arrives(turns):
    asked, answered = threading.Event(), threading.Event()

    def answers():
        asked.wait()
        yield "answer"
        answered.set()

    async def poll():
        async for _ in Threads("plugin", timeout=60, stuck_per_key=1).stream(answers):
            await asyncio.Event().wait()

    task = asyncio.create_task(poll())
    await asyncio.sleep(0.01)
    asked.set()
    answered.wait()  # Blocks the loop, so that the answer is the next thing that it sees.
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task], timeout=5)
    assert task.cancelled()


async def test_a_task_that_loses_its_cancellation_does_not_keep_the_process_alive(caplog):
    async def deaf_once(process):
        process.stopping.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def start(process):
        process.spawn(deaf_once(process))

    async with asyncio.timeout(30):
        await Process(CollectorRegistry()).run(f"{LOOPBACK}:{free_port()}", start)
    assert "deaf_once" in caplog.text


async def test_an_update_survives_conflicts_and_a_crash_and_goes_with_its_plugin(ns, podfit, proxy, site):
    await ns.deployment(annotations=ENABLED)
    by_hand = {"name": "by-hand", "indicators": [{"indicatorLevel": "LowerBound", "value": 1}]}
    await ns.create(SPD, spd(businessIndicator=[by_hand]))
    flags, env = ["--spd-indicator-plugins", "once"], {"PYTHONPATH": site}
    process = await podfit("run", *flags, env=env, kubeconfig=proxy.kubeconfig)
    await eventually(lambda: settled_spd(ns))

    conflicts = proxy.fail(409, method="PATCH", path=SPD.plural)
    bound = [{"indicatorLevel": "UpperBound", "value": 10.2}]
    spec = {
        "businessIndicator": [{"name": "b", "indicators": bound}],
        "systemIndicator": [{"name": "s", "indicators": bound}],
        "extendedIndicator": [{"name": "e", "baselinePercent": 50, "indicators": {"a": "<b>"}}],
    }
    status = {"businessStatus": [{"name": "b", "current": 0.3}], "aggMetrics": [{"aggregator": "sum", "scope": "once"}]}
    say(site, **spec, **status)
    await conflicts.reached(2)
    await process.kill()
    conflicts.release()

    async def holds(spec, status):
        stored = await settled_spd(ns)
        del stored["spec"]["targetRef"]
        assert (stored["spec"], stored["status"]) == (spec, status)
        return stored["metadata"]["annotations"]

    # No bridge runs, and the plugin will not say it again: only Temporal has the update.
    await podfit("worker")
    merged = spec | {"businessIndicator": [by_hand, *spec["businessIndicator"]]}
    assert keys.EXTENDED_BASELINE_SENTINEL in await eventually(lambda: holds(merged, status))

    await podfit("bridge")
    assert [*await eventually(lambda: holds({"businessIndicator": [by_hand]}, {}))] == [keys.CONFIG_HASH]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("latncy", "no plugin is named 'latncy'; installed: Garbles, Hangs, Throws, Unbuildable, latency"),
        ("Unbuildable", "indicator plugin Unbuildable cannot start: RuntimeError: no licence"),
        ("once,twice", "indicator plugins once and twice both declare businessIndicator 'b'"),
        ("prometheus", "--prometheus-url"),
    ],
)
async def test_a_plugin_that_cannot_run_stops_start_up_with_one_line(sandbox, cli, site, names, message):
    done = await cli(
        "bridge", "--spd-indicator-plugins", names, "--http-address", "127.0.0.1:0", env={"PYTHONPATH": site}
    )
    assert done.returncode != 0 and message in done.stderr and "Traceback" not in done.stderr
