"""A study's table holds what its labels say, of the inputs that it was given."""

import json
import linecache
import shutil

import numpy as np
import polars as pl
import pytest

from waylab.models import Allocation, InputError
from waylab.models.changes import changes
from waylab.scenarios import load, run
from waylab.studies import SweepFailed, compare, optimize, sweep
from waylab.studies.mix_pools import MixPool
from waylab.studies.reports.advice_findings import advice_findings
from waylab.studies.reports.sweep_findings import sweep_findings
from waylab.studies.results.statistics import averaged
from waylab.studies.search.space import Space

pytestmark = pytest.mark.usefixtures("in_threads")

PRESETS = "platform=xeon-gold-6140,xeon-gold-6138"
JOB = {"priority": "critical", "workload": {"kind": "random", "size": "128KiB"}}
SCAN = {"workload": {"kind": "sequential", "size": "16MiB"}}


@pytest.fixture
def jobs(small):
    return load(small, {"tenants": {}, "jobs": {"list": {"lookup": JOB, "scan": SCAN}}})


def findings_of(folder):
    record = json.loads((folder / "sweep.json").read_text())
    return sweep_findings(record, pl.read_parquet(folder / "results.parquet"))


@pytest.mark.parametrize("option", ["--vary", "--set"])
def test_a_key_holds_under_every_value_of_the_one_above_it(command, scenario, tmp_path, option):
    spin = {"spin": {"workload": {"kind": "random", "size": "4KiB"}}}
    file = scenario(spin, duration="1ms", warmup=None)
    command("sweep", file, option, "platform.clock=1GHz", "--vary", PRESETS, "--out", "out")
    table = pl.read_parquet(tmp_path / "out/results.parquet")
    assert table["cycles"].to_list() == pytest.approx([1e6, 1e6], rel=0.01)


def test_overrides_mean_the_same_in_either_order(small):
    overrides = {"platform.clock": "1GHz", "platform": "xeon-gold-6138"}
    platform = load(small, overrides).timeline.platform
    assert (platform.name, platform.clock_hz) == ("xeon-gold-6138", 1e9)


@pytest.mark.parametrize(
    "keys",
    [
        ("tenants.fits.ways", "tenants.f*.ways"),
        ("tenants.fits.ways", "tenants.fits.mask"),
        ("ddio.mask", "ddio.ways"),
        ("platform", "platform.preset"),
    ],
)
def test_two_varied_keys_that_set_the_same_thing_are_refused(small, keys):
    with pytest.raises(InputError, match="vary only one of them"):
        sweep(small, {key: [1, 3] for key in keys})


def test_one_tenants_key_makes_an_exception_to_a_pattern_in_either_order(small):
    table = sweep(small, {"tenants.fits.ways": [4], "tenants.*.ways": [1, 2]})
    assert table["ways"].to_list() == [4, 1, 4, 2]


def test_a_sweep_of_jobs_says_what_moved(jobs, tmp_path):
    sweep(jobs, {"jobs.list.lookup.workload.size": "16KiB,4MiB"}, out=tmp_path / "out")
    assert "IPCE of priority jobs: from" in " ".join(findings_of(tmp_path / "out").conclusion)


def test_diff_compares_the_allocations_of_jobs(jobs, command, tmp_path):
    run(jobs, "fixed,masks=*:0x3f", out=tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert command("diff", "a", "b").exit_code == 0
    file = tmp_path / "b/intervals.parquet"
    pl.read_parquet(file).with_columns(mask=pl.lit("0x03")).write_parquet(file)
    record = command("diff", "a", "b", "--json").json
    assert not record["alike"] and record["decisions"][0]["share_apart"] == pytest.approx(1)
    assert "priority-ipce" in {each["figure"] for each in record["figures"]}


@pytest.mark.parametrize("change", ["trace", "--exact", "policy's code"])
def test_runs_of_other_inputs_are_no_repeats(small, command, shrinking, tmp_path, change):
    np.save(tmp_path / "app.npy", np.arange(1000, dtype=np.uint64) * np.uint64(64))
    traced = {"tenants.fits.workload": {"kind": "trace", "file": "app.npy"}}
    run(load(small, traced), shrinking, out=tmp_path / "repeats/1")
    if change == "trace":
        np.save(tmp_path / "app.npy", np.arange(1000, dtype=np.uint64) * np.uint64(128))
    if change == "policy's code":
        file = tmp_path / "shrinking.py"
        file.write_text(file.read_text().replace(">= 3", ">= 2"))
    run(load(small, traced), shrinking, exact=change == "--exact", out=tmp_path / "repeats/2")
    result = command("diff", "repeats", "repeats/1")
    assert result.exit_code == 2
    assert change.replace("trace", "content of a file") in " ".join(result.stderr.split())


def test_one_kind_of_study_does_not_replace_the_results_of_another(small, tmp_path):
    studies = {
        "sweep": lambda out: sweep(small, out=out),
        "search": lambda out: optimize(small, runs=2, trials=0, out=out),
    }
    for first, second in ("sweep", "search"), ("search", "sweep"):
        studies[first](out := tmp_path / first)
        table = (out / "results.csv").read_bytes()
        with pytest.raises(InputError, match=f"holds a {first}"):
            studies[second](out)
        assert (out / "results.csv").read_bytes() == table


NOTEBOOK = """
from functools import cache
from waylab.policies import Policy, WayMask

WAYS, TABLE, MASK = 1, {"fits": 0}, WayMask(0)

@cache
def more(extra=0):
    return 0 + 0 + extra + MASK.ways

class Base(Policy):
    SPARE = 0

    def spare(self):
        return self.SPARE + 0

class Mine(Base):
    OWN = 0

    def arrange(self, seen):
        ways = sum([WAYS + each for each in TABLE.values()]) + more() + self.spare() + self.OWN
        return seen.allocation.with_ways("fits", ways)
"""


@pytest.mark.parametrize(
    "edit",
    [
        ("= 1, {", "= 2, {"),
        ('"fits": 0', '"fits": 1'),
        ("0 + 0", "0 + 1"),
        ("extra=0", "extra=1"),
        ("WayMask(0)", "WayMask(1)"),
        ("SPARE = 0", "SPARE = 1"),
        ("SPARE + 0", "SPARE + 1"),
        ("OWN = 0", "OWN = 1"),
    ],
)
def test_a_study_does_not_resume_with_a_notebooks_changed_policy(small, tmp_path, edit):
    def in_a_cell(source):
        name, names = f"<cell-{hash(source)}>", {"__name__": "builtins"}
        linecache.cache[name] = len(source), None, source.splitlines(True), name
        exec(compile(source, name, "exec"), names)
        return compare(small, [names["Mine"]], seeds=1, workers=1, out=tmp_path / "out")

    assert in_a_cell(NOTEBOOK) == in_a_cell(NOTEBOOK + "allocation = 5")
    with pytest.raises(InputError, match="holds another comparison"):
        in_a_cell(NOTEBOOK.replace(*edit))


def test_no_interval_of_a_share_reaches_past_all_of_it():
    def of(share):
        web = {"time_on_target": share, "llc_miss_ratio": share, "ipc": share}
        return {"seed": 1, "warnings": [], "tenants": {"web": web}}

    found = averaged([of(0.8), of(0.9), of(1.0)])["ci95"]["tenants"]["web"]
    assert found == {
        "time_on_target": None,
        "llc_miss_ratio": None,
        "ipc": pytest.approx(0.248, 0.01),
    }


FLAKY = """
from waylab.policies import Policy

starts = []

class Flaky(Policy):
    def arrange(self, seen):
        starts.append(seen.allocation.ways("fits"))
        assert starts[-1] > 1 or starts.count(1) % 2
"""


def test_a_point_that_lost_seeds_says_so(small, write, tmp_path):
    policy, out = f"{write('flaky.py', FLAKY)}:Flaky", tmp_path / "out"
    with pytest.raises(SweepFailed) as failed:
        sweep(small, {"tenants.fits.ways": [1, 5]}, [policy], seeds=6, workers=1, out=out)
    left, found = 6 - len(failed.value.failures), findings_of(out)
    assert [row[1] for row in found.tables[0].rows] == [f"{left} of 6", "6 of 6"]
    assert f"with {left} of 6 seeds" in found.conclusion[0]


def test_ddio_is_not_searched_where_an_event_would_undo_the_advice(small):
    router = {"tenants.router": {"workload": {"kind": "forwarder", "rate": "1Gbps"}}}
    assert "ddio" in Space.of(load(small, router)).knobs
    events = {"events": [{"at": "1500us", "set": {"ddio.ways": 3}}]}
    assert "ddio" not in Space.of(load(small, router | events)).knobs


def test_advice_shows_the_masks_that_it_starts_from(small):
    events = [{"at": "1500us", "set": {"tenants.fits.mask": "0x1f"}}]
    advice = optimize(load(small, {"tenants.fits.mask": "0x3", "events": events}), runs=4, trials=0)
    assert advice_findings(advice).tables[0].rows[0][:2] == ["mask of fits", "0x003"]


def test_a_mix_lays_out_ways_in_the_pools_order_whatever_the_draw(small):
    pool = MixPool(small, {"tenants.fits.ways": 2, "tenants.stream.ways": 3})
    for names in ["fits", "stream"], ["stream", "fits"]:
        assert pool.mix(names).timeline.measured_tenants["fits"].initial_mask.bits == 0x3


def test_a_shared_limit_in_gigabytes_is_not_the_same_as_one_for_each():
    def allocation(*groups):
        tenants = {name: {"group": group, "bandwidth": "2GB/s"} | SCAN for name, group in groups}
        timeline = load({"platform": "epyc-7763", "duration": "1ms", "tenants": tenants}).timeline
        return Allocation.declared(timeline.limits, timeline.measured_tenants.values())

    together = allocation(("a", "one"), ("b", "one"))
    assert not changes(together, allocation(("a", "other"), ("b", "other")))
    assert "with b" in changes(together, allocation(("a", "one"), ("b", "other")))[0]


def test_repeating_a_run_names_a_trace_that_has_changed_since(small, tmp_path):
    np.save(tmp_path / "app.npy", np.arange(1000, dtype=np.uint64) * np.uint64(64))
    traced = {"tenants.fits.workload": {"kind": "trace", "file": "app.npy"}}
    first = run(load(small, traced), out=tmp_path / "first")
    assert run(tmp_path / "first/scenario.yaml")["warnings"] == first["warnings"]
    np.save(tmp_path / "app.npy", np.arange(1000, dtype=np.uint64) * np.uint64(128))
    assert "app.npy has changed" in " ".join(run(tmp_path / "first/scenario.yaml")["warnings"])
