"""Each command loads only its own code."""

import subprocess
import sys

import pytest

from tests.harness.runner import environment

NOT_LOADED = {
    *("botocore", "cryptography", "jinja2", "numpy", "rattler", "rich"),
    *("opentelemetry.exporter.otlp", "podfit.local", "podfit.plugins.prometheus", "sandbox"),
    *("activities.vpa", "workflows.vpa", "workers.worker", "workers.recommender", "workers.webhook"),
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
    # It gets as far as connecting, by when all but the `kubernetes` package is imported.
    flags = ["--http-address", "127.0.0.1:0", "--kubeconfig", tmp_path / "missing"]
    command = [sys.executable, "-c", PROGRAM, "bridge", *flags]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60)
    loaded = set(done.stdout.split())
    assert "missing" in done.stderr and "workers.bridge.vpa_controller" in loaded
    assert not loaded & NOT_LOADED


def loaded_by(*arguments):
    command = [sys.executable, "-c", PROGRAM, *arguments]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=60, check=True)
    return set(done.stdout.splitlines()[-1].split())


def test_the_list_of_commands_loads_none_of_them():
    ours = {each for each in loaded_by("--help") if each.startswith("cli.")}
    assert ours == {"cli.__main__", "cli.app", "cli.shared", "cli.shared.flags"}


@pytest.mark.parametrize("command", ["status", "plan", "history", "savings", "export", "pause", "sync", "crds"])
def test_a_light_command_loads_no_heavy_package(command):
    loaded = loaded_by(command, "--help")
    assert "cli.shared.options" in loaded
    assert not loaded & {"botocore", "jinja2", "numpy", "rattler", "sandbox", "temporalio", "cli.doctor"}
