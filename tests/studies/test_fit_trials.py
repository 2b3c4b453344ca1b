"""Choosing the allocations of a trial, and fitting its counters where the estimate is rough."""

import re

import pytest
from test_fit import TRUTH, hidden

from waylab.models import WayMask
from waylab.models.known import Known
from waylab.models.parsing.units import parse_size
from waylab.scenarios import load, run
from waylab.studies.fit.attempt import Attempt
from waylab.studies.fit.next_measurement import next_measurement
from waylab.studies.fit.run_input import Source
from waylab.studies.fit.simulator import Simulator


def test_tenants_that_may_each_need_most_ways_get_them_in_turn(tmp_path):
    def account(table):
        loops = {"table": table, "other": ["3MiB", 5], "scan": ["64MiB", 50]}
        overlaps = {"table": 1, "other": 1, "scan": 30}
        return {
            name: {"kind": "profile", "parallel": overlaps[name], "loops": [loop]}
            for name, loop in loops.items()
        }

    accounts = [account(["1536KiB", 10]), *3 * [account(["4MiB", 5])]]
    truth = TRUTH | {"tenants": {n: {"workload": each} for n, each in accounts[0].items()}}
    source, speedups = Source(hidden(tmp_path / "run", truth)), {"table": {"least": 1, "most": 3}}
    trial = next_measurement(source, load(truth), accounts, run(truth), speedups, {})
    pair = [re.findall(r"0x\w+", each) for each in trial["policy"].split("then")]
    ways = [[WayMask.parse(mask).ways for mask in masks] for masks in pair]
    assert sorted(ways) == [[1, 10, 1], [10, 1, 1]]


def test_simulation_finds_a_loop_that_the_estimate_misjudges(tmp_path):
    llc = {"slices": 2, "replacement": "bimodal"}
    store = {"rate": "28k", "work": 8000, "lookups": 64, "size": "2MiB", "exponent": 0}
    workloads = {
        "table": {"kind": "random", "size": "2600KiB", "instructions": 200},
        "loop": {"kind": "chase", "size": "1400KiB", "instructions": 200},
        "web": {"kind": "service", **store},
    }
    trial = "trial,masks=table:0x800,loop:0x800,web:0x7ff,then=table:0x008,loop:0xff0,web:0x007"
    truth = {
        "platform": {"preset": "xeon-d-1540", "llc": llc, "l2": {"size": "64KiB"}},
        "duration": "360ms",
        "warmup": "40ms",
        "sample": "5ms",
        "policy": f"{trial},watch=120ms,interval=20ms",
        "tenants": {name: {"workload": each} for name, each in workloads.items()},
    }
    source = Source(hidden(tmp_path / "run", truth), known={"web": Known(requests=28_000)})
    attempt = Attempt(source, 1, Simulator(lambda share: None))
    attempt.correct(3)
    attempt.resize()
    ((size, _),) = attempt.accounts.workloads(attempt.best.account)["loop"]["loops"]
    assert attempt.best.worst_error < 0.1
    assert parse_size(size) == pytest.approx(1400 * 1024, rel=0.15)
