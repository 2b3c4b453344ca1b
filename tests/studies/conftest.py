from functools import partial

import polars as pl
import pytest

from waylab.scenarios import load, run
from waylab.studies import mixing, optimizing, sweeping
from waylab.studies.execution import executors


@pytest.fixture
def in_threads(monkeypatch):
    """Spares the second that it takes to start each worker process."""
    for study in mixing, optimizing, sweeping:
        threads = partial(executors.choose_workers, prefer_threads=True)
        monkeypatch.setattr(study, "choose_workers", threads)


SHRINKING = """
from waylab.policies import Decision, Duration, Policy, WayMask

class Shrinking(Policy):
    interval: Duration = Duration("1ms")

    def step(self, seen):
        name = next(iter(seen.tenants))
        if (ways := seen.allocation.ways(name) - 1) >= 3:
            mask = WayMask.parse(hex(2**ways - 1))
            narrower = seen.allocation.with_mask(name, mask, why=f"{name} keeps {ways} ways")
            return Decision(narrower, state="odd" if ways % 2 else "even")
"""


@pytest.fixture
def shrinking(write):
    """Takes a way from the first tenant each millisecond, down to three."""
    return f"{write('shrinking.py', SHRINKING)}:Shrinking"


@pytest.fixture
def long_run(small, shrinking, tmp_path):
    """An hour in steps of 100 ms, made by repeating a short run whose masks keep changing."""
    out = tmp_path / "out"
    run(load(small, {"duration": "4ms"}), shrinking, out=out)
    hour = pl.concat([pl.read_parquet(out / "intervals.parquet")] * 4500).with_columns(
        time_seconds=(pl.int_range(pl.len()) // 2 + 1) / 10, elapsed_seconds=0.1, warmup=False
    )
    hour.write_parquet(out / "intervals.parquet")
    decisions = hour.gather_every(2).select(
        "time_seconds", state="mask", reason="mask", changed=True
    )
    decisions.write_ndjson(out / "decisions.jsonl")
    return out
