"""Sentences and charts that must stay true of runs with gaps, jobs, sockets and many tenants."""

import polars as pl

from waylab.scenarios import load, run
from waylab.studies.reports.charts.masks import masks_chart
from waylab.studies.reports.mix_findings import mix_findings
from waylab.studies.reports.run_page import run_page
from waylab.studies.reports.sweep_findings import leading_tenants

TABLE = {"workload": {"kind": "random", "size": "256KiB"}}


def tree(tenants, **keys):
    return {"platform": "xeon-gold-6140", "duration": "4ms", "tenants": tenants} | keys


def test_the_timeline_has_gaps_and_uneven_intervals_where_the_run_had_them(tmp_path):
    tenants = {"early": TABLE | {"stop": "2ms", "ways": 2}, "late": TABLE | {"start": "3ms"}}
    events = [{"at": "1100us", "set": {"tenants.early.ways": 1}}]
    run(load(tree(tenants, events=events, sample="1ms")), out=tmp_path)
    tables = run_page(tmp_path).charts[0].tables
    early = tables["ways"].filter(tenant="early")
    assert early["end_seconds"].to_list() == [0.0011, 0.002]
    assert early["reason"][1] == "an event sets tenants.early.ways = 1"
    assert 0.0011 in tables["tenants"].filter(tenant="early")["start_seconds"]


def test_masks_are_drawn_with_their_holes_and_by_socket():
    tenants = {"a": TABLE | {"mask": "0xf003"}, "b": TABLE | {"socket": 1, "mask": "0x000f"}}
    summary = run(tree(tenants, platform="epyc-7763"))
    bars = masks_chart({"static": summary}, "").tables["masks"].drop_nulls("tenant").drop("mask")
    assert sorted(bars.rows()) == [
        ("static, socket 0", "a", 0, 2),
        ("static, socket 0", "a", 12, 4),
        ("static, socket 1", "b", 0, 4),
    ]


def test_a_sweep_finds_the_one_of_many_tenants_that_moves(command, scenario):
    quiet = {"workload": {"kind": "random", "size": "16KiB"}}
    file = scenario({f"t{n}": quiet for n in range(8)}, duration="1ms", warmup=None)
    said = command("sweep", file, "--vary", "tenants.t7.cores=1,2", "--workers", 1).stdout
    assert "Operations a second of t7: from" in said


def test_a_sweep_keeps_the_tenant_that_slows_down_over_those_that_only_miss_more():
    rows = [
        {"tenant": f"t{n}", "x": x, "seed": 1, "llc_miss_ratio": 0.01 + 0.3 * x * (n < 7)}
        | {"ipc": 2 - x * (1 if n == 7 else 0.1)}
        for n in range(8)
        for x in (0, 1)
    ]
    assert "t7" in leading_tenants(pl.DataFrame(rows), ["x"])["tenant"]


def test_late_readings_of_a_real_machine_are_no_gaps(tmp_path):
    run(load(tree({"a": TABLE}, sample="200us")), out=tmp_path)
    rows = pl.read_parquet(file := tmp_path / "intervals.parquet")
    jitter = pl.Series([1.6, 0.4] * 10)
    rows.with_columns(pl.col("elapsed_seconds") * jitter).write_parquet(file)
    tables = run_page(tmp_path).charts[0].tables
    assert tables["ways"].height == tables["tenants"]["stretch"].n_unique() == 1


def test_a_clear_gain_is_named_beside_a_larger_one_that_is_not_clear():
    ratios = {"static": [1, 1, 1, 1], "steady": [1.1, 1.11, 1.09, 1.1], "wild": [3, 0.6, 2, 0.7]}
    rows = [
        {"mix": mix, "members": "a", "policy": policy, "system_throughput": float(each)}
        for policy, own in ratios.items()
        for mix, each in enumerate(own)
    ]
    table = pl.DataFrame(rows).with_columns(mean_slowdown=1.0, unfairness=1.0)
    record = {"mixes": [["a"]] * 4, "scenario": "s", "policies": list(ratios), "method": []}
    gain, fairness = mix_findings(record | {"failures": {}, "warnings": []}, table).conclusion
    assert gain.startswith("Largest clear gain: steady, 10.0% above static")
    assert "alike" in fairness


def test_a_runs_page_has_its_jobs(tmp_path):
    job = {"workload": {"kind": "random", "size": "1GiB"}, "start": "1ms", "length": "3ms"}
    jobs = {"list": {"big": job}}
    run(
        load(tree({"web": {"workload": {"kind": "zipf", "size": "4MiB"}}}, jobs=jobs)), out=tmp_path
    )
    page = run_page(tmp_path)
    assert "big missed the LLC most" in page.conclusion[0]
    assert "Nobody evicted" not in " ".join(page.conclusion)
