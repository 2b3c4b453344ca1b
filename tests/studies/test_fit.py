"""Fitting a scenario to the counters of a run whose workloads are hidden."""

import polars as pl
import pytest
import yaml

from waylab.models import InputError
from waylab.scenarios import load, run
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.known_table import read_known
from waylab.studies.fit.output import fit_findings

TRUTH = {
    "platform": {"preset": "xeon-gold-6140", "llc": {"slices": 4}, "l2": {"size": "256KiB"}},
    "duration": "60ms",
    "warmup": "30ms",
    "tenants": {
        "table": {"workload": {"kind": "random", "size": "3MiB", "instructions": 40}},
        "scan": {"workload": {"kind": "sequential", "size": "64MiB", "instructions": 20}},
    },
}
APART = "fixed,masks=table:0x7fe,scan:0x001"


def hidden(folder, source=TRUTH):
    run(source, out=folder)
    tree = yaml.safe_load((folder / "scenario.yaml").read_text())
    for tenant in tree["tenants"].values():
        del tenant["workload"]
    (folder / "scenario.yaml").write_text(yaml.safe_dump(tree))
    return folder


def table_ipc(source, policy=None):
    return run(source, policy)["tenants"]["table"]["ipc"]


def test_one_allocation_is_reproduced_and_what_it_leaves_open_is_said(tmp_path):
    fit = fit_run(hidden(tmp_path / "run"), alternatives=6)
    assert table_ipc(fit["scenario"]) == pytest.approx(table_ipc(TRUTH), rel=0.05)
    assert fit["worst_error"] < 0.1
    at_stake = fit["speedups"]["table"]
    assert at_stake["least"] < table_ipc(TRUTH, APART) / table_ipc(TRUTH) < at_stake["most"]
    assert "what more cache would do for table" in " ".join(fit_findings(fit).conclusion)
    assert fit["measure_next"]["masks"]["scan"] == "0x00c"


def test_a_second_allocation_settles_it(tmp_path):
    split = {"tenants.table.mask": "0x7fe", "tenants.scan.mask": "0x001"}
    twice = TRUTH | {
        "duration": "230ms",
        "sample": "5ms",
        "events": [{"at": "130ms", "set": split}],
    }
    fit = fit_run(hidden(tmp_path / "run", twice), alternatives=0)
    assert len(fit["allocations"]) == 2
    for policy in "shared", APART:
        assert table_ipc(fit["scenario"], policy) == pytest.approx(
            table_ipc(TRUTH, policy), rel=0.1
        )


def test_a_kept_tenant_runs_the_workload_that_it_declared(tmp_path):
    run(TRUTH, out=tmp_path / "run")
    tenants = fit_run(tmp_path / "run", alternatives=0, keep=["scan"])["scenario"]["tenants"]
    assert [each["workload"]["kind"] for each in tenants.values()] == ["profile", "sequential"]


def test_what_cannot_be_fitted_is_named(tmp_path):
    with pytest.raises(InputError, match="is no run folder"):
        fit_run(tmp_path)
    folder = hidden(tmp_path / "run")
    with pytest.raises(InputError, match="--keep scan: the run's scenario gives it no workload"):
        fit_run(folder, keep=["scan"])
    intervals = pl.read_parquet(folder / "intervals.parquet")
    intervals.with_columns(llc_misses=None).write_parquet(folder / "intervals.parquet")
    with pytest.raises(InputError, match="a fit needs tenants' LLC misses"):
        fit_run(folder)


def test_the_command_overwrites_nothing(waylab, write):
    mine = write("mine.yaml", "kept")
    done = waylab("fit", ".", "--out", mine)
    assert (done.returncode, mine.read_text()) == (2, "kept")
    assert "mine.yaml exists" in done.stderr


def test_an_idle_tenant_is_left_out(tmp_path):
    idle = {"workload": {"kind": "service", "rate": 1, "load": 0, "size": "1MiB"}}
    source = TRUTH | {"tenants": {"idle": idle, "scan": TRUTH["tenants"]["scan"]}}
    fit = fit_run(hidden(tmp_path / "run", source), alternatives=0)
    assert list(fit["scenario"]["tenants"]) == ["scan"] and "idle" in fit["cautions"][0]


def as_pqos_gives_it(folder):
    intervals = pl.read_parquet(folder / "intervals.parquet")
    counts = "instructions", "cycles", "stall_cycles", "miss_stall_cycles", "offered"
    intervals.drop(counts).write_parquet(folder / "intervals.parquet")
    return folder


STORE = {"kind": "service", "rate": "40k", "lookups": 64, "size": "3MiB", "exponent": 0}
HALF_IDLE = TRUTH | {"tenants": TRUTH["tenants"] | {"table": {"workload": STORE}}}


def true_speedup(source):
    alone = source | {"tenants": {"table": source["tenants"]["table"]}}
    return table_ipc(alone) / table_ipc(source)


def test_a_tenant_that_is_often_idle_is_not_taken_for_a_slow_one(tmp_path):
    fit = fit_run(as_pqos_gives_it(hidden(tmp_path / "run", HALF_IDLE)), alternatives=4)
    at_stake = fit["speedups"]["table"]
    assert at_stake["least"] < true_speedup(HALF_IDLE) < at_stake["most"]
    assert "demand" in fit["scenario"]["tenants"]["table"]["workload"]


def test_known_requests_make_a_service_with_a_tail(tmp_path, write):
    known = read_known(write("known.csv", "\ufeffTenant; requests\r\ntable; 40k\r\n\r\n"))
    fit = fit_run(hidden(tmp_path / "run", HALF_IDLE), alternatives=0, known=known)
    ours, real = (run(each)["tenants"]["table"] for each in (fit["scenario"], HALF_IDLE))
    assert ours["mean_latency_seconds"] == pytest.approx(real["mean_latency_seconds"], rel=0.2)


def test_a_disk_with_large_blocks_keeps_its_rate(tmp_path):
    disk = {"io": True, "workload": {"kind": "storage", "rate": "1GB/s", "block": "256KiB"}}
    source = TRUTH | {"tenants": {"disk": disk, "scan": TRUTH["tenants"]["scan"]}}
    fit = fit_run(hidden(tmp_path / "run", source), alternatives=0)
    errors = {(row["subject"], row["figure"]): row["error"] for row in fit["agreement"]}
    assert errors["DDIO 0", "references"] == pytest.approx(0, abs=0.05)


def test_what_is_known_is_read_as_a_spreadsheet_saves_it(write):
    saved = "Node 7\n\nTenant;requests;p99;\nredis;120.000;40,5us;\nweb;2k\n"
    typed = "tenant,requests,p99\nredis,120000,40.5us\nweb,2000,\n"
    assert read_known(write("saved.csv", saved)) == read_known(write("typed.csv", typed))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("name,requests\ntable,1k\n", "`tenant` among them"),
        ("tenant,requests\ntable,many\n", "known.csv:2: requests"),
        ("tenant,p99\ntable,1ms\n", "needs `requests`"),
        ("tenant,ring\na,64\na,128\n", "known.csv:3"),
    ],
)
def test_a_fault_in_what_is_known_is_placed(write, text, says):
    with pytest.raises(InputError, match=says):
        read_known(write("known.csv", text))


@pytest.mark.parametrize(
    ("masks", "stops"), [("table:0x7ff,scan:0x001", False), ("table:0x001,scan:0x7ff", True)]
)
def test_a_trial_is_taken_back_if_a_critical_tenant_suffers(masks, stops):
    source = load(TRUTH, {"tenants.table.priority": "critical"})
    summary = run(source, f"trial,masks={masks},watch=30ms,interval=5ms")
    assert bool(summary["policy_results"]["stopped"]) == stops
    assert ({each["mask"] for each in summary["tenants"].values()} == {"0x7ff"}) == stops


def test_a_run_on_a_machine_without_ddio_is_fitted(tmp_path):
    platform = {"preset": "epyc-7763", "l2": {"size": "64KiB"}, "llc": {"slices": 1}}
    tenants = {"t": {"workload": {"kind": "random", "size": "4MiB"}}}
    tree = {"platform": platform, "duration": "20ms", "warmup": "10ms", "tenants": tenants}
    run(tree, out=tmp_path / "run")
    assert fit_run(tmp_path / "run", alternatives=0)["worst_error"] < 0.2
