"""Timing real programs. How long they really take is this machine's affair, and is not judged."""

import shutil

import pytest

from waylab.scenarios import load
from waylab.validation.programs import cases

SMALL = "{preset: xeon-gold-6140, l2: {size: 128KiB, ways: 8}, llc: {slices: 2, sets: 1024}}"


@pytest.mark.skipif(not shutil.which("valgrind"), reason="it needs Valgrind")
def test_programs_are_timed_recorded_and_fitted(command, write, monkeypatch, tmp_path):
    monkeypatch.setattr(cases, "_PROGRAMS", {"chase": 20_000, "gather": 20_000})
    done = command("time-programs", write("mine.yaml", SMALL), "--out", "timed", "--json")
    assert done.exit_code == 0, done.stderr
    rows = done.json["cases"]
    assert [row["fitted"] for row in rows] == [True] * 3 + [False] * 3
    chase, gather = ([row["simulated_ns"] for row in half] for half in (rows[:3], rows[3:]))
    assert chase == sorted(chase) and chase[-1] > 2 * gather[-1]
    fitted = load("overlap", {"platform": str(tmp_path / "timed" / "platform.yaml")})
    assert fitted.timeline.platform.core.reads_in_flight == done.json["core"]["reads_in_flight"]
