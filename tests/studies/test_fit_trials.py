"""Choosing the allocations of a trial, and fitting its counters where the estimate is rough."""

import re

import polars as pl
import pytest
from test_fit import TRUTH, hidden

from waylab.models import WayMask
from waylab.models.known import Known
from waylab.models.parsing.units import parse_size
from waylab.scenarios import load, run
from waylab.studies.fit.agreement import comparisons
from waylab.studies.fit.attempt import Attempt
from waylab.studies.fit.duels import sides_of
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.next_measurement import next_measurement
from waylab.studies.fit.run_input import Source
from waylab.studies.fit.scenario_tree import scenario_of
from waylab.studies.fit.simulator import Simulator

LOOP = {"kind": "chase", "size": "7MiB", "instructions": 30}


def trial_log(folder, platform, masks, workloads, duration="360ms", warmup="40ms"):
    truth = {
        "platform": platform,
        "duration": duration,
        "warmup": warmup,
        "sample": "5ms",
        "policy": f"trial,masks={masks},watch=120ms,interval=20ms",
        "tenants": {n: {"workload": w, "io": n == "disk"} for n, w in workloads.items()},
    }
    return hidden(folder, truth)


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


def test_a_trial_that_would_harm_is_replaced_by_one_that_gives_the_critical_tenant_more(
    tmp_path, monkeypatch
):
    def account(size):
        loops = {"web": ["128KiB", 1], "table": [size, 10], "scan": ["64MiB", 50]}
        return {name: {"kind": "profile", "loops": [loop]} for name, loop in loops.items()}

    accounts = [account("2MiB"), account("4MiB")]
    truth = TRUTH | {"tenants": {n: {"workload": each} for n, each in accounts[0].items()}}
    truth["tenants"]["web"]["priority"] = "critical"
    source, speedups = Source(hidden(tmp_path / "run", truth)), {"table": {"least": 1, "most": 3}}
    arguments = source, load(truth), accounts, run(truth), speedups, {}
    first, verdicts = next_measurement(*arguments), iter([True])
    monkeypatch.setattr(f"{next_measurement.__module__}._suffers", lambda *_: next(verdicts, False))
    second = next_measurement(*arguments)
    assert second["masks"] != first["masks"]
    assert WayMask.parse(second["masks"]["table"]).ways >= 8


def test_simulation_finds_a_loop_that_the_estimate_misjudges(tmp_path):
    llc = {"slices": 2, "replacement": "bimodal"}
    store = {"rate": "28k", "work": 8000, "lookups": 64, "size": "2MiB", "exponent": 0}
    workloads = {
        "table": {"kind": "random", "size": "2600KiB", "instructions": 200},
        "loop": {"kind": "chase", "size": "1400KiB", "instructions": 200},
        "web": {"kind": "service", **store},
    }
    platform = {"preset": "xeon-d-1540", "llc": llc, "l2": {"size": "64KiB"}}
    masks = "table:0x800,loop:0x800,web:0x7ff,then=table:0x008,loop:0xff0,web:0x007"
    folder = trial_log(tmp_path / "run", platform, masks, workloads)
    source = Source(folder, known={"web": Known(requests=28_000)})
    attempt = Attempt(source, 1, Simulator(lambda share: None))
    attempt.correct(3)
    attempt.resize()
    ((size, _),) = attempt.accounts.workloads(attempt.best.account)["loop"]["loops"]
    assert attempt.best.worst_error < 0.1
    assert parse_size(size) == pytest.approx(1400 * 1024, rel=0.15)


def test_a_store_gets_time_to_load_though_a_device_floods_one_of_its_ways(tmp_path):
    store = {"rate": "35k", "work": 8000, "lookups": 64, "size": "3584KiB", "exponent": 0}
    workloads = {
        "web": {"kind": "service", **store},
        "scan": {"kind": "random", "size": "64MiB", "instructions": 30, "parallel": 8},
        "disk": {"kind": "storage", "rate": "1GB/s", "depth": 16},
    }
    platform = {"preset": "xeon-silver-4314", "llc": {"slices": 4}, "l2": {"size": "320KiB"}}
    folder = trial_log(tmp_path / "run", platform, "web:0x7ff,scan:0x800,disk:0x800", workloads)
    source = Source(folder, known={"web": Known(requests=35_000)})
    (replayed,) = Simulator(lambda share: None).counts(source, [scenario_of(source, workloads)])
    rows = comparisons(source, replayed.points)
    assert max(abs(row["error"]) for row in rows if row["subject"] == "web") < 0.1


def trial_under(rule, folder, masks, workloads):
    platform = TRUTH["platform"] | {"llc": {"slices": 4, "replacement": rule}}
    return trial_log(folder, platform, masks, workloads, duration="240ms", warmup="60ms")


def test_a_duel_that_goes_each_way_in_turn_is_followed(tmp_path):
    """Bimodal replacement keeps a part of the loop. Once that is confined to DDIO's ways, it
    mostly evicts the disk's blocks before they are read."""
    workloads = {"loop": LOOP, "disk": {"kind": "storage", "rate": "2GB/s", "depth": 8}}

    def worst_error(source):
        (got,) = Simulator(lambda share: None).counts(source, [scenario_of(source, workloads)])
        return max(abs(row["error"]) for row in comparisons(source, got.points))

    folder = trial_under("duelling", tmp_path / "run", "loop:0x600,disk:0x001", workloads)
    source = Source(folder).after(80)
    srrip, bimodal = sides_of(source)
    assert worst_error(bimodal) < 0.1
    assert min(map(worst_error, [srrip, source.on(bimodal.platform)])) > 0.2


@pytest.mark.slow
def test_a_fit_finds_how_a_duel_went_though_its_own_goes_the_other_way(tmp_path):
    files = {
        rule: trial_under(rule, tmp_path / rule, "loop:0x3ff", {"loop": LOOP}) / "intervals.parquet"
        for rule in ("srrip", "bimodal", "duelling")
    }
    is_first = pl.col("time_seconds") < 0.121
    first, then = (pl.read_parquet(files[rule]) for rule in ("srrip", "bimodal"))
    pl.concat([first.filter(is_first), then.filter(~is_first)]).write_parquet(files["duelling"])
    fit = fit_run(tmp_path / "duelling", alternatives=4)
    assert fit["worst_error"] < 0.1
    assert "a duel that srrip replacement wins" in " ".join(fit["cautions"])
    rules = {each["platform.llc.replacement"] for each in fit["scenario"]["alternatives"]}
    assert rules == {"srrip", "duelling"}
