"""Runs the commands of docs/tutorial.md as they are written."""

import os
import re
import sys
from pathlib import Path

import pytest

from podfit.local import programs
from podfit.local.process import Workspace
from tests.harness.chart import ROOT, run_program
from tests.harness.runner import environment

BIN = Path(sys.executable).parent


@pytest.mark.long
async def test_the_tutorial_goes_from_nothing_to_measured_savings(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    with Workspace() as workspace:
        sandbox = workspace.spawn("demo", [BIN / "podfit", "demo", "--tutorial"], environment())

        async def is_up():
            return "Press Ctrl-C" in sandbox.log()

        await sandbox.wait_until(is_up)
        exports = re.findall(r"export .*\n", sandbox.log())
        path = os.pathsep.join(map(str, (BIN, (await programs.find("kubectl")).parent, os.environ["PATH"])))
        try:
            script = "".join(exports + blocks)
            shown = await run_program(Path("/bin/sh"), "-ec", script, env={"PATH": path}, cwd=tmp_path)
        finally:
            await sandbox.stop(grace=30)
    print(shown)

    for line in (r"shop +Deployment/web +4 +1 -> \d+m", r"vpa/podfit-deployment-web +Off", "Usage: CPU averages"):
        assert re.search(line, shown), line
    assert re.search(r"Deployment/web +Applied +app: cpu 1/- -> 500m/-", shown)
    assert 85 < int(re.search(r"TOTAL +11 .* \$(\d+)\n", shown)[1]) < 115
    assert "The cluster's nodes were 7 at first" in shown
    assert re.search(r"shop +Deployment/billing .* KnownPeak", shown)
    assert len(re.findall(r"web-\S+ +2Gi\n", shown.rpartition("MEMORY")[2])) == 4
    assert "What right-sizing would save" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "name: web" in (tmp_path / "sizes/shop/kustomization.yaml").read_text()
