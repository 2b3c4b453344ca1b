"""Fitting logs of a node in turbo, under limits in GB/s, or whose load comes and goes."""

import polars as pl
import pytest
import yaml
from test_fit import TRUTH, hidden

from waylab.models import InputError
from waylab.scenarios import run
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.run_input import Source


def edit_scenario(folder, change):
    tree = yaml.safe_load((folder / "scenario.yaml").read_text())
    change(tree)
    (folder / "scenario.yaml").write_text(yaml.safe_dump(tree))


def test_cores_in_turbo_raise_the_clock(tmp_path):
    folder = hidden(tmp_path / "run", TRUTH | {"platform": TRUTH["platform"] | {"clock": "3.2GHz"}})
    edit_scenario(folder, lambda tree: tree["platform"].update(clock="2.3GHz"))
    fit = fit_run(folder, alternatives=0)
    assert fit["scenario"]["platform"]["clock"] == "3.2GHz"
    assert fit["worst_error"] < 0.1


@pytest.mark.slow
def test_a_limit_in_bytes_a_second_is_kept_and_may_hide_any_speed(tmp_path):
    platform = {"preset": "epyc-7763", "l3_domains": 1, "llc": {"slices": 2}}
    scan = {"workload": {"kind": "random", "size": "64MiB", "instructions": 30, "parallel": 8}}
    unlimited = TRUTH | {"platform": platform, "tenants": {"scan": scan}}
    truth = unlimited | {"tenants": TRUTH["tenants"] | {"scan": scan | {"bandwidth": "1GB/s"}}}
    fit = fit_run(hidden(tmp_path / "run", truth), alternatives=0)
    held, free = (run(each)["tenants"]["scan"]["ipc"] for each in (truth, unlimited))
    assert fit["scenario"]["tenants"]["scan"]["bandwidth"] == "1GB/s"
    assert fit["worst_error"] < 0.1
    assert 2 < free / held < fit["speedups"]["scan"]["most"]
    edit_scenario(tmp_path / "run", lambda tree: tree["tenants"]["scan"].update(bandwidth="x"))
    with pytest.raises(InputError, match=r"scenario.yaml.*tenants.scan.bandwidth"):
        fit_run(tmp_path / "run")


@pytest.mark.parametrize(("load", "fitted_rate"), [("diurnal", 92_000), ("100%", 100_000)])
def test_a_service_is_fitted_at_its_busiest(tmp_path, load, fitted_rate):
    web = {"kind": "service", "rate": "100k", "work": 8000, "size": "2MiB", "load": load}
    web |= {"day": "200ms", "low": 0.1, "high": 1} if load == "diurnal" else {}
    times = {"duration": "230ms", "sample": "5ms"}
    truth = TRUTH | times | {"tenants": {"web": {"workload": web}}}
    mean_rate = run(truth)["tenants"]["web"]["offered"] / 0.2
    folder = hidden(tmp_path / "run", truth)
    edit_scenario(folder, lambda tree: tree["tenants"]["web"].update(known={"requests": mean_rate}))
    source = Source(folder)
    assert source.known["web"].requests_per_second == pytest.approx(fitted_rate, rel=0.1)
    assert source.main.tenants["web"].packets == pytest.approx(fitted_rate, rel=0.1)
    assert any("busiest" in each for each in source.cautions) == (load == "diurnal")


def test_a_load_that_rises_during_a_trial_does_not_make_its_masks_the_usual_ones(tmp_path):
    web = {"workload": {"kind": "service", "rate": "30k", "work": 8000, "size": "2MiB"}}
    rise = {"at": "70ms", "set": {"tenants.web.workload.rate": "90k"}}
    trial = {"name": "trial", "masks": "web:0x0ff", "watch": "70ms", "interval": "10ms"}
    times = {"duration": "140ms", "sample": "10ms", "policy": trial, "events": [rise]}
    folder = hidden(tmp_path / "run", TRUTH | times | {"tenants": {"web": web}})
    edit_scenario(folder, lambda tree: tree["tenants"]["web"].update(known={"requests": 68_000}))
    source = Source(folder)
    assert [str(each.tenants["web"].mask) for each in source.points] == ["0x7ff"]
    assert source.known["web"].requests_per_second == pytest.approx(30_000, rel=0.15)
    assert any("web is busiest at other times" in each for each in source.cautions)


def with_spike(folder, scan_at_spike):
    """The service has four times its load in 2 of 60 samples, and `scan` a share of its own."""
    web = {"workload": {"kind": "service", "rate": "30k", "work": 8000, "size": "2MiB"}}
    times = {"duration": "330ms", "sample": "5ms"}
    tenants = {"web": web, "scan": TRUTH["tenants"]["scan"]}
    file = hidden(folder, TRUTH | times | {"tenants": tenants}) / "intervals.parquet"
    edit_scenario(folder, lambda tree: tree["tenants"]["web"].update(known={"requests": 33_000}))
    scale = pl.when(pl.col("tenant") == "web").then(4).otherwise(scan_at_spike)
    scale = pl.when(pl.col("time_seconds").is_between(0.101, 0.111)).then(scale).otherwise(1)
    rows = pl.read_parquet(file).drop("offered").with_columns(llc_references=1e5, llc_misses=1e5)
    rows.with_columns(pl.col("llc_references", "llc_misses") * scale).write_parquet(file)
    return Source(folder)


def test_a_spike_that_decides_the_p99_is_fitted(tmp_path):
    source = with_spike(tmp_path / "run", scan_at_spike=1)
    assert source.known["web"].requests_per_second == pytest.approx(120_000, rel=0.01)


def test_a_tenant_that_rests_at_the_peak_is_not_left_out(tmp_path):
    source = with_spike(tmp_path / "run", scan_at_spike=0)
    assert source.main.tenants["scan"].misses > 1e7
    assert any("scan is busy at other times" in each for each in source.cautions)


def test_lines_that_a_silent_tenant_loaded_earlier_need_not_be_reproduced(tmp_path):
    quiet = {"ways": 6, "workload": {"kind": "random", "size": "2MiB"}}
    shrink = {"at": "20ms", "set": {"tenants.quiet.workload.size": "64KiB"}}
    folder = hidden(tmp_path / "run", TRUTH | {"tenants": {"quiet": quiet}, "events": [shrink]})
    assert Source(folder).main.tenants["quiet"].occupancy_bytes > 1e6
    assert fit_run(folder, alternatives=0)["worst_error"] < 0.1


@pytest.mark.parametrize(("quiet_ipc", "is_idle"), [(0.1, True), (3.0, False)])
def test_an_idle_cores_ipc_is_not_averaged_in(tmp_path, quiet_ipc, is_idle):
    file = hidden(tmp_path / "run", TRUTH | {"sample": "3ms"}) / "intervals.parquet"
    busy = Source(file.parent).main.tenants["table"]
    is_quiet = (pl.col("tenant") == "table") & (pl.col("time_seconds") > 0.0451)
    counts = pl.col("llc_references", "llc_misses")
    pl.read_parquet(file).drop("instructions", "cycles").with_columns(
        pl.when(is_quiet).then(counts / 1000).otherwise(counts),
        ipc=pl.when(is_quiet).then(quiet_ipc).otherwise("ipc"),
    ).write_parquet(file)
    seen = Source(file.parent).main.tenants["table"]
    mean_ipc = (busy.ipc + (0 if is_idle else quiet_ipc)) / 2
    assert seen.ipc == pytest.approx(busy.ipc if is_idle else mean_ipc, rel=0.03)
    assert seen.instructions == pytest.approx(mean_ipc * seen.available_cycles, rel=0.03)


def test_a_tenant_that_barely_overflows_l2_is_fitted_in_ways_of_its_own(tmp_path):
    tiny = {"ways": 4, "workload": {"kind": "random", "size": "200KiB", "instructions": 10}}
    platform = {"preset": "xeon-d-1540", "llc": {"slices": 2}}
    truth = TRUTH | {"platform": platform, "tenants": {"tiny": tiny}}
    assert fit_run(hidden(tmp_path / "run", truth), alternatives=0)["worst_error"] < 0.1


def test_a_forwarder_that_reads_whole_packets_may_have_a_flow_table(tmp_path):
    router = {"kind": "forwarder", "rate": "30Gbps", "ring": 512, "flows": 20000, "touch": "all"}
    known = {"packets": 30e9 / 8 / 1520, "packet": "1500B", "ring": 512}
    tenants = {"router": {"ways": 2, "pages": "1G", "known": known, "workload": router}}
    fit = fit_run(hidden(tmp_path / "run", TRUTH | {"tenants": tenants}), alternatives=0)
    stand_in = fit["scenario"]["tenants"]["router"]["workload"]
    assert stand_in["touch"] == "all" and stand_in["flows"] > 5000
    assert fit["worst_error"] < 0.2


def trial_on_an_inclusive_llc(folder, events=()):
    """The scan evicts the service's lines from L2 until the trial confines it."""
    web = {"kind": "service", "rate": "40k", "work": 8000, "size": "192KiB", "exponent": 0}
    scan = {"kind": "sequential", "size": "32MiB", "instructions": 30}
    trial = {"name": "trial", "masks": "web:0xffe,scan:0x001", "watch": "70ms", "interval": "10ms"}
    truth = {
        "platform": {"preset": "xeon-d-1540", "llc": {"slices": 1}},
        "tenants": {"web": {"workload": web}, "scan": {"workload": scan}},
        "events": list(events),
    }
    hidden(folder, TRUTH | truth | {"duration": "140ms", "sample": "10ms", "policy": trial})
    edit_scenario(folder, lambda tree: tree["tenants"]["web"].update(known={"requests": 40_000}))
    return folder / "intervals.parquet"


@pytest.mark.parametrize("lacking", [[], ["instructions"], ["instructions", "llc_references"]])
def test_counts_that_a_mask_changes_are_not_taken_for_a_change_of_load(tmp_path, lacking):
    file = trial_on_an_inclusive_llc(tmp_path / "run")
    pl.read_parquet(file).drop("offered", *lacking).write_parquet(file)
    source = Source(tmp_path / "run")
    usual, confined = (each.tenants["web"] for each in source.points)
    assert usual.misses > 2 * confined.misses
    assert source.known["web"].requests_per_second == 40_000


def test_a_services_instructions_show_a_change_of_load_beside_an_inclusive_llc(tmp_path):
    rise = {"at": "70ms", "set": {"tenants.web.workload.rate": "90k"}}
    file = trial_on_an_inclusive_llc(tmp_path / "run", [rise])
    pl.read_parquet(file).drop("offered").write_parquet(file)
    assert len(Source(tmp_path / "run").points) == 1
