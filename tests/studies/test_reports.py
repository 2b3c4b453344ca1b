import json
import re

import polars as pl
import pytest

from waylab.models import InputError
from waylab.scenarios import load, run
from waylab.studies.reports.findings import with_interval
from waylab.studies.reports.folders import write_report
from waylab.studies.reports.run_page import run_page
from waylab.studies.reports.sweep_findings import short_keys


def test_the_timeline_has_the_runs_masks_figures_and_events(small, write, shrinking, tmp_path):
    event = "events: [{at: 2ms, set: {ddio.ways: 3}}]"
    scenario = load(write("events.yaml", small.read_text() + event), {"duration": "4ms"})
    summary = run(scenario, shrinking, out=tmp_path / "out")
    timeline, evictions, _ = run_page(tmp_path / "out").charts

    ways = timeline.tables["ways"].filter(tenant="fits").unique("mask").sort("start_seconds")
    assert ways.select("start_seconds", "mask", "reason").rows() == [
        (0, "0x03f", "as the scenario declares"),
        (0.001, "0x01f", "fits keeps 5 ways"),
        (0.002, "0x00f", "fits keeps 4 ways"),
        (0.003, "0x007", "fits keeps 3 ways"),
    ]
    ddio = timeline.tables["ddio"].select("start_seconds", "low", "high")
    assert ddio.rows() == [(0, 4, 6), (0.002, 3, 6)]
    assert "ddio.ways = 3" in timeline.tables["changes"]["reason"]
    warm = timeline.tables["tenants"].filter(pl.col("time_seconds") > 0.001, tenant="fits")
    assert warm["ipc"].mean() == pytest.approx(summary["tenants"]["fits"]["ipc"], rel=1e-3)
    (lost,) = evictions.tables["evictions"].filter(victim="fits", evictor="stream")["lines"]
    assert lost == summary["tenants"]["fits"]["llc_lines_evicted_by"]["stream"]


def test_an_hour_is_pooled_without_moving_its_means(long_run):
    page = run_page(long_run)
    tables = page.charts[0].tables
    assert sum(table.height for table in tables.values()) < 6000
    assert tables["changes"]["changes"].sum() == 36_000
    every = pl.read_parquet(long_run / "intervals.parquet")
    assert tables["tenants"]["ipc"].mean() == pytest.approx(every["ipc"].mean(), rel=1e-3)


def test_a_failed_run_is_reported_as_far_as_it_went(small, write, tmp_path):
    failing = "from waylab.policies import Policy\nclass Fails(Policy):\n  def step(self, _): 1 / 0"
    with pytest.raises(Exception, match="ZeroDivisionError"):
        run(small, f"{write('fails.py', failing)}:Fails,interval=1500us", out=tmp_path / "out")
    page = run_page(tmp_path / "out")
    assert page.warnings[0] == "This run did not finish: it covers 1.5 ms."
    assert page.charts[0].name == "timeline"


def test_every_chart_is_exported_with_its_numbers(waylab, small, tmp_path):
    run(small, out=tmp_path / "out")
    written = waylab("report", "out", "--export", "pdf", "--json").json
    charts = [f"out/charts/{name}.pdf" for name in ("timeline", "evictions", "slices")]
    assert written == ["out/report.html", *charts]
    assert (tmp_path / written[1]).read_bytes().startswith(b"%PDF")
    assert "ipc" in pl.read_csv(tmp_path / "out/charts/timeline-tenants.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "", "holds no results"),
        ("summary.json", '{"format": 1', "summary.json cannot be read"),
        ("summary.json", json.dumps({"format": 1}), "is not as waylab wrote it"),
        ("summary.json", json.dumps({"format": 2}), "needs a newer waylab"),
        ("sweep.json", "{}", "results.parquet cannot be read"),
    ],
)
def test_a_folder_without_whole_results_is_refused(write, name, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        write_report(write(f"out/{name}", content).parent)


def test_an_interval_is_shown_unless_it_rounds_to_nothing():
    form = "{:.2f} GB/s".format
    assert with_interval(6.2, 0.03, form) == "6.20 ± 0.03 GB/s"
    assert with_interval(6.2, 0.004, form) == "6.20 GB/s"


def test_keys_are_shortened_only_while_they_stay_distinct():
    keys = ["tenants.*.workload.ring", "tenants.ddio.ways", "ddio.ways", "tenants.a.workload.size"]
    assert list(short_keys(keys).values()) == ["ring", "tenants.ddio.ways", "ddio.ways", "a.size"]
