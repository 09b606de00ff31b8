"""Gates and throttling on a real Prometheus, which scrapes pods that get slow when their CPU is cut."""

import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from podfit.api import annotations as keys
from podfit.api.kinds import STANDARD_VPA
from podfit.local.process import LOOPBACK, Workspace
from sandbox.prometheus import Prometheus
from tests.harness import eventually
from tests.harness.pods import name_of, running_size, size
from tests.harness.prometheus import passing_on
from tests.harness.standard import TEMPLATE, managed, wait_for_notice, wait_for_pods, wait_for_state
from tests.harness.syncs import is_steady, resizes, staged, state_of, workflow_id

GATES = 'latency:\n  query: max(latency_seconds{namespace="$namespace", pod=~"$pods"})\n'
CUT = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "100m", "memory": "128Mi"}}
GATED = {"annotations": staged("1,100%", "3s") | {keys.GATES: "latency"}}


@asynccontextmanager
async def exporting(ns):
    """With less CPU, `slow` takes five times as long, `starved` is throttled, and `fine` does not mind."""
    periods, throttled, last = Counter(), Counter(), [time.time()]

    async def metrics(_):
        lines, passed, last[0] = [], time.time() - last[0], time.time()
        for pod in await ns.pods():
            name, app = name_of(pod), pod["metadata"]["labels"]["app"]
            suffers = app if running_size(pod) == CUT else ""
            periods[name] += 10 * passed
            throttled[name] += 8 * passed * (suffers.startswith("starved"))
            values = {
                "latency_seconds": 0.5 if suffers == "slow" else 0.1,
                "container_cpu_cfs_periods_total": periods[name],
                "container_cpu_cfs_throttled_periods_total": throttled[name],
            }
            lines += [f'{key}{{namespace="{ns.name}",pod="{name}",container="app"}} {v}\n' for key, v in values.items()]
        return web.Response(text="".join(lines))

    app = web.Application()
    app.router.add_get("/metrics", metrics)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, 0).start()
    try:
        yield f"{LOOPBACK}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def test_a_gate_holds_while_prometheus_is_down_and_then_passes_or_rolls_back(ns, podfit, cli, tmp_path):
    (tmp_path / "gates.yaml").write_text(GATES)
    with Workspace() as workspace:
        async with exporting(ns) as address:
            prometheus = Prometheus(workspace, [address])
            flags = ("--gates-file", tmp_path / "gates.yaml", "--prometheus-url", prometheus.url, "--oom-watch", "10s")
            await asyncio.gather(
                podfit("run", *flags),
                *(managed(ns, name, "InPlace", {"cpu": "50m"}, replicas=3, vpa=GATED) for name in ("slow", "fine")),
                managed(ns, "starved", "InPlace", None),
            )
            for name in ("slow", "fine"):
                assert "cannot reach Prometheus" in (await wait_for_notice(ns, name, "HeldByGate"))["message"]
            status = await cli("status", "-n", ns.name)
            assert status.stdout.count("HeldByGate") == 2, status.stdout
            for name in ("slow", "fine"):
                await wait_for_pods(ns, name, [CUT, TEMPLATE, TEMPLATE])
            assert len(resizes(ns, code=200)) == 2

            await prometheus.start()
            event = await wait_for_notice(ns, "slow", "RolledBack")
            assert "gate latency reads 0.5 with the change, against 0.1 without it" in event["message"]
            await ns.recommend("starved", {"cpu": "50m"})
            event = await wait_for_notice(ns, "starved", "RolledBack")
            assert "the throttled share of container app" in event["message"]
            await wait_for_pods(ns, "slow", [TEMPLATE] * 3)
            await wait_for_pods(ns, "starved", [TEMPLATE] * 2)
            await wait_for_pods(ns, "fine", [CUT] * 3)
            await wait_for_state(ns, "fine", is_steady)
    assert len({each.name for each in resizes(ns, code=200) if each.name.startswith("slow")}) == 1
    assert not await ns.events("RolledBack", await ns.get(STANDARD_VPA, "fine"))


@pytest.mark.long
async def test_harm_is_answered_though_gates_hang_and_every_other_query_fails(
    ns, new_namespace, podfit, temporal, tmp_path
):
    (tmp_path / "gates.yaml").write_text(GATES + "endless:\n  query: max(endless)\n  max: 1\n")
    endless = {"annotations": staged("1,100%", "3s") | {keys.GATES: "endless"}}
    crowded, starved = await new_namespace(), [f"starved-{index}" for index in range(6)]
    with Workspace() as workspace:
        async with exporting(ns) as address, passing_on(prometheus := Prometheus(workspace, [address])) as front:
            front.hanging, front.flaky = "endless", True
            flags = ("--gates-file", tmp_path / "gates.yaml", "--prometheus-url", front.url, "--oom-watch", "10s")
            await asyncio.gather(
                prometheus.start(),
                podfit("run", *flags, scoped=False),
                *(managed(crowded, f"w{n}", "InPlace", {"cpu": "50m"}, replicas=1, vpa=endless) for n in range(30)),
                *(managed(ns, name, "InPlace", None, replicas=1) for name in starved),
                managed(ns, "slow", "InPlace", None, vpa=GATED),
                managed(ns, "killed", "InPlace", None, vpa=GATED),
            )
            await eventually(lambda: len(resizes(crowded, code=200)) == 30 and front.queries)
            await asyncio.gather(*(ns.recommend(name, {"cpu": "50m"}) for name in (*starved, "slow")))
            for name in (*starved, "slow"):
                await wait_for_notice(ns, name, "RolledBack")
                history = (await state_of(ns, name, STANDARD_VPA))["history"]
                assert [each["outcome"] for each in history] == ["RolledBack"]
            await ns.wait_for_size(**TEMPLATE)

            front.hanging = f'latency_seconds{{namespace="{ns.name}", pod=~"killed'
            await ns.recommend("killed", {"memory": "32Mi"})
            await eventually(lambda: any(front.hanging in each for each in front.queries))
            (canary,) = (pod for pod in await ns.pods("killed") if size(pod) != TEMPLATE)
            ns.inject(canary, memory_need="100Mi")
            await ns.wait_for_size("killed", **TEMPLATE)

    events = (await temporal.client.get_workflow_handle(workflow_id(ns, "killed", "vpa")).fetch_history()).events
    steps = {each.event_id: each.activity_task_scheduled_event_attributes.activity_type.name for each in events}
    rollback = max(at for at, name in steps.items() if name == "resize_pods")
    reading = max(at for at, name in steps.items() if name == "read_gates" and at < rollback)
    ended = [each.activity_task_completed_event_attributes.scheduled_event_id for each in events[:rollback]]
    assert reading not in ended, "the rollback waited for the query"
