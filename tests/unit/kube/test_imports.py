"""The `kubernetes` package costs time and memory, so only a client loads it, and never its generated models."""

import subprocess
import sys

from tests.harness.kubeconfigs import write_kubeconfig

PROGRAM = """
import asyncio, sys
from cli.app import build_app
from podfit.kube.client import KubeClient

async def connect():
    await (await KubeClient.connect(sys.argv[1])).close()

build_app()
print(*sys.modules)
asyncio.run(connect())
print(*sys.modules)
"""


def test_only_a_client_loads_the_package_and_none_its_models(tmp_path):
    kubeconfig = write_kubeconfig(tmp_path, {"server": "https://api.test"}, {"token": "any"})
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, kubeconfig], text=True, timeout=60)
    before, after = (line.split() for line in output.splitlines())
    assert "kubernetes" not in before and "kubernetes.aio.client.rest" in after
    assert not [name for name in after if ".client.models." in name or ".client.api." in name]
