"""The bridge's memory is mostly the code that it loads. `python -m benchmarks footprint` measures it."""

import subprocess
import sys

from tests.harness.runner import environment

NOT_LOADED = {
    *("botocore", "cryptography", "jinja2", "kubernetes", "numpy", "rattler", "rich"),
    *("opentelemetry.exporter.otlp", "podfit.local", "podfit.plugins.prometheus", "sandbox"),
    *("activities.vpa_payloads", "workflows.vpa", "workers.worker", "workers.recommender", "workers.webhook"),
    "cli.shared.options",
}
PROGRAM = """
import sys
from cli.__main__ import main
try:
    main()
finally:
    print(*sys.modules)
"""


def test_the_bridge_loads_no_heavy_package_and_no_other_commands_code(tmp_path):
    # It gets as far as connecting, by when all is imported.
    flags = ["--http-address", "127.0.0.1:0", "--kubeconfig", tmp_path / "missing"]
    command = [sys.executable, "-c", PROGRAM, "bridge", *flags]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    loaded = set(done.stdout.split())
    assert "missing" in done.stderr and "workers.bridge.vpa_controller" in loaded
    assert not loaded & NOT_LOADED
