"""What must hold in any run, whatever the right figures are."""

import pytest
from pytest import approx

from waylab.models import InputError
from waylab.policies import Duration, Policy
from waylab.scenarios import load, run
from waylab.sim.sampling.stepping import Stepper

HUGE = {"kind": "random", "size": "1GiB"}
PATTERNS = [
    HUGE,
    {"kind": "zipf", "size": "256MiB"},
    {"kind": "sequential", "size": "256MiB", "instructions": 200},
    {"kind": "chase", "size": "256MiB"},
    {"kind": "profile", "loops": [["128MiB", 5], ["2MiB", 5]]},
    {"kind": "mix", "parts": [{"workload": HUGE}, {"workload": {"kind": "tree", "nodes": 2**20}}]},
]
patterns = pytest.mark.parametrize("workload", PATTERNS, ids=lambda each: each["kind"])
modes = pytest.mark.parametrize("exact", [False, True], ids=["default", "exact"])


def alone(workload, **keys):
    tenants = {"app": {"workload": workload}}
    return {"platform": "xeon-gold-6140", "duration": "40ms", "tenants": tenants} | keys


def figures(source, policy=None, name="app", **options):
    tenant = run(source, policy, **options)["tenants"][name]
    return {key: tenant[key] for key in ("ipc", "llc_miss_ratio", "memory_bytes_per_second")}


@modes
@patterns
def test_splitting_a_phase_changes_nothing(workload, exact):
    split = {"kind": "phases", "phases": [{"length": "2ms", "workload": workload}] * 2}
    whole = figures(alone(workload), exact=exact)
    assert figures(alone(split), exact=exact) == approx(whole, rel=0.03)


@modes
def test_a_phase_that_comes_round_again_goes_on_to_new_lines(exact):
    phases = [{"length": "10ms", "workload": HUGE}, {"length": "10ms"}]
    source = alone({"kind": "phases", "phases": phases}, duration="400ms", warmup="100ms")
    assert figures(source, exact=exact)["llc_miss_ratio"] == approx(0.976, abs=0.005)


@modes
def test_events_do_not_replay_accesses(exact):
    key = "tenants.app.workload.instructions"
    events = [{"at": f"{5 * n}ms", "set": {key: 80 + n % 2}} for n in range(1, 40)]
    source = alone(HUGE, duration="200ms", warmup="100ms", events=events)
    assert figures(source, exact=exact)["llc_miss_ratio"] == approx(0.976, abs=0.005)


def test_an_event_that_sets_a_key_to_its_value_changes_nothing():
    events = [{"at": "10ms", "set": {"tenants.app.workload.size": "1GiB", "ddio.ways": 2}}]
    assert figures(alone(HUGE, events=events)) == figures(alone(HUGE))


class Hop(Policy):
    interval = Duration("2ms")

    def step(self, seen):
        return seen.allocation.with_cpus("app", (seen.time_ns // self.interval % 2,))


def test_moving_between_cores_does_not_replay_accesses():
    assert figures(alone(HUGE), Hop)["llc_miss_ratio"] > 0.97


def test_changes_do_not_replay_arrivals_or_bring_bursts_forward():
    bursts = {"kind": "forwarder", "rate": "2Gbps", "arrivals": "bursty", "burst": 500}
    key = "tenants.app.workload.work"
    events = [{"at": f"{n}ms", "set": {key: n % 2}} for n in range(1, 40)]
    changed, plain = (run(alone(bursts, events=each))["tenants"]["app"] for each in (events, []))
    assert changed["offered"] == approx(plain["offered"], abs=2)


def test_names_and_order_change_nothing_beyond_noise():
    big, small = ({"pages": "1G", "workload": HUGE | {"size": s}} for s in ("40MiB", "12MiB"))
    frame = {"platform": "xeon-gold-6140", "duration": "400ms", "warmup": "200ms"}
    first = figures(frame | {"tenants": {"a": big, "b": small}}, name="a")
    assert figures(frame | {"tenants": {"z": small, "y": big}}, name="y") == approx(first, rel=0.02)


DISK = {"kind": "storage", "rate": "100GB/s", "touch": "none"}


@modes
@pytest.mark.parametrize(
    "workload",
    [
        DISK | {"block": "1MiB"},
        DISK | {"block": "32KiB", "depth": 256},
        {"kind": "forwarder", "rate": "800Gbps", "packet": "9000B", "ring": 2048},
        {"kind": "service", "rate": "5M", "work": 100, "size": "1MiB", "packet": "64KiB"},
        {"kind": "non-temporal", "size": "256MiB", "instructions": 1},
    ],
    ids=["large blocks", "small blocks", "packets", "requests", "stores"],
)
def test_no_traffic_exceeds_the_peak_of_memory(workload, exact):
    tenants = {"a": {"cores": 8, "workload": workload}}
    source = {"platform": "xeon-d-1540", "duration": "14ms", "warmup": "6ms", "tenants": tenants}
    assert 20e9 < run(source, exact=exact)["memory_bytes_per_second"] < 32e9 * 1.01


@pytest.mark.parametrize("rate", ["2Gbps", "20Gbps"])
def test_packets_and_lines_are_conserved_through_skipped_time(rate):
    summary = run(alone({"kind": "forwarder", "rate": rate, "packet": "64B"}, duration="3s"))
    app, ddio = summary["tenants"]["app"], summary["ddio"]
    forwarded = app["operations_per_second"] * 3
    assert app["offered"] == approx(float(rate[:-4]) * 1e9 / 8 / 84 * 3, rel=1e-3)
    assert forwarded + app["drops"] == approx(app["offered"], rel=1e-3)
    written_lines = ddio["write_hits"] + ddio["write_misses"]
    assert written_lines == approx(forwarded * 1.25, rel=0.02)  # with a quarter of a descriptor


@pytest.mark.parametrize(
    "workload",
    [
        {"kind": "mix", "copies": True, "parts": [{"workload": HUGE | {"size": "64GiB"}}]},
        {"kind": "profile", "loops": [["2GiB", 1]]},
    ],
)
def test_the_limit_on_memory_holds_for_all_copies_together(workload):
    tenants = {"a": {"cores": 56, "workload": workload}}
    with pytest.raises(InputError, match="its 56 copies take more than 64GiB"):
        load({"platform": "xeon-platinum-8480", "duration": "10ms", "tenants": tenants})


@pytest.mark.parametrize("platform", ["xeon-gold-6140", "xeon-d-1540"])
def test_the_lines_counted_for_each_owner_are_those_in_the_cache(platform, monkeypatch):
    gaps, measure = [], Stepper._measure

    def compared(stepper, *given):
        found = stepper._lines_by_part().sum(axis=(0, 1, 2))
        gaps.append((abs(found - stepper.lines_held()[0]).max(), found.sum()))
        measure(stepper, *given)

    monkeypatch.setattr(Stepper, "_measure", compared)
    random = {"kind": "random", "size": "6MiB", "writes": "30%"}
    tenants = {
        "private": {"ways": 2, "stop": "8ms", "workload": random},
        "shared": {"cores": 2, "workload": random},
        "router": {"workload": {"kind": "forwarder", "rate": "10Gbps"}},
        "web": {"workload": {"kind": "service", "rate": "90k", "size": "4MiB", "packet": "512B"}},
        "later": {"start": "9ms", "workload": random},
    }
    run({"platform": platform, "duration": "12ms", "tenants": tenants}, exact=True)
    assert max(gap for gap, _ in gaps) == 0 < gaps[-1][1]


@pytest.mark.parametrize("preset", ["xeon-gold-6140", "xeon-d-1540"], ids=["victim", "inclusive"])
@pytest.mark.parametrize("seed", range(3))
def test_a_duel_goes_to_the_rule_that_misses_less(preset, seed):
    def miss_ratio(rule):
        llc = {"slices": 2, "replacement": rule}
        platform = {"preset": preset, "cores": 2, "llc": llc, "l2": {"size": "128KiB"}}
        loop = alone({"kind": "chase", "size": "5MiB"}, platform=platform, warmup="20ms")
        return run(loop, seed=seed)["tenants"]["app"]["llc_miss_ratio"]

    assert miss_ratio("duelling") == approx(miss_ratio("bimodal"), abs=0.05)
    assert miss_ratio("srrip") > miss_ratio("bimodal") + 0.3
