"""The alert rules. `tests/e2e/test_metrics.py` checks that the metrics they name are served."""

import json
import re
import shutil
from pathlib import Path

import aiohttp
import pytest
import yaml

from podfit.local import programs
from podfit.local.process import LOOPBACK, Workspace, free_port
from podfit.rules.model.reasons import FAILURES, OBSTACLES, Reason
from tests.harness.chart import CHART, ROOT, run_program

ALERTS = CHART / "files/alerts.yaml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
NAMES = [rule["alert"] for rule in RULES]


@pytest.mark.parametrize("reason", sorted(OBSTACLES | FAILURES | {Reason.POD_DISRUPTION_BUDGET, Reason.ROLLED_BACK}))
def test_one_alert_covers_each_reason_that_needs_a_person(reason):
    def covers(rule):
        patterns = re.findall(r'podfit_vpa_pods\{reason=~?"([^"]+)"', rule["expr"])
        return any(re.fullmatch(pattern, reason) for pattern in patterns)

    assert len([rule for rule in RULES if covers(rule)]) == 1


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool on PATH; conda-forge's Prometheus has none")
async def test_promtool_accepts_them_and_each_fires_on_its_fault():
    promtool, cases = Path(shutil.which("promtool")), Path(__file__).with_name("alert_cases.yaml")
    assert f"{len(NAMES)} rules found" in await run_program(promtool, "check", "rules", "--lint-fatal", ALERTS)
    assert "SUCCESS" in await run_program(promtool, "test", "rules", cases)


async def test_prometheus_loads_them_and_each_is_documented():
    address, loaded = f"{LOOPBACK}:{free_port()}", []

    async def has_loaded():
        try:
            async with aiohttp.request("GET", f"http://{address}/api/v1/rules", raise_for_status=True) as response:
                groups = (await response.json())["data"]["groups"]
        except aiohttp.ClientError:
            return False
        loaded.extend(rule["name"] for group in groups for rule in group["rules"])
        return bool(loaded)

    with Workspace() as workspace:
        config = workspace.directory / "prometheus.json"
        config.write_text(json.dumps({"rule_files": [str(ALERTS)]}))
        flags = (f"--config.file={config}", f"--storage.tsdb.path={workspace.directory}/data")
        command = [await programs.find("prometheus"), *flags, f"--web.listen-address={address}"]
        await workspace.spawn("prometheus", command).wait_until(has_loaded)

    assert loaded == NAMES
    page = (ROOT / "docs/operations.md").read_text()
    assert [name for name in NAMES if f"`{name}`" not in page] == []
