"""Fitting a scenario to the counters of a run whose workloads are hidden."""

import polars as pl
import pytest
import yaml

from waylab.models import InputError
from waylab.scenarios import run
from waylab.studies.fit.fitting import fit_run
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
    assert at_stake["least"] < table_ipc(TRUTH, APART) / table_ipc(TRUTH) < 1.1 * at_stake["most"]
    assert "what more cache would do for table" in fit_findings(fit).conclusion[-1]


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
