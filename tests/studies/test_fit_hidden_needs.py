"""Advice leaves a critical tenant the lines that its counters do not show."""

from statistics import median

import polars as pl
import pytest
from test_fit import TRUTH, hidden, tried_apart

from waylab.scenarios import load, run
from waylab.scenarios.variants import alternative
from waylab.studies import optimize
from waylab.studies.fit.fitting import fit_run

SCAN = {"workload": {"kind": "sequential", "size": "64MiB", "instructions": 300}}
TABLE = {"workload": {"kind": "random", "size": "4MiB", "instructions": 30}}
WALKER = {"kind": "random", "size": "256MiB", "instructions": 80}
PAGE_TABLES = TRUTH | {
    "tenants": {"db": {"priority": "critical", "workload": WALKER}, "table": TABLE}
}
IN_L2 = {"kind": "random", "size": "150KiB", "instructions": 10}
INCLUSIVE = TRUTH | {
    "platform": {"preset": "xeon-d-1540", "llc": {"slices": 2}},
    "tenants": {
        "db": {"priority": "critical", "mask": "0x00f", "workload": IN_L2},
        "table": TABLE | {"mask": "0x0f0"},
        "scan": SCAN | {"mask": "0xf00"},
    },
}


NEVER_MISSES = TRUTH | {
    "tenants": {
        "db": {"priority": "critical", "mask": "0x0ff", "workload": IN_L2 | {"size": "2MiB"}},
        "table": TABLE | {"mask": "0x700"},
    }
}


def db_speed(truth, policy):
    after, before = (run(truth, each)["tenants"]["db"]["ipc"] for each in (policy, None))
    return after / before


def advised(fit, trials=0, **options):
    return optimize(fit["scenario"], search=["ways"], runs=12, trials=trials, workers=1, **options)


@pytest.mark.slow
def test_the_cache_for_a_critical_tenants_page_tables_is_not_taken_unasked(tmp_path):
    fit = fit_run(hidden(tmp_path / "run", PAGE_TABLES), alternatives=0)
    confined = "fixed,masks=db:0x001,table:0x7fe"
    assert db_speed(PAGE_TABLES, confined) < db_speed(fit["scenario"], confined) - 0.03
    assert db_speed(PAGE_TABLES, advised(fit, goal="table.ipc")["advice"]["policy"]) > 0.97
    relaxed = advised(fit, goal="table.ipc", at_most={"db.slowdown": 5})
    assert db_speed(PAGE_TABLES, relaxed["advice"]["policy"]) < 0.97
    assert any("leaves db less of the LLC" in each for each in relaxed["cautions"])


@pytest.mark.parametrize("kind", ["sequential", "chase"])
def test_one_way_costs_page_walks_only_where_misses_are_not_prefetched(tmp_path, kind):
    tenants = {"db": {"workload": {"kind": kind, "size": "32MiB", "instructions": 30}}}
    platform = {"preset": "xeon-d-1540", "llc": {"slices": 2}, "l2": {"size": "64KiB"}}
    truth = TRUTH | {"platform": platform, "tenants": tenants | {"table": TABLE}}
    fitted = load(fit_run(hidden(tmp_path / "run", truth), alternatives=4)["scenario"])
    accounts = fitted, *(alternative(fitted, each) for each in range(4))
    real, *guessed = (db_speed(e, "fixed,masks=db:0x1,table:0xffe") for e in (truth, *accounts))
    assert (real > 0.97) == (median(guessed) > 0.97) == (kind == "sequential")
    assert min(guessed) == pytest.approx(real, abs=0.05)


def test_a_tenant_that_lives_in_l2_loses_its_lines_to_neighbours_in_an_inclusive_cache(tmp_path):
    fit = fit_run(hidden(tmp_path / "run", INCLUSIVE), alternatives=0)
    real, fitted = (db_speed(each, "shared") for each in (INCLUSIVE, fit["scenario"]))
    assert real < 0.95
    assert fitted == pytest.approx(real, abs=0.05)
    assert db_speed(INCLUSIVE, advised(fit)["advice"]["policy"]) > 0.97


@pytest.mark.slow
@pytest.mark.parametrize("lacking", [(), ("llc_occupancy_bytes",)], ids=["pqos", "perf"])
def test_a_tenant_that_never_misses_keeps_its_ways_if_references_are_unknown(tmp_path, lacking):
    file = hidden(tmp_path / "run", NEVER_MISSES) / "intervals.parquet"
    pl.read_parquet(file).drop("llc_references", *lacking).write_parquet(file)
    fit = fit_run(file.parent, alternatives=4)
    assert fit["worst_error"] < 0.1
    assert db_speed(NEVER_MISSES, advised(fit, trials=4)["advice"]["policy"]) > 0.97


def with_critical_scan(**keys):
    scan = TRUTH["tenants"]["scan"] | {"priority": "critical"} | keys
    return TRUTH | {"tenants": TRUTH["tenants"] | {"scan": scan}}


@pytest.mark.slow
def test_a_trial_that_cost_it_nothing_lowers_its_floor(tmp_path):
    truth = tried_apart(with_critical_scan())
    tenants = fit_run(hidden(tmp_path / "run", truth), alternatives=0)["scenario"]["tenants"]
    assert tenants["scan"]["least_occupancy"] in ("9%", "10%", "11%")  # one way, of the ten it held
    assert "least_occupancy" not in tenants["table"]


def test_huge_pages_beside_a_victim_cache_leave_nothing_hidden(tmp_path):
    fit = fit_run(hidden(tmp_path / "run", with_critical_scan(pages="1G")), alternatives=0)
    assert "least_occupancy" not in fit["scenario"]["tenants"]["scan"]
    assert fit["measure_next"]["masks"]["scan"] in ("0x001", "0x400")


def test_a_program_keeps_its_page_size(tmp_path):
    truth = TRUTH | {"tenants": {"db": {"pages": "2M", "workload": WALKER}, "table": TABLE}}
    fit = fit_run(hidden(tmp_path / "run", truth), alternatives=0)
    assert run(fit["scenario"])["tenants"]["db"]["tlb_misses"] == 0
