"""What a log does not show must not turn into confident advice."""

import polars as pl
import pytest
from test_fit import APART, TRUTH, hidden
from test_fit_placement import BUSY, imported, one_replacement_rule, perf, pqos  # noqa: F401

from waylab.models import Duration
from waylab.runs.logs.samples import read_log
from waylab.scenarios import load, run
from waylab.scenarios.schema.presets import preset
from waylab.studies.fit.doubts import undercounted_tenants
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import is_refused, scenario_text
from waylab.studies.fit.run_input import Source
from waylab.studies.search.uncertainty import trials_of

TENANTS = {"a": {"cpus": "0"}, "b": {"cpus": "1"}}
WHOLE = perf({0: 2e9, 1: 2e9})
ON_DEMAND = WHOLE.replace("cache-references", "LLC-loads").replace(
    "cache-misses", "LLC-load-misses"
)


def with_memory_lines(log, lines):
    more = "{}.000000000,CPU0,{:.0f},,unc_m_cas_count.all,1000000000,100.00,,\n".format
    rows = log.splitlines(keepends=True)
    return "".join(
        "".join(each for each in rows if each.startswith(f"{n}.")) + more(n, lines)
        for n in (1, 2, 3)
    )


@pytest.mark.parametrize(
    ("log", "undercounted"),
    [
        (WHOLE, []),
        (ON_DEMAND, ["a", "b"]),
        (with_memory_lines(ON_DEMAND, 5e7), []),
        (with_memory_lines(ON_DEMAND, 3e8), ["a", "b"]),
    ],
    ids=["all misses", "on demand", "which explain the traffic", "which do not"],
)
def test_misses_on_demand_do_not_rule_out_a_stream(tmp_path, log, undercounted):
    assert undercounted_tenants(imported(tmp_path, log, TENANTS)[0]) == undercounted


def test_no_advice_or_trial_comes_from_misses_on_demand_alone(tmp_path):
    imported(tmp_path, ON_DEMAND, TENANTS, platform=TRUTH["platform"])
    fit = fit_run(tmp_path / "seen", alternatives=0)
    assert is_refused(fit) and not fit["measure_next"]
    assert "longest_lat_cache.miss" in scenario_text(fit)


def test_traffic_that_misses_do_not_explain_may_be_prefetches_that_evict(tmp_path):
    truth = TRUTH | {"policy": APART}
    file = hidden(tmp_path / "run", truth) / "intervals.parquet"
    share = pl.when(pl.col("tenant") == "scan").then(0.02).otherwise(1)
    pl.read_parquet(file).with_columns(
        pl.col("llc_misses", "llc_references") * share
    ).write_parquet(file)
    trials = trials_of(load(fit_run(tmp_path / "run", alternatives=2)["scenario"]), 2).scenarios

    def shared_over_apart(source):
        shared, apart = (run(source, each)["tenants"]["table"]["ipc"] for each in ("shared", APART))
        return shared / apart

    assert min(map(shared_over_apart, trials)) < 0.9 > shared_over_apart(TRUTH)


def test_trials_keep_the_throttle_that_the_log_was_fitted_with(tmp_path):
    truth = TRUTH | {"policy": "fixed,masks=table:0x7ff,scan:0x7ff@10%"}
    fitted = load(fit_run(hidden(tmp_path / "run", truth), alternatives=2)["scenario"])
    traffic = [run(each)["memory_bytes_per_second"] for each in trials_of(fitted, 4).scenarios]
    assert traffic == pytest.approx([run(truth)["memory_bytes_per_second"]] * 4, rel=0.15)


@pytest.mark.parametrize("warmup", ["10ms", "40ms", "70ms"])
def test_a_trials_warmup_does_not_hide_the_usual_allocation(tmp_path, warmup):
    policy = "trial,masks=table:0x7fe,scan:0x001,watch=40ms,interval=10ms"
    times = {"duration": "120ms", "warmup": warmup, "sample": "5ms", "policy": policy}
    points = Source(hidden(tmp_path / "run", TRUTH | times)).points
    assert [point.tenants["scan"].mask.ways for point in points] == [11, 1]


def test_an_import_keeps_a_tenant_that_an_event_makes_critical(tmp_path):
    events = [{"at": "2s", "set": {"tenants.a.priority": "critical"}}]
    source, warnings = imported(tmp_path, WHOLE, TENANTS, events=events)
    assert source.is_critical("a") and not source.is_critical("b")
    assert any("events are left out" in each for each in warnings)


@pytest.mark.parametrize(("given", "seconds"), [("2s", 3), ("200ms", 3), ("1100ms", 3.3)])
def test_an_interval_that_pqoss_times_rule_out_is_not_its_own(tmp_path, given, seconds):
    (file := tmp_path / "pqos.csv").write_text(pqos({"0": BUSY}))
    log = read_log(file, Duration(given), preset("xeon-gold-6140"))
    assert log.ends_ns[-1] == seconds * 10**9
