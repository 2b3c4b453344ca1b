"""Fitting a scenario to the counters of a run whose workloads are hidden."""

from math import isnan
from pathlib import Path

import polars as pl
import pytest
import yaml

from waylab.models import InputError, WayMask
from waylab.scenarios import load, run
from waylab.studies import optimize
from waylab.studies.fit import rule_choice
from waylab.studies.fit.agreement import MOST_ERROR
from waylab.studies.fit.attempt import Attempt
from waylab.studies.fit.doubts import doubts
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.known_table import read_known
from waylab.studies.fit.observed import Counted, Point
from waylab.studies.fit.output import fit_findings, scenario_text
from waylab.studies.fit.point_changes import without_leftovers
from waylab.studies.fit.run_input import Source
from waylab.studies.fit.scenario_tree import scenario_of
from waylab.studies.search.goals import Objective
from waylab.studies.search.uncertainty import trials_of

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
    fit = fit_run(as_pqos_gives_it(hidden(tmp_path / "run")), alternatives=2)
    assert fit["alternatives"] == 2
    assert table_ipc(fit["scenario"]) == pytest.approx(table_ipc(TRUTH), rel=0.05)
    assert fit["worst_error"] < 0.1
    at_stake = fit["speedups"]["table"]
    assert at_stake["least"] < table_ipc(TRUTH, APART) / table_ipc(TRUTH) < at_stake["most"]
    assert "what more cache would do for table" in " ".join(fit_findings(fit).conclusion)
    assert [WayMask.parse(mask).ways for mask in fit["measure_next"]["masks"].values()] == [10, 1]
    assert not any("demand" in each["workload"] for each in fit["scenario"]["tenants"].values())


def tried_apart(source):
    trial = {"name": "trial", "masks": APART.partition("=")[2], "watch": "60ms", "interval": "5ms"}
    return source | {"duration": "160ms", "sample": "5ms", "policy": trial}


def table_gain(source):
    return table_ipc(source, APART) / table_ipc(source, "static")


def test_a_trial_settles_it_and_advice_is_against_the_masks_that_it_began_with(tmp_path):
    fit = fit_run(hidden(tmp_path / "run", tried_apart(TRUTH)), alternatives=0)
    assert [each["masks"]["scan"] for each in fit["allocations"]] == ["0x7ff", "0x001"]
    real = {policy: table_ipc(TRUTH, policy) for policy in ("static", APART)}
    for policy, ipc in real.items():
        assert table_ipc(fit["scenario"], policy) == pytest.approx(ipc, rel=0.1)
    # Three runs are too few to step anywhere, so the allocation is the estimate's.
    advice = optimize(fit["scenario"], search=["ways"], runs=3, trials=0, workers=1)["advice"]
    assert table_ipc(TRUTH, advice["policy"]) > 0.97 * real[APART]


@pytest.mark.slow
def test_the_alternatives_gain_what_a_trial_saw(tmp_path):
    table = {"kind": "zipf", "size": "8MiB", "instructions": 80}
    scan = {"kind": "random", "size": "32MiB", "instructions": 30, "parallel": 8}
    truth = TRUTH | {"tenants": {"table": {"workload": table}, "scan": {"workload": scan}}}
    fit = fit_run(as_pqos_gives_it(hidden(tmp_path / "run", tried_apart(truth))), alternatives=4)
    gains = [table_gain(each) for each in trials_of(load(fit["scenario"]), 4).scenarios]
    assert gains == pytest.approx([table_gain(truth)] * 4, rel=0.05)


def test_lines_that_an_earlier_mask_left_are_not_taken_for_the_new_ones():
    def point(narrow_bytes):
        tenants = {
            name: Counted(0, 1, WayMask.parse(mask), 100, 1e9, occupancy_bytes=held_bytes)
            for name, mask, held_bytes in (("narrow", "0x1", narrow_bytes), ("wide", "0xe", 1000))
        }
        return without_leftovers(Point(1, tenants, {}), way_bytes=1000).tenants

    assert [each.occupancy_bytes for each in point(1030).values()] == [1030, 1000]
    assert [each.is_settled for each in point(2500).values()] == [False, True]
    assert isnan(point(2500)["wide"].occupancy_bytes)


def test_an_allocation_that_lacks_a_tenants_counts_is_left_out_with_a_caution(tmp_path):
    file = hidden(tmp_path / "run", tried_apart(TRUTH)) / "intervals.parquet"
    is_counted = (pl.col("tenant") != "table") | (pl.col("mask") == "0x7ff")
    rows = pl.read_parquet(file).with_columns(pl.when(is_counted).then(pl.col("llc_misses")))
    rows.write_parquet(file)
    source = Source(file.parent)
    assert len(source.points) == 1
    assert any("that were used cover" in each for each in source.cautions)


def test_a_kept_tenant_runs_the_workload_that_it_declared(tmp_path):
    run(TRUTH, out=tmp_path / "run")
    tenants = fit_run(tmp_path / "run", alternatives=0, keep=["scan"])["scenario"]["tenants"]
    assert [each["workload"]["kind"] for each in tenants.values()] == ["profile", "sequential"]


def test_what_cannot_be_fitted_is_named(tmp_path):
    with pytest.raises(InputError, match="is no run folder"):
        fit_run(tmp_path)
    with pytest.raises(InputError, match="seed = -1: allowed"):
        fit_run(tmp_path, seed=-1)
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
    counts = "instructions", "cycles", "stall_cycles", "miss_stall_cycles", "offered", "drops"
    intervals.drop(counts).write_parquet(folder / "intervals.parquet")
    return folder


STORE = {"kind": "service", "rate": "40k", "lookups": 64, "size": "3MiB", "exponent": 0}
HALF_IDLE = TRUTH | {"tenants": TRUTH["tenants"] | {"table": {"workload": STORE}}}


def true_speedup(source):
    alone = source | {"tenants": {"table": source["tenants"]["table"]}}
    return table_ipc(alone) / table_ipc(source)


def test_a_tenant_that_is_often_idle_is_not_taken_for_a_slow_one(tmp_path):
    fit = fit_run(as_pqos_gives_it(hidden(tmp_path / "run", HALF_IDLE)), alternatives=0)
    at_stake = fit["speedups"]["table"]
    assert at_stake["least"] < true_speedup(HALF_IDLE) < at_stake["most"]
    assert "demand" in fit["scenario"]["tenants"]["table"]["workload"]


@pytest.mark.slow
def test_known_requests_make_a_service_with_a_tail(tmp_path, write):
    known = read_known(write("known.csv", "\ufeffTenant; requests\r\ntable; 40k\r\n\r\n"))
    fit = fit_run(hidden(tmp_path / "run", HALF_IDLE), alternatives=0, known=known)
    ours, real = (run(each)["tenants"]["table"] for each in (fit["scenario"], HALF_IDLE))
    assert ours["mean_latency_seconds"] == pytest.approx(real["mean_latency_seconds"], rel=0.2)


@pytest.mark.slow
def test_a_trial_shows_how_much_a_service_waits_though_its_lookups_overlap(tmp_path, write):
    store = STORE | {"parallel": 3, "work": 6000, "rate": "100k"}
    truth = TRUTH | {"tenants": TRUTH["tenants"] | {"table": {"workload": store}}}
    p99_ns = round(1e9 * run(truth)["tenants"]["table"]["p99_latency_seconds"])
    known = read_known(write("known.csv", f"tenant,requests,p99\ntable,100k,{p99_ns}ns\n"))
    log = as_pqos_gives_it(hidden(tmp_path / "run", tried_apart(truth)))
    fitted = fit_run(log, alternatives=0, known=known)["scenario"]
    assert table_gain(fitted) == pytest.approx(table_gain(truth), rel=0.05)
    assert fitted["tenants"]["table"]["workload"]["parallel"] == pytest.approx(3, rel=0.25)


@pytest.mark.slow
def test_advice_starts_from_the_known_p99_in_every_trial_and_follows_a_new_load(tmp_path, write):
    p99_ns = round(1.2e9 * run(HALF_IDLE)["tenants"]["table"]["p99_latency_seconds"])
    known = read_known(write("known.csv", f"tenant,requests,p99\ntable,40k,{p99_ns}ns\n"))
    fit = fit_run(hidden(tmp_path / "run", HALF_IDLE), alternatives=2, known=known)

    def present_p99_ns(changes):
        scenario = load(fit["scenario"], changes)
        advice = optimize(scenario, "table.p99", search=["ways"], runs=1, trials=2, workers=1)
        return 1e9 * advice["current"]["goal"]

    assert [row[0] for row in fit_findings(fit).tables[0].rows] == ["table", "scan"]
    assert present_p99_ns({}) == pytest.approx(p99_ns, rel=0.001)
    assert present_p99_ns({"tenants.table.workload.rate": "10k"}) < 0.9 * p99_ns


@pytest.mark.slow
def test_a_p99_in_the_wrong_unit_is_refused_as_a_misfit(tmp_path, write, monkeypatch):
    monkeypatch.setattr(rule_choice, "with_other_replacements", lambda platform: [])  # to be quick
    known = read_known(write("known.csv", "tenant,requests,p99\ntable,40k,40s\n"))
    fit = fit_run(hidden(tmp_path / "run", HALF_IDLE), alternatives=0, known=known)
    with pytest.raises(InputError, match=r"gives no advice.*-100%.*unit of table's known p99"):
        optimize(write("fitted.yaml", scenario_text(fit)))


@pytest.mark.parametrize(("p99", "judges_target"), [("", False), ("30us", True)])
def test_a_target_is_not_judged_by_a_latency_that_is_a_guess(tmp_path, write, p99, judges_target):
    store = {"workload": STORE, "target_latency": "60us"}
    truth = TRUTH | {"tenants": TRUTH["tenants"] | {"table": store}}
    known = read_known(write("known.csv", f"tenant,requests,p99\ntable,40k,{p99}\n"))
    source = Source(as_pqos_gives_it(hidden(tmp_path / "run", truth)), known=known)
    scenario = scenario_of(source, {"table": STORE, "scan": STORE})
    assert scenario.timeline.plans[0].tenant.critical
    assert bool(Objective.parse(scenario, "throughput").limits) == judges_target
    assert ("give its `known` p99" in " ".join(doubts(source))) != judges_target


def test_a_disk_gets_the_writes_that_a_known_forwarder_leaves(tmp_path, write):
    disk = {"io": True, "workload": {"kind": "storage", "rate": "1GB/s", "block": "256KiB"}}
    nic = {"io": True, "workload": {"kind": "forwarder", "rate": "2Gbps"}}
    source = TRUTH | {"duration": "20ms", "warmup": "10ms", "tenants": {"disk": disk, "nic": nic}}
    known = read_known(write("known.csv", "tenant,packets,packet,ring\nnic,164.5k,1500B,1024\n"))
    fit = fit_run(as_pqos_gives_it(hidden(tmp_path / "run", source)), alternatives=0, known=known)
    errors = {(row["subject"], row["figure"]): row["error"] for row in fit["agreement"]}
    for subject in "DDIO 0", "disk":
        assert errors[subject, "references"] == pytest.approx(0, abs=0.05)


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


@pytest.mark.parametrize(("table", "ends_with"), [("0x7fe", "0x7fe"), ("0x001", "0x7ff")])
def test_a_trial_goes_on_to_its_second_masks_and_guards_those_too(table, ends_with):
    source = load(TRUTH, {"tenants.table.priority": "critical", "duration": "90ms"})
    masks = f"masks=table:0x7ff,scan:0x003,then=table:{table},scan:0x001"
    summary = run(source, f"trial,{masks},watch=30ms,interval=5ms")
    assert summary["tenants"]["table"]["mask"] == ends_with


def test_a_run_on_a_machine_without_ddio_is_fitted(tmp_path):
    platform = {"preset": "epyc-7763", "l2": {"size": "64KiB"}, "llc": {"slices": 1}}
    tenants = {"t": {"workload": {"kind": "random", "size": "4MiB"}}}
    tree = {"platform": platform, "duration": "20ms", "warmup": "10ms", "tenants": tenants}
    run(tree, out=tmp_path / "run")
    assert fit_run(tmp_path / "run", alternatives=0)["worst_error"] < 0.2


@pytest.mark.slow
def test_alternatives_keep_the_replacement_rule_that_they_were_fitted_under(tmp_path):
    fit = fit_run(hidden(tmp_path / "run"), alternatives=4)
    rules = [each["platform.llc.replacement"] for each in fit["scenario"]["alternatives"]]
    assert rules[0] == "srrip" and len(set(rules)) > 1
    seeds = [each.timeline.seed for each in trials_of(load(fit["scenario"]), 8).scenarios]
    assert seeds[:4] == [each["seed"] for each in fit["scenario"]["alternatives"]]
    assert len(set(seeds)) == 8
    assert "llc.replacement" not in trials_of(load(fit["scenario"]), 4).varied
    for trial in trials_of(load(fit["scenario"]), 4).scenarios:
        assert table_ipc(trial) == pytest.approx(table_ipc(TRUTH), rel=0.2)


@pytest.mark.slow
def test_an_alternative_whose_misses_stray_still_varies_the_overlap(tmp_path, monkeypatch):
    monkeypatch.setattr(Attempt, "_strays", lambda *_: {"table": {"misses"}})
    fitted = fit_run(hidden(tmp_path / "run"), alternatives=3)["scenario"]
    tables = [each["tenants.table.workload"] for each in fitted["alternatives"]]
    assert len({each["parallel"] for each in tables}) > 1


def test_two_loops_that_just_overflow_the_cache_are_fitted(tmp_path):
    small = {"preset": "xeon-silver-4314", "llc": {"slices": 4}, "l2": {"size": "320KiB"}}
    loops = {
        name: {"workload": {"kind": "chase", "size": size, "instructions": instructions}}
        for name, size, instructions in (("one", "3123KiB", 80), ("other", "2998KiB", 30))
    }
    folder = hidden(tmp_path / "run", TRUTH | {"platform": small, "tenants": loops})
    assert fit_run(as_pqos_gives_it(folder), alternatives=0)["worst_error"] <= MOST_ERROR


def test_a_loop_that_keeps_part_of_itself_is_predicted_between_the_masks_that_were_seen(tmp_path):
    trial = {"name": "trial", "masks": "loop:0x00f", "watch": "60ms", "interval": "5ms"}
    loop = {"workload": {"kind": "chase", "size": "7MiB", "instructions": 30}}
    truth = TRUTH | {"duration": "180ms", "sample": "5ms", "tenants": {"loop": loop}}
    bimodal = TRUTH["platform"] | {"llc": {"slices": 4, "replacement": "bimodal"}}
    folder = hidden(tmp_path / "run", truth | {"platform": bimodal, "policy": trial})
    fitted = fit_run(folder, alternatives=0)["scenario"]
    unseen = "fixed,masks=loop:0x07f"
    ours, real = (run(each, unseen) for each in (fitted, truth | {"platform": bimodal}))
    assert ours["tenants"]["loop"]["ipc"] == pytest.approx(real["tenants"]["loop"]["ipc"], rel=0.1)


@pytest.mark.slow
def test_a_table_that_wins_its_room_slowly_under_bimodal_replacement_is_given_the_time(tmp_path):
    llc = {"slices": 2, "replacement": "bimodal"}
    table = {"kind": "random", "size": "1280KiB", "instructions": 80}
    scan = {"kind": "random", "size": "24MiB", "instructions": 25, "parallel": 8}
    truth = {
        "platform": {"preset": "xeon-d-1540", "llc": llc, "l2": {"size": "64KiB"}},
        "duration": "300ms",
        "warmup": "200ms",
        "tenants": {"table": {"workload": table}, "scan": {"workload": scan}},
    }
    fit = fit_run(hidden(tmp_path / "run", truth), alternatives=0)
    settled = fit["scenario"] | {"warmup": "200ms", "duration": "300ms"}
    assert fit["worst_error"] < 0.1
    assert table_ipc(settled) == pytest.approx(table_ipc(truth), rel=0.1)
    assert table_ipc(fit["scenario"]) == pytest.approx(table_ipc(settled), rel=0.08)


def test_a_disk_whose_writes_never_hit_is_sized_by_its_occupancy(tmp_path):
    platform = {"preset": "epyc-7763", "l2": {"size": "128KiB"}, "llc": {"slices": 2}}
    disk = {"io": True, "workload": {"kind": "storage", "rate": "1GB/s", "depth": 12}}
    source = TRUTH | {"platform": platform, "tenants": {"disk": disk}}
    fit = fit_run(hidden(tmp_path / "run", source), alternatives=0)
    (held,) = (row for row in fit["agreement"] if row["figure"] == "occupancy_bytes")
    assert held["simulated"] == pytest.approx(held["measured"], rel=0.1)


@pytest.mark.slow
def test_a_throttle_is_not_taken_for_slow_memory(tmp_path):
    masks = "table:0x7ff,scan:0x003@10%"
    trial = {"name": "trial", "masks": masks, "watch": "50ms", "interval": "5ms"}
    throttled = TRUTH | {"duration": "150ms", "sample": "5ms", "policy": trial}
    fit = fit_run(hidden(tmp_path / "run", throttled), alternatives=0)
    assert not any("latency" in each for each in fit["cautions"])
    assert fit["worst_error"] < 0.1


@pytest.mark.parametrize("cores", [1, 12])
def test_a_tenant_that_stays_in_its_l2_is_fitted(tmp_path, cores):
    small = {"cores": cores, "workload": {"kind": "random", "size": "64KiB"}}
    source = TRUTH | {"duration": "10ms", "warmup": "5ms", "tenants": {"small": small}}
    fit = fit_run(hidden(tmp_path / "run", source), alternatives=0)
    assert fit["worst_error"] < 0.1
    assert fit["speedups"]["small"]["most"] < 1.05


@pytest.mark.parametrize("hide", [as_pqos_gives_it, Path])
def test_a_tenant_that_its_throttle_holds_back_may_gain_without_it(tmp_path, hide):
    table = {"kind": "random", "size": "64MiB", "instructions": 20, "parallel": 8}
    free = TRUTH | {"tenants": {"table": {"pages": "1G", "workload": table}}}
    held = load(free, {"tenants.table.bandwidth": "10%"})
    at_stake = fit_run(hide(hidden(tmp_path / "run", held)), alternatives=0)["speedups"]["table"]
    assert at_stake["fitted"] > 1.3
    assert at_stake["least"] < table_ipc(free) / table_ipc(held) < at_stake["most"]
