"""What a fit is built from, each against the simulator on a workload that is known."""

from dataclasses import replace

import numpy as np
import pytest

from waylab.models import WayMask
from waylab.models.known import Known
from waylab.scenarios import load, run
from waylab.scenarios.schema.presets import preset
from waylab.studies.execution.quick_runs import run_all
from waylab.studies.fit.agreement import TOLERANCE, comparisons
from waylab.studies.fit.estimate import estimate_of
from waylab.studies.fit.observed import Counted
from waylab.studies.fit.pressure import surroundings_of
from waylab.studies.fit.run_input import Source
from waylab.studies.fit.scenario_tree import scenario_of
from waylab.studies.fit.services import FittedService
from waylab.studies.fit.shapes import Programs, Stores
from waylab.studies.fit.simulator import Simulator
from waylab.studies.fit.steps import Step
from waylab.studies.fit.surroundings import Surroundings

VICTIM = {"preset": "xeon-gold-6140", "llc": {"slices": 4}, "l2": {"size": "256KiB"}}
INCLUSIVE = {"preset": "xeon-d-1540", "llc": {"slices": 2}, "l2": {"size": "64KiB"}}
TABLE, LOOP, SKEWED = 0.5, 0.1, 0.9  # a working set's second coordinate


@pytest.mark.parametrize("kind", [TABLE, LOOP, SKEWED])
@pytest.mark.parametrize("rule", ["lru", "srrip", "bimodal"])
@pytest.mark.parametrize("platform", [VICTIM, INCLUSIVE], ids=["victim", "inclusive"])
def test_the_estimate_follows_the_replacement_rule(tmp_path, platform, rule, kind):
    def scenario(keys):
        tenants = {"app": {"ways": 4, "workload": {"kind": "profile", "parallel": 8, **keys}}}
        source = {"platform": platform, "duration": "60ms", "warmup": "30ms", "tenants": tenants}
        return load(source, {"platform.llc.replacement": rule})

    on = scenario({"loops": [["1MiB", 1]]}).timeline.platform
    twice_its_ways = np.array([[0.6, 0, 0, kind, 0, 0, 0, 0, 0]])
    shapes = Programs(twice_its_ways, np.array([20.0]), on, cores=1)
    simulated = run(scenario(shapes.profile_keys(1)), out=tmp_path / "run")["tenants"]["app"]
    counted = Source(tmp_path / "run", (), None).main.tenants["app"]
    (miss_ratio,), (held_bytes,) = estimate_of(shapes, counted, Surroundings()).misses_and_bytes()
    assert miss_ratio == pytest.approx(simulated["llc_miss_ratio"], abs=0.1)
    assert held_bytes == pytest.approx(simulated["llc_occupancy_bytes"], rel=0.3)


@pytest.mark.parametrize("rule", ["srrip", "bimodal"])
def test_the_estimate_allows_for_the_lines_that_a_confined_neighbour_still_hits(tmp_path, rule):
    platform = INCLUSIVE | {"llc": {"slices": 2, "replacement": rule}}
    idle = {"a": {"workload": {"kind": "random", "size": "1MiB"}}}
    on = load({"platform": platform, "duration": "1ms", "tenants": idle})
    shapes = {
        name: Programs(
            np.array([[size, 0, 0, TABLE, 0, 0, 0, 0, 0]]),
            np.array([rate]),
            on.timeline.platform,
            1,
        )
        for name, size, rate in (("hot", 0.58, 30.0), ("slow", 0.59, 3.0))
    }
    trial = {"name": "trial", "masks": "hot:0x001,slow:0xffe", "watch": "40ms", "interval": "5ms"}
    tenants = {n: {"workload": {"kind": "profile", **e.profile_keys(1)}} for n, e in shapes.items()}
    times = {"duration": "100ms", "warmup": "20ms", "sample": "5ms"}
    truth = {"platform": platform, "policy": trial, "tenants": tenants} | times
    run(truth, out=tmp_path / "run")
    source = Source(tmp_path / "run", (), None)
    point, age_seconds = source.points[1], 0.045
    slow, around = (
        point.tenants["slow"],
        surroundings_of("slow", point, age_seconds, shapes, source.platform),
    )
    (miss_ratio,), _ = estimate_of(shapes["slow"], slow, around).misses_and_bytes()
    assert slow.misses / slow.references > 0.2  # though it fits the ways that it was given
    assert miss_ratio == pytest.approx(slow.misses / slow.references, abs=0.1)


def test_the_true_workloads_agree_with_a_trial_in_which_old_lines_linger(tmp_path):
    """Nobody fills the ways that `table` loses, so it goes on hitting in them."""
    workloads = {
        "table": {"kind": "random", "size": "3MiB", "instructions": 40},
        "small": {"kind": "random", "size": "512KiB", "instructions": 40},
    }
    trial = {"name": "trial", "masks": "table:0x001,small:0x7fe", "watch": "40ms"}
    truth = {
        "platform": INCLUSIVE | {"llc": {"slices": 4}},
        "duration": "100ms",
        "warmup": "20ms",
        "sample": "5ms",
        "policy": trial | {"interval": "5ms"},
        "tenants": {name: {"workload": each} for name, each in workloads.items()},
    }
    run(truth, out=tmp_path / "run")
    source = Source(tmp_path / "run", (), None)
    (replayed,) = Simulator(lambda share: None).counts(source, [scenario_of(source, workloads)])
    real, ours = (each[1].tenants["table"] for each in (source.points, replayed.points))
    cold = run(truth, "fixed,masks=table:0x001,small:0x7fe")["tenants"]["table"]
    assert cold["ipc"] < real.ipc / 2
    assert ours.ipc == pytest.approx(real.ipc, rel=TOLERANCE)
    assert max(abs(row["error"]) for row in comparisons(source, replayed.points)) < TOLERANCE


def test_quick_runs_search_for_no_peak_rate():
    service = {"kind": "service", "rate": "20k", "size": "1MiB"}
    scan = {"kind": "sequential", "size": "16MiB"}
    tenants = {"web": {"workload": service}, "scan": {"workload": scan}}
    scenario = load({"platform": VICTIM, "duration": "10ms", "tenants": tenants})
    (quick,), whole = run_all([scenario]), run(scenario)
    assert whole["emu"] and not quick.get("emu")
    assert quick["tenants"]["web"]["ipc"] == pytest.approx(whole["tenants"]["web"]["ipc"], rel=0.01)


def fitted_service(known, *ipcs):
    platform = preset("xeon-gold-6140")
    counted = Counted(0, 1, WayMask.span(0, 11), 100, platform.clock_hz, 1e9, references=5e6)
    counts = [replace(counted, misses=2e6, ipc=ipc) for ipc in ipcs]
    store = Stores(np.array([[0.3, 0.1]]), np.array([5.0]), platform, 1)
    service = FittedService(Known.model_validate({"requests": "50k", **known}), counts, platform)
    return service.workload(store, work_share=0.5)


def test_an_allocation_in_which_a_service_was_idle_says_nothing_of_its_work():
    assert fitted_service({}, 0.5, 0) == fitted_service({}, 0.5)


def test_a_tail_that_no_queue_explains_does_not_hide_what_misses_cost():
    usual, paused = (fitted_service(known, 0.5) for known in ({}, {"p99": "2s"}))
    assert paused["work"] <= 1.51 * usual["work"]


@pytest.mark.parametrize("steepness", [0.8, 2, 3, 8])
def test_corrections_settle_even_where_each_would_overshoot(steepness):
    step, size = Step(), 32
    for _ in range(8):
        step = step.followed_by(np.clip(steepness * np.log(16 / size), -0.9, 0.9))
        size *= step.scale
    assert size == pytest.approx(16, rel=0.05)
