"""One message with the file, the key, the value and what is allowed; and nothing is lost."""

import json
import signal
import subprocess
import sys
import time

import polars as pl
import pytest

from waylab.models import InputError
from waylab.scenarios import load

GOOD = """\
platform: xeon-gold-6140
duration: 1s
tenants:
  scan:
    ways: 2
    workload: {kind: random, size: 8MiB}
"""
CROWD = "".join(
    f"  t{way}: {{ways: 1, bandwidth: 50%, workload: {{kind: random, size: 1MiB}}}}\n"
    for way in range(8)
)


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("ways: 2", "wyas: 2", ["s.yaml:5", "tenants.scan.wyas", "ways"]),
        ("ways: 2", "mask: 0x505", ["s.yaml:5", "tenants.scan.mask = 0x505", "contiguous"]),
        ("ways: 2", "mask: 0xf00", ["s.yaml:5", "0xf00", "0x7ff"]),
        ("ways: 2", "ways: 12", ["s.yaml:5", "ways = 12", "1 to 11"]),
        ("ways: 2", "cores: 19", ["s.yaml:5", "cores = 19", "18 cores"]),
        ("tenants:\n", f"tenants:\n{CROWD}", ["s.yaml:3", "classes", "8"]),
        ("random, size: 8MiB", "trace, file: gone.npy", ["s.yaml:6", "file = gone.npy"]),
        ("random", "randm", ["s.yaml:6", "kind", "random"]),
        ("8MiB", "8 furlongs", ["s.yaml:6", "size = 8 furlongs", "MiB"]),
        ("6140", "6141", ["s.yaml:1", "xeon-gold-6141", "xeon-gold-6140"]),
        ("duration: 1s", "duration: 1s\nduration: 2s", ["s.yaml:3", "twice"]),
        ("duration: 1s", "", ["s.yaml", "duration", "required"]),
        ("duration: 1s", "duration: 1s\nformat: 2", ["s.yaml:3", "newer waylab"]),
        ("duration: 1s", "duration: 1s\nddio: {ways: 1}", ["s.yaml:3", "one-way-ddio"]),
        ("duration: 1s", "duration: 1s\npolicy: equl", ["s.yaml:3", "equal"]),
        (
            "duration: 1s",
            "duration: 1s\nevents:\n- {at: 500ms, set: {tenants.scan.ways: 40}}",
            ["s.yaml:4", "ways = 40", "1 to 11"],
        ),
    ],
)
def test_a_fault_is_named_on_loading(write, old, new, parts):
    with pytest.raises(InputError) as refusal:
        load(write("s.yaml", GOOD.replace(old, new)))
    assert [part for part in parts if part not in str(refusal.value)] == []


@pytest.mark.parametrize("command", [["run", "s.yaml"], ["compare", "gone.yaml"]])
def test_bad_input_gets_one_line_and_exit_2(write, waylab, tmp_path, command):
    write("s.yaml", GOOD.replace("ways", "wyas"))
    result = waylab(*command, "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert command[1] in result.stderr
    assert not (tmp_path / "waylab-runs").exists()


def test_earlier_results_are_not_overwritten(write, waylab):
    kept = write("out/summary.json", "mine")
    result = waylab("run", write("s.yaml", GOOD), "--out", "out")
    assert (result.returncode, kept.read_text()) == (2, "mine")


def test_a_failing_policy_shows_its_line_and_keeps_the_results(write, waylab, tmp_path):
    write(
        "mine.py",
        """\
from waylab.policies import Policy

class Late(Policy):
    def step(self, seen):
        print("chatter")
        1 / (300_000_000 - seen.time_ns)
""",
    )
    policy = "mine.py:Late,interval=100ms"
    result = waylab("run", write("s.yaml", GOOD), "--policy", policy, "--out", "out", "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert 'mine.py", line 6' in result.stderr
    assert "ZeroDivisionError" in result.stderr
    assert "simpy" not in result.stderr
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["complete"], summary["simulated_seconds"]) == (False, 0.3)
    assert pl.read_parquet(tmp_path / "out/intervals.parquet")["time_seconds"].max() == 0.3


def test_ctrl_c_keeps_what_was_finished(write, tmp_path):
    endless = write("s.yaml", GOOD.replace("1s", "10h\nsample: 10ms"))
    command = [sys.executable, "-m", "waylab.cli", "run", endless, "--exact", "--out", "out"]
    running = subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background jobs, as CI's may be, inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    rows = tmp_path / "out/intervals.jsonl"
    while running.poll() is None and not (rows.exists() and rows.stat().st_size):
        time.sleep(0.05)
    running.send_signal(signal.SIGINT)
    assert "interrupted" in running.communicate()[1]
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (running.returncode, summary["complete"]) == (1, False)
    assert summary["tenants"]["scan"]["accesses"] > 0
    assert len(pl.read_parquet(tmp_path / "out/intervals.parquet")) >= 1
