"""A slice of `make accuracy`, which runs hundreds of scenarios."""

import subprocess
import sys
from pathlib import Path


def test_a_slice_of_the_generated_scenarios_is_within_tolerance():
    script = Path(__file__).parents[2] / "benchmarks" / "accuracy.py"
    chosen = ["--seed", "1", "--only", "0", "7", "8", "10", "19", "22", "26", "49", "61"]
    done = subprocess.run([sys.executable, script, *chosen], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "9 scenarios" in done.stdout
