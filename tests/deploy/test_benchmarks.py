"""Nothing else in the suite runs the benchmarks."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_benchmarks_load_and_each_is_on_the_performance_page():
    command = [sys.executable, "-m", "benchmarks", "--help"]
    usage = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    names = re.search(r"\n  NAME\s+(.*?);", usage, re.DOTALL)[1].replace(",", " ").split()
    documented = re.findall(r"(?m)^\| `(\w+)` \|", (ROOT / "docs/performance.md").read_text())
    assert sorted(names) == sorted(set(documented))
