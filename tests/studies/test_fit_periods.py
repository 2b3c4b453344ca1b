"""Fitting logs in which a tenant comes and goes, never runs, or writes past the caches."""

import polars as pl
import pytest
from test_fit import TRUTH, as_pqos_gives_it, hidden, tried_apart
from test_fit_conditions import edit_scenario

from waylab.models import InputError
from waylab.models.known import Known
from waylab.scenarios import load, run
from waylab.studies import optimize
from waylab.studies.fit.doubts import unseen_tenants
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import fit_findings, scenario_text
from waylab.studies.fit.periods import Period, known_in
from waylab.studies.fit.run_input import Source

TABLE, SCAN = (TRUTH["tenants"][name] for name in ("table", "scan"))
LONG = TRUTH | {"duration": "630ms", "sample": "20ms"}


def now_and_then(tenant, on, off):
    phases = [{"length": off}, {"length": on, "workload": tenant["workload"]}]
    return {"workload": {"kind": "phases", "phases": phases}}


def written(tmp_path, fit):
    (file := tmp_path / "fitted.yaml").write_text(scenario_text(fit))
    return file


@pytest.mark.parametrize("as_logged", [lambda folder: folder, as_pqos_gives_it])
@pytest.mark.parametrize(
    "scan",
    [SCAN | {"start": "510ms"}, SCAN | {"stop": "150ms"}, now_and_then(SCAN, "120ms", "410ms")],
)
def test_a_tenant_is_fitted_as_it_is_while_it_works(tmp_path, scan, as_logged):
    tenants = {"table": TABLE, "scan": scan | {"mask": "0x0f0"}}
    folder = as_logged(hidden(tmp_path / "run", LONG | {"tenants": tenants}))
    busy = Source(folder)
    (quiet,) = busy.other_periods()
    steady = run(TRUTH | {"tenants": tenants | {"scan": SCAN | {"mask": "0x0f0"}}})
    misses = steady["tenants"]["scan"]["llc_misses"] / steady["measured_seconds"]
    assert (busy.period.label, quiet.period.label) == ("with scan", "without scan")
    assert busy.period.time_share == pytest.approx(0.2, abs=0.05)
    assert busy.main.tenants["scan"].misses == pytest.approx(misses, rel=0.03)
    assert quiet.main.tenants["scan"].misses < misses / 1000
    assert str(quiet.main.tenants["scan"].mask) == "0x0f0"


def test_tenants_that_work_at_different_times_each_have_a_period(tmp_path):
    tenants = {
        "table": TABLE | {"stop": "110ms"},
        "scan": SCAN | {"start": "550ms"},
        "steady": TABLE,
    }
    folder = hidden(tmp_path / "run", LONG | {"tenants": tenants})
    busiest = Source(folder)
    periods = [each.period for each in (busiest, *busiest.other_periods())]
    assert sorted(each.working for each in periods) == [[], ["scan"], ["table"]]


def test_the_usual_allocation_is_one_under_which_everyone_worked(tmp_path):
    tenants = {"table": TABLE, "scan": SCAN | {"start": "500ms"}}
    source = Source(hidden(tmp_path / "run", LONG | {"policy": "equal", "tenants": tenants}))
    assert [str(each.tenants["table"].mask) for each in source.points] == ["0x03f"]
    assert not unseen_tenants(source)


def test_a_tenant_that_works_only_under_a_trials_masks_is_not_taken_for_idle(tmp_path):
    late = {
        "tenants": {"table": TABLE, "scan": {"workload": SCAN["workload"] | {"demand": "1M"}}},
        "events": [{"at": "100ms", "set": {"tenants.scan.workload.demand": "1G"}}],
    }
    assert unseen_tenants(Source(hidden(tmp_path / "run", tried_apart(TRUTH | late)))) == ["scan"]


def test_swings_that_are_quicker_than_the_caches_are_averaged(tmp_path):
    tenants = {"table": TABLE, "scan": now_and_then(SCAN, "6ms", "6ms")}
    source = Source(hidden(tmp_path / "run", TRUTH | {"sample": "2ms", "tenants": tenants}))
    assert (source.other_periods(), source.period.label) == ([], "")


@pytest.mark.parametrize("late", ["table", "scan"])
def test_advice_spares_a_critical_tenant_whichever_of_the_two_is_seldom_there(tmp_path, late):
    tenants = {
        "table": TABLE | {"priority": "critical", "pages": "2M", "mask": "0x0ff"},
        "scan": SCAN | {"mask": "0x700"},
        "other": {"mask": "0x700", "workload": {"kind": "random", "size": "4MiB"}},
    }
    logged = tenants | {late: tenants[late] | {"start": "550ms"}}
    fit = fit_run(hidden(tmp_path / "run", LONG | {"tenants": logged}), alternatives=2)
    assert [each["period"] for each in fit["allocations"]] == [f"with {late}", f"without {late}"]
    assert fit["cautions"][0].startswith("Not every tenant is always at work")
    assert any(row[0] == f"other, with {late}" for row in fit_findings(fit).tables[0].rows)
    result = optimize(written(tmp_path, fit), search=["ways"], runs=8, trials=2, workers=1)
    assert result["current"]["goal"] is not None
    truth = TRUTH | {"tenants": tenants}
    before, after = (run(truth, each)["tenants"] for each in ("static", result["advice"]["policy"]))
    assert after["table"]["ipc"] > 0.97 * before["table"]["ipc"]


def test_a_program_that_hardly_runs_leaves_the_goal_a_value(tmp_path):
    daemon = {"workload": {"kind": "random", "size": "64B", "demand": "1M"}}
    truth = TRUTH | {"tenants": TRUTH["tenants"] | {"daemon": daemon}}
    fit = fit_run(hidden(tmp_path / "run", truth), alternatives=0)
    assert run(fit["scenario"])["tenants"]["daemon"]["operations_per_second"] > 0


@pytest.mark.parametrize(
    ("keys", "is_refused"), [({"priority": "critical"}, True), ({"mask": "0x3"}, True), ({}, False)]
)
def test_no_advice_is_given_past_a_protected_or_confined_tenant_without_counts(
    tmp_path, keys, is_refused
):
    folder = hidden(tmp_path / "run")
    edit_scenario(folder, lambda tree: tree["tenants"]["scan"].update(keys))
    rows = pl.read_parquet(folder / "intervals.parquet")
    misses = pl.when(pl.col("tenant") != "scan").then("llc_misses")
    rows.with_columns(llc_misses=misses).write_parquet(folder / "intervals.parquet")
    fit = fit_run(folder, alternatives=0)
    assert fit["unseen"] == ["scan"] * is_refused
    if is_refused:
        with pytest.raises(InputError, match=r"no counts of scan .*Count again while it runs"):
            optimize(written(tmp_path, fit))
    else:
        assert "no counts" not in load(written(tmp_path, fit)).settings.misfit


def test_tails_and_drops_are_put_down_to_the_busiest_period():
    known = {
        "web": Known(requests="10k", p50="5us", p99="90us"),
        "router": Known(packets=1000, drops=10),
        "flooded": Known(packets=1000, drops=300),
    }
    busy, quiet = Period([], 0.1), Period([], 0.9)
    then, otherwise = (known_in(each, busy, known) for each in (busy, quiet))
    assert list(then["web"].latencies_seconds) == ["p99"]
    assert list(otherwise["web"].latencies_seconds) == ["p50"]
    assert (then["router"].drops_per_second, otherwise["router"].drops_per_second) == (100, 0)
    assert then["flooded"] == otherwise["flooded"] == known["flooded"]


@pytest.mark.parametrize("throttle", [{}, {"bandwidth": "10%"}])
def test_traffic_that_no_miss_explains_is_reproduced(tmp_path, throttle):
    writer = {"cores": 2, "workload": {"kind": "non-temporal", "size": "64MiB"}}
    truth = TRUTH | {"tenants": {"table": TABLE, "writer": writer | throttle}}
    fit = fit_run(as_pqos_gives_it(hidden(tmp_path / "run", truth)), alternatives=0)
    assert any(row["figure"] == "memory_bytes" for row in fit["agreement"])

    def traffic(source, policy):
        return run(source, policy)["tenants"]["writer"]["memory_bytes_per_second"]

    assert traffic(fit["scenario"], "static") == pytest.approx(traffic(truth, "static"), rel=0.1)
    if throttle:
        assert traffic(fit["scenario"], "shared") > 2 * traffic(truth, "static")


def test_a_service_whose_traffic_no_miss_explains_is_refused(tmp_path):
    store = {"workload": {"kind": "service", "rate": "40k", "size": "1MiB"}}
    folder = hidden(tmp_path / "run", TRUTH | {"tenants": {"store": store}})
    rows = pl.read_parquet(folder / "intervals.parquet")
    more = pl.col("memory_bytes") + 4e9 * pl.col("elapsed_seconds")
    rows.with_columns(more).write_parquet(folder / "intervals.parquet")
    fit = fit_run(folder, alternatives=0, known={"store": Known(requests="40k")})
    assert "do not explain its memory traffic" in load(written(tmp_path, fit)).settings.misfit
