"""What /metrics and /readyz say."""

import re
from pathlib import Path

from podfit.api.kinds import KATALYST_VPA
from tests.harness import eventually
from tests.harness.metrics import Scrape
from tests.harness.syncs import APPLIED, QUICK

ROOT = Path(__file__).parents[2]
# The SDK reports these only after a fault.
ONLY_AFTER_A_FAULT = {"temporal_workflow_task_execution_failed_total"}


async def test_a_resize_is_counted_and_a_deleted_vpa_leaves_no_series(ns, podfit):
    await ns.deployment(replicas=3)
    await ns.katalyst_vpa(requests={"cpu": "150m"})
    process = await podfit("run", *QUICK)
    await ns.wait_for_condition("web", APPLIED)

    async def counted():
        scrape = await Scrape.of(process)
        assert scrape.total("podfit_vpa_pods", vpa_namespace=ns.name, vpa_name="web", reason="OnTarget") == 3
        assert scrape.total("temporal_workflow_completed_total", workflow_type="SyncVpa") >= 1
        return scrape

    scrape = await eventually(counted, 30)
    assert (scrape.total("podfit_pods"), scrape.total("podfit_vpas")) == (3, 1)
    assert scrape.total("podfit_resizes_total", kind="kvpa", outcome="done", reason="Resize") == 3
    assert scrape.total("podfit_event_to_resize_seconds_count") == 3
    assert scrape.total("podfit_step_duration_seconds_count", step="resize_pods", outcome="ok") >= 1
    assert scrape.total("podfit_syncs_total", kind="kvpa") >= 1
    assert scrape.total("podfit_signals_total", outcome="sent") >= 1
    assert scrape.total("podfit_signals_total", outcome="avoided") >= 1
    assert scrape.total("podfit_watch_healthy", resource="pods") == 1
    assert scrape.total("podfit_ready") == scrape.total("podfit_temporal_up") == 1

    served = {sample.name for sample in scrape.samples}
    alerts = (ROOT / "deploy/chart/files/alerts.yaml").read_text()
    alerted_on = set(re.findall(r"\b(?:podfit|temporal)_[a-z_]+", alerts))
    assert alerted_on - served == ONLY_AFTER_A_FAULT
    documented = (ROOT / "docs/operations.md").read_text()
    own = {re.sub("_(bucket|count|sum)$", "", name) for name in served if name.startswith("podfit_")}
    assert [name for name in own if f"`{name}`" not in documented] == []

    await ns.delete(KATALYST_VPA, "web")

    async def forgotten():
        assert not [each for each in (await Scrape.of(process)).samples if "vpa_name" in each.labels]

    await eventually(forgotten)


async def test_a_watch_that_stays_broken_fails_readiness_until_it_mends(podfit, proxy):
    bridge = await podfit("bridge", "--watch-timeout", "1s", kubeconfig=proxy.kubeconfig)
    outage = proxy.fail(503, method="GET", path="/pods")

    async def unready():
        assert await bridge.get("/readyz") == (503, "these watches have been broken for over 4 s: pods\n")

    await eventually(unready)
    scrape = await Scrape.of(bridge)
    assert scrape.total("podfit_watch_healthy", resource="pods") == scrape.total("podfit_ready") == 0
    assert scrape.total("podfit_watch_silence_seconds", resource="pods") > 4
    assert scrape.total("podfit_watch_restarts_total", resource="pods") >= 1
    assert (await bridge.get("/healthz"))[0] == 200

    outage.release()
    await bridge.wait_ready()
